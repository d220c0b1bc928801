// The program survives each fault, as it does on the kernel.
#include <algorithm>
#include <filesystem>
#include <span>

#include "tests/harness/files.h"
#include "tests/stress/expect_pass.h"
#include "tests/stress/faults/features.h"

namespace weft::test {
namespace {

void survives(const std::string& name, std::span<const int> counts = proc_counts()) {
  const Trial trial{"faults", name};
  const Outcome native = trial.natively();
  if (native.status == kSkipped) cr_skip_test("%s", native.output.c_str());
  ASSERT_THAT(native, native.ok());
  const Placement declared = trial.declared_placement();
  for (const int procs : counts) {
    const PreloadedOutcome ours =
        trial.preloaded({.procs = procs, .strict = declared.aside.empty()});
    EXPECT_THAT(ours, ours.ok() && ours.ran(declared));
  }
}

enum Refusal { with_error, by_killing };

void survives_filter(const std::string& role, std::string_view name_of_feature, Refusal refusal,
                     const Placement& expected) {
  const Feature* feature = std::ranges::find(kFeatures, name_of_feature, &Feature::name);
  cr_assert(feature != std::end(kFeatures));
  const long index = feature - kFeatures;
  const Trial trial{
      "faults", role, {assignment("FEATURE", index), assignment("KILL", refusal == by_killing)}};
  if (feature->libc_may_die && !trial.natively().ok()) {
    cr_skip_test("this glibc does not survive the filter");
  }
  const PreloadedOutcome ours =
      trial.preloaded({.procs = proc_counts()[index % proc_counts().size()], .strict = false});
  EXPECT_THAT(ours, ours.ok() && ours.ran(expected));
}

// The thread that installs a filter is bound as it sets no_new_privs. The threads that it starts
// later are bound too, until it has been alone: then weft goes dormant, and starts afresh.
const Placement kInstallerAndItsHeirs{
    .bound = {"prctl"}, .perhaps_bound = {"inherited"}, .may_withdraw = true};
const Placement kInstallerAlone = bound_for({"prctl"});

Placement aside_without(const std::string& call) { return aside_for("may forbid " + call + ','); }
Placement given_back_without(const std::string& call) {
  return given_back_for("may forbid " + call + ',', {"prctl"});
}

// weft may complain on standard error. Where it cannot write stats, only strict mode shows that it
// did not stand aside.
void expect_unharmed(const PreloadedOutcome& outcome) {
  EXPECT_THAT(outcome, outcome.status == 0 && outcome.output == "ok\n");
}

}  // namespace

TestSuite(faults, .timeout = 900);

#define SURVIVES(name, ...) \
  Test(faults, name) { survives(#name __VA_OPT__(, ) __VA_ARGS__); }

SURVIVES(out_of_descriptors)
SURVIVES(out_of_descriptors_early)
SURVIVES(out_of_address_space)
SURVIVES(out_of_address_space_early)
SURVIVES(out_of_mappings)
SURVIVES(out_of_mappings_early)
SURVIVES(out_of_kernel_threads)
SURVIVES(out_of_kernel_threads_early)
SURVIVES(out_of_kernel_threads_to_block)
SURVIVES(stop_and_continue)

// These have one thread at work, so more Ps would show nothing new.
SURVIVES(bad_pointer_to_no_access, std::array{1})
SURVIVES(bad_pointer_to_read_only, std::array{1})
SURVIVES(bad_pointer_not_canonical, std::array{1})
SURVIVES(bad_pointer_past_end_of_file, std::array{1})

#define FILTER(role, feature, refusal, expected)         \
  Test(faults, role##_##feature##_##refusal) {           \
    survives_filter(#role, #feature, refusal, expected); \
  }
#define BOTH_WAYS(role, feature, expected)    \
  FILTER(role, feature, with_error, expected) \
  FILTER(role, feature, by_killing, expected)

// A filter is there before the first thread, from the process that ran exec or from the program.
#define BEFORE(feature, expected)                \
  BOTH_WAYS(filter_inherited, feature, expected) \
  BOTH_WAYS(filter_before_first_thread, feature, expected)

BEFORE(membarrier, aside_without("membarrier"))
BEFORE(epoll, aside_without("epoll_create1"))
BEFORE(eventfd, aside_without("eventfd2"))
BEFORE(timerfd, aside_without("timerfd_create"))
BEFORE(signalfd, aside_without("signalfd4"))
BEFORE(preadv2, aside_without("preadv2"))
BEFORE(close_range, kOnPs)
BEFORE(executable_mprotect, aside_for("seccomp filter"))

BOTH_WAYS(filter_before_first_thread, user_dispatch, aside_without("prctl"))
FILTER(filter_inherited, user_dispatch, by_killing, aside_without("prctl"))
FILTER(filter_inherited, user_dispatch, with_error, aside_for("no Syscall User Dispatch"))

// glibc's own pthread_create dies if it loses rseq after start-up, or is killed for clone3. Those
// filters have no rows.
FILTER(filter_inherited, rseq, with_error, kOnPs)
FILTER(filter_inherited, clone3, with_error, kOnPs)
FILTER(filter_inherited, guard_install, with_error, kOnPs)
FILTER(filter_before_first_thread, clone3, with_error, aside_without("clone3"))
FILTER(filter_before_first_thread, guard_install, with_error, kOnPs)
FILTER(filter_before_first_thread, guard_install, by_killing, aside_without("madvise"))

#define LATE_AND_HARMLESS(feature, refusal)                                  \
  FILTER(filter_after_first_thread, feature, refusal, kInstallerAndItsHeirs) \
  FILTER(filter_on_all_threads, feature, refusal, kInstallerAlone)

LATE_AND_HARMLESS(close_range, by_killing)

LATE_AND_HARMLESS(guard_install, with_error)

// Only activation makes these calls.
FILTER(filter_on_all_threads, eventfd, by_killing, kInstallerAlone)
FILTER(filter_on_all_threads, timerfd, by_killing, kInstallerAlone)

#define LATE(feature, call)                                               \
  BOTH_WAYS(filter_after_first_thread, feature, given_back_without(call)) \
  BOTH_WAYS(filter_on_all_threads, feature, given_back_without(call))
LATE(user_dispatch, "prctl")
LATE(membarrier, "membarrier")
LATE(epoll, "epoll_create1")
LATE(signalfd, "signalfd4")
LATE(preadv2, "preadv2")
LATE(executable_mprotect, "mprotect")
FILTER(filter_on_all_threads, clone3, with_error, given_back_without("clone3"))
FILTER(filter_on_all_threads, guard_install, by_killing, given_back_without("madvise"))

Test(faults, output_device_is_full) {
  // Through a link, so that a writer that renames its file into place cannot replace the device.
  const ScratchFolder folder;
  std::filesystem::create_symlink("/dev/full", folder / "full");
  for (const std::string variable : {"WEFT_STATS=", "WEFT_TRACE="}) {
    expect_unharmed(Trial{"faults", "exercise", {variable + folder / "full"}}.preloaded({}));
  }
}

// A mapped file on a full disk raises SIGBUS where a write would give ENOSPC.
Test(faults, output_disk_fills) {
  const auto on_small_disk = [](const std::string& script) -> Words {
    return {"unshare",
            "--map-root-user",
            "--mount",
            "sh",
            "-ec",
            "mkdir disk; mount -t tmpfs -o size=8k tmpfs disk; " + script,
            built("tests/stress/faults/program")};
  };
  const Outcome probe = run({.arguments = on_small_disk("true")});
  if (probe.status != 0) cr_skip_test("no private mounts here: %s", probe.errors.c_str());
  for (const std::string taken : {"8192", "4096"}) {
    expect_unharmed(run_preloaded(on_small_disk("head -c " + taken +
                                                " /dev/zero >disk/ballast; WEFT_STATS=disk/stats "
                                                "WEFT_TRACE=disk/trace exec \"$0\" exercise")));
  }
}

}  // namespace weft::test
