// The kernel is the oracle: every case of every program passes natively, and then under weft with
// its threads where the case says.
#include "tests/preload/programs.h"

namespace weft::test {
namespace {

constexpr int kCaseSeconds = 30;

void check_case(const Words& arguments) {
  const Outcome native =
      run_natively_or_skip({.arguments = arguments, .limit_seconds = kCaseSeconds});
  ASSERT_THAT(native, native.ok());
  const Placement declared = declared_placement(arguments);
  const auto check_with = [&](Preload preload) {
    preload.limit_seconds = kCaseSeconds;
    preload.strict = preload.strict && declared.aside.empty();
    const PreloadedOutcome ours = run_preloaded(arguments, preload);
    ASSERT_THAT(ours, ours.ok());  // one hang is enough to wait for
    ASSERT_THAT(ours, ours.ran(declared));
  };
  for (const int procs : proc_counts()) check_with({.procs = procs});
  check_with(kDefaultSettings);
}

}  // namespace

TestSuite(programs, .timeout = 240);

#define CASE(name, its_case) \
  Test(programs, name##__##its_case) { check_case(program(#name, #its_case)); }
EACH_CASE

}  // namespace weft::test
