// Each property gives the kernel's transcript, for three seeds, which take the numbers of Ps in
// turn.
#include <array>

#include "tests/stress/expect_pass.h"

namespace weft::test {
namespace {

// The landmarks are results that the seeds must reach between them, or the sequences have gone
// dull.
void matches_the_kernel(const std::string& name, const Words& landmarks) {
  std::string transcripts;
  constexpr std::array kSeeds{1, 2, 8};
  for (size_t turn = 0; turn < std::max(kSeeds.size(), proc_counts().size()); ++turn) {
    const int procs = proc_counts()[turn % proc_counts().size()];
    const int seed = kSeeds[turn % kSeeds.size()];
    const Trial property{"properties", name, {assignment("SEED", seed)}};
    const Outcome native = property.natively();
    expect_pass(compare_with(native, property, {.procs = procs}));
    expect_pass(compare_with(native, property, under_chaos(procs, seed)));
    transcripts += native.output;
  }
  for (const std::string& landmark : landmarks) {
    cr_expect(contains(transcripts, landmark), "no transcript has %s", landmark.c_str());
  }
}

}  // namespace

TestSuite(properties, .timeout = 900);

Test(properties, descriptors) {
  matches_the_kernel("descriptors", {"EAGAIN", "EBADF", "EPIPE", "ENOTSOCK", "EEXIST", "EINVAL"});
}
Test(properties, tcp) {
  matches_the_kernel("tcp", {"EAGAIN", "EINPROGRESS", "ECONNREFUSED", "ECONNRESET", "EPIPE"});
}
Test(properties, blocking) { matches_the_kernel("blocking", {"EINTR", "partial", "ECONNRESET"}); }
Test(properties, signals) {
  matches_the_kernel("signals", {"EINTR", "EAGAIN", "handled 23 ", "handled 31 ", "stack 1"});
}

}  // namespace weft::test
