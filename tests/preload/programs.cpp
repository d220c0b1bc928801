// The kernel is the oracle: every case of every program passes natively, and then on fibers.
#include "tests/preload/programs.h"

#include <cstdio>

namespace weft::test {
namespace {

constexpr int kCaseSeconds = 30;

void check_case(const Words& arguments) {
  const Outcome native = run({.arguments = arguments, .limit_seconds = kCaseSeconds});
  if (native.status == kSkipped) {
    // Not as a warning, which fails the run since Criterion 2.4.2.
    std::fprintf(stderr, "skipped %s: %s\n", arguments[1].c_str(), native.output.c_str());
    return;
  }
  EXPECT_THAT(native, native.ok());
  if (!native.ok()) return;
  for (const int procs : kProcCounts) {
    const PreloadedOutcome ours =
        run_preloaded(arguments, {.procs = procs, .limit_seconds = kCaseSeconds});
    EXPECT_THAT(ours, ours.ok() && ours.ran_on_fibers());
    if (!ours.ok()) return;  // one hang is enough to wait for
  }
}

void check_program(const std::string& name) {
  const Outcome listing = run({{built("tests/programs/" + name)}});
  ASSERT_THAT(listing, listing.status == 0 && !listing.output.empty());
  for (const std::string& each : lines_of(listing.output)) check_case(program(name, each));
}

}  // namespace

TestSuite(programs, .timeout = 600);

#define PROGRAM(name) \
  Test(programs, name) { check_program(#name); }
EACH_PROGRAM

}  // namespace weft::test
