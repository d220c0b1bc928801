// The program survives each fault, as it does on the kernel.
#include <filesystem>
#include <span>

#include "tests/harness/files.h"
#include "tests/stress/expect_pass.h"
#include "tests/stress/faults/features.h"

namespace weft::test {
namespace {

constexpr int kSkipped = 77;
constexpr const Feature& kUserDispatch = kFeatures[0];

// Standing aside is a way to survive, if weft says why.
bool survived(const PreloadedOutcome& outcome) {
  return outcome.ok() && (outcome.ran_on_fibers() ||
                          (outcome.stats.state == "aside" && !outcome.stats.reason.empty()));
}

// Where the fault comes before the first thread, weft may stand aside.
void survives(const std::string& name, std::span<const int> proc_counts = kProcCounts) {
  const Trial trial{"faults", name};
  const Outcome native = trial.natively();
  if (native.status == kSkipped) cr_skip_test("%s", native.output.c_str());
  ASSERT_THAT(native, native.ok());
  for (const int procs : proc_counts) {
    const PreloadedOutcome ours =
        trial.preloaded({.procs = procs, .strict = !name.ends_with("_early")});
    EXPECT_THAT(ours, survived(ours));
  }
}

void survives_refusals(const std::string& role, bool kills) {
  for (long index = 0; const Feature& feature : kFeatures) {
    const Trial trial{"faults", role, {assignment("FEATURE", index), assignment("KILL", kills)}};
    const int procs = kProcCounts[index++ % kProcCounts.size()];
    if (role == "filter_after_first_thread" && &feature == &kUserDispatch) continue;  // see below
    if (feature.libc_may_die && !trial.natively().ok()) continue;
    const PreloadedOutcome ours = trial.preloaded({.procs = procs, .strict = false});
    cr_expect(survived(ours), "without %s: %s", feature.name, ours.report().c_str());
  }
}

// weft may complain on standard error. Strict mode shows that the program ran on fibers.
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

// No program can know what an inherited filter kills, so that one only gives errors.
Test(faults, inherited_filter_refuses) { survives_refusals("filter_inherited", false); }
Test(faults, early_filter_refuses) { survives_refusals("filter_before_first_thread", false); }
Test(faults, early_filter_kills) { survives_refusals("filter_before_first_thread", true); }
Test(faults, late_filter_refuses) { survives_refusals("filter_after_first_thread", false); }
Test(faults, late_filter_kills) { survives_refusals("filter_after_first_thread", true); }
Test(faults, filter_on_all_threads_refuses) { survives_refusals("filter_on_all_threads", false); }
Test(faults, filter_on_all_threads_kills) { survives_refusals("filter_on_all_threads", true); }

Test(faults, late_filter_against_user_dispatch_gives_an_error) {
  const Trial trial{"faults", "thread_is_refused_without_user_dispatch", {"FEATURE=0", "KILL=1"}};
  expect_unharmed(trial.preloaded({}));
}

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
