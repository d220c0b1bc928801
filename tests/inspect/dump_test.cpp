#include "tests/inspect/patient.h"

using namespace weft::test;

TestSuite(dump, .timeout = 240);

namespace {

// With ids, CPU times and addresses taken out.
const std::string kShowDump =
    R"(sed -E 's/0x[0-9a-f]+/X/; s/\b[0-9]+( "|, which)/N\1/g; s/ \(CPU [0-9.]+ s\)$//' dump)";

const Words kStuck{
    "has 7 fibers: 1 in a system call, 6 waiting\n",
    R"(Lock cycle of 2 fibers:
  fiber N "left" waits for mutex X, held by N "right"
  fiber N "right" waits for mutex X, held by N "left"
)",
    "fiber N \"main\" joins N \"left\"\n",
    "fiber N \"heir\" waits for mutex X, held by N, which has ended\n",
    R"(fiber N "a\"b\\\u000a\u001b[1m")",
    "1 fiber in a system call (flock):\n",
    "1 fiber waiting (read):\n",
    "1 fiber waiting (sleep):\n",
    " go_left at ",
    " go_right at ",
    " lock_file at ",
    " read_pipe at ",
    " doze at ",
    " main at ",
};

}  // namespace

Test(dump, explains_a_deadlock) {
  Session().expect_mentions(admit_stuck("weft run --procs 1") + kShowDump, kStuck);
  Session().expect_mentions(admit_stuck("weft run --procs 8") + kShowDump, kStuck);
}

Test(dump, needs_neither_symbols_nor_the_librarys_file) {
  Session().expect_mentions(admit_stuck(kStrippedLibrary) + kShowDump, kStuck);
  Session().expect_mentions(
      admit_stuck(kStrippedLibrary) + "rm libweft.so; weft dump $pid >dump; " + kShowDump, kStuck);
}

Test(dump, knows_the_library_under_any_name) {
  Session().expect_mentions(
      admit_stuck(R"(cp "$BUILT"/libweft.so other.so; LD_PRELOAD=$PWD/other.so)") + kShowDump,
      kStuck);
}

Test(dump, unwinds_running_and_preempted_fibers) {
  Session().expect_output(admit("spin", "weft run --procs 1") +
                              until_dump_has("1 runnable, 1 running, 1 waiting") +
                              "until [ $(grep -c '#0  compute at ' dump) = 2 ]; do "
                              "weft dump $pid >dump; done; grep -c '\"spinner\"' dump",
                          "2\n");
}

Test(dump, unwinds_fibers_in_a_patched_spin_wait) {
  Session().expect_output(
      admit("spin-wait", "weft run --procs 1") +
          until_dump_has("1 runnable, 1 running, 1 waiting") +
          "until [ $(grep -A1 weft_spin_gate dump | grep -c ' spin_wait at ') = 2 ]; do "
          "weft dump --all-frames $pid >dump; done; grep -c '\"spinner\"' dump",
      "2\n");
}

Test(dump, groups_a_hundred_thousand_fibers) {
  Session().expect_output(admit("crowd 100000") + until_dump_has("^100000 fibers waiting (cond)") +
                              "grep -c ' wait_for_good at ' dump; "
                              "grep '\"one of many\"' dump | sort -u | wc -l",
                          "1\n100000\n");
}

Test(dump, works_after_the_main_thread_has_ended) {
  Session().expect_mentions(
      admit("orphans") + until_dump_has("has 1 fiber: 1 waiting") + "cat dump",
      {"\"orphan\"", " wait_for_good at "});
}

Test(dump, interrupts_no_call_and_loses_no_signal) {
  for (const auto& [mode, dumps] : {std::pair{"sensitive", "40"}, {"transfer", "8"}}) {
    Session().expect_output("exec 2>&1; " + admit(mode) + "for i in {1.." + dumps +
                                "}; do weft dump $pid >dump || exit; done; "
                                "touch stop; wait $pid; cat said",
                            "ready\nok\n");
  }
}

Test(dump, leaves_a_stopped_process_stopped) {
  const std::string until_stopped = "until grep -q '^State:.T' /proc/$pid/status; do :; done; ";
  Session().expect_mentions(admit_stuck() + "kill -STOP $pid; " + until_stopped +
                                "weft dump $pid >dump; " + until_stopped + kShowDump,
                            kStuck);
}

Test(dump, hides_wefts_own_frames) {
  Session().expect_mentions(admit_stuck() +
                                "grep -c weft:: dump; weft dump $pid --all-frames | "
                                "grep -o weft:: | uniq; cat dump",
                            {"0\nweft::\nProcess ", "    #0  pthread_mutex_lock (libweft.so)\n"});
}

Test(dump, shows_cpu_time_also_of_a_turn_that_never_ends) {
  Session().expect_output(admit_contending() + until_dump_has("\"holder\" (CPU [1-9]") +
                              "grep -c '\"waiter\" .*(CPU 0.[0-4]' dump",
                          "1\n");
}

namespace {

const std::string kTakeCore = "gcore -o core $pid >/dev/null 2>&1; kill -KILL $pid; ";

}  // namespace

Test(dump, reads_a_core_from_gcore) {
  Session().expect_mentions(admit_stuck() + kTakeCore + "weft dump core.$pid >dump; " + kShowDump,
                            kStuck);
}

Test(dump, reads_the_kernels_core_of_a_crash) {
  const Session user;
  if (user.shell("ulimit -c unlimited && grep -q '^core[^/]*$' /proc/sys/kernel/core_pattern")
          .status != 0)
    cr_skip_test("cores are not written to the working directory");
  user.expect_mentions("ulimit -c unlimited; weft run " + kPatient + "crash; weft dump core*",
                       {"1 fiber running:\n    #0  fault at ", "\"culprit\""});
}

Test(dump, says_what_is_wrong_with_a_core) {
  const Session user;
  user.expect_error("weft dump missing", "cannot read \"missing\": No such file");
  for (const std::string path : {".", "/bin/sh", "/etc/passwd", "/dev/null"})
    user.expect_error("weft dump " + path, "is not a core file");
  user.expect_output(admit_stuck(kStrippedLibrary) + kTakeCore + "mv core.$pid core", "");
  user.expect_error("head -c 100000 core >part; weft dump part", "\"part\" is cut short");
  user.expect_error("cp /bin/sh libweft.so; weft dump core", "gone or changed: /");
}

Test(dump, names_the_tracer_that_is_in_its_way) {
  Session().expect_error(admit("crowd 1", "strace -D -f -o /dev/null weft run") + "weft dump $pid",
                         "is tracing it already");
}
