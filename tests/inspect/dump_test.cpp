#include <unistd.h>

#include "tests/inspect/patient.h"

using namespace weft::test;

TestSuite(dump, .timeout = 240);

namespace {

// With ids and addresses taken out.
const std::string kShowDump = R"(sed -E 's/0x[0-9a-f]+/X/; s/\b[0-9]+( "|, which)/N\1/g' dump)";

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
          "weft dump $pid >dump; done; grep -c '\"spinner\"' dump",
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
  Session().expect_output("exec 2>&1; " + admit("sensitive") +
                              "for i in {1..40}; do weft dump $pid >dump || exit; done; "
                              "touch stop; wait $pid; cat said",
                          "ready\nok\n");
}

Test(dump, leaves_a_stopped_process_stopped) {
  const std::string until_stopped = "until grep -q '^State:.T' /proc/$pid/status; do :; done; ";
  Session().expect_mentions(admit_stuck() + "kill -STOP $pid; " + until_stopped +
                                "weft dump $pid >dump; " + until_stopped + kShowDump,
                            kStuck);
}

Test(dump, refuses_what_is_not_a_process) {
  const Session user;
  user.expect_error("weft dump", "one process id is needed");
  user.expect_error("weft dump 1 2", "one process id is needed");
  for (const std::string word : {"0", "12x", "99999999999"}) {
    user.expect_error("weft dump " + word, '"' + word + "\" is not a process id");
  }
  user.expect_error("weft dump 4194304", "process 4194304 does not exist");
  user.expect_error(R"(weft dump $' 4194304\r')", "process 4194304 does not exist");
}

Test(dump, says_why_a_process_has_no_fibers) {
  const Session user;
  user.expect_error(admit("crowd 1", "") + "weft dump $pid", "is not running weft");
  user.expect_error(admit("alone") + "weft dump $pid", "weft is dormant");
  user.expect_error(admit("crowd 1", "weft run --only other") + "weft dump $pid",
                    "weft stood aside, because WEFT_ONLY");
  user.expect_error(admit("alone", kFutureLibrary) + "weft dump $pid", "has version 999");
}

Test(dump, names_the_tracer_that_is_in_its_way) {
  Session().expect_error(admit("crowd 1", "strace -D -f -o /dev/null weft run") + "weft dump $pid",
                         "is tracing it already");
}

Test(dump, refuses_another_users_process) {
  if (geteuid() != 0) cr_skip_test("only root can be two users");
  Session().expect_error(admit("crowd 1") + R"(cp "$BUILT"/weft .;
                             setpriv --reuid 65534 --regid 65534 --clear-groups ./weft dump $pid)",
                         "may not be traced: it belongs to another user");
}
