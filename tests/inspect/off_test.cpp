#include "tests/inspect/patient.h"

using namespace weft::test;

TestSuite(off, .timeout = 240);

namespace {

const std::string kState = "weft status --json --sample 1 $pid | jq -r .state; ";
const std::string kOff = kState + "weft off $pid | sed s/$pid/N/; " + kState;
const std::string kStop = "touch stop; wait $pid; cat said; ";

const std::string kSwitchedOff =
    "active\nProcess N runs on kernel threads: weft gave its threads back, because weft off was "
    "run\ngiven_back\n";

}  // namespace

Test(off, reaches_a_process_whose_fibers_are_all_parked) {
  Session().expect_output(admit("crowd 300") + until_dump_has(": 301 waiting") + kOff + R"sh(
      until [ $(cat /proc/$pid/task/*/comm 2>&1 | grep -c 'one of many') = 300 ]; do :; done
      weft off $pid | grep -c 'runs on kernel threads')sh",
                          kSwitchedOff + "1\n");
}

Test(off, reaches_one_that_computes_is_stuck_or_has_lost_its_main_thread) {
  Session().expect_output(admit("spin", "weft run --procs 1") + kOff, kSwitchedOff);
  Session().expect_output(admit_stuck() + kOff, kSwitchedOff);
  Session().expect_output(admit("orphans") + until_dump_has("has 1 fiber") + kOff, kSwitchedOff);
}

Test(off, loses_no_byte_and_no_lock_under_load) {
  const auto try_with = [](const std::string& options) {
    Session().expect_output("exec 2>&1; " + admit("relay", "weft run " + options) + kOff + kStop,
                            kSwitchedOff + "ready\nok\n");
  };
  for (const char* options : {"", "--procs 1", "--procs 8", "--chaos 1"}) try_with(options);
}

Test(off, interrupts_no_call_and_loses_no_signal) {
  Session().expect_output("exec 2>&1; " + admit("sensitive") + kOff + kStop,
                          kSwitchedOff + "ready\nok\n");
}

Test(off, keeps_its_signal_from_a_program_whose_threads_come_and_go) {
  Session().expect_output(admit("churn") + kOff + kStop, kSwitchedOff + "ready\nok\n");
}

Test(off, changes_nothing_if_there_are_too_many_threads) {
  const Session user;
  user.expect_mentions(admit("crowd 33000") + "weft off $pid; echo status $?; " + kState,
                       {"stays on fibers", "status 125\nactive\n"});
}

// Root is not held to RLIMIT_NPROC, so the threads' stacks are what is refused.
Test(off, changes_nothing_if_the_kernel_refuses_and_works_once_it_does_not) {
  Session().expect_output(admit("crowd 2000") + R"sh(
      size=$(awk '/^VmSize/ { printf "%.0f", ($2 + 20000) * 1024 }' /proc/$pid/status)
      prlimit --pid $pid --as=$size:; weft off $pid 2>&1 | grep -o 'stays on fibers'
      prlimit --pid $pid --as=unlimited:; )sh" +
                              kOff,
                          "stays on fibers\n" + kSwitchedOff);
}

Test(off, gives_up_waiting_for_a_stopped_process_which_obeys_later) {
  Session().expect_mentions(admit("crowd 1") + R"sh(kill -STOP $pid
      while grep -h ^State /proc/$pid/task/*/status | grep -qv stopped; do :; done
      weft off --timeout 1 $pid; echo status $?; kill -CONT $pid
      until weft status $pid | grep 'gave its threads back'; do :; done)sh",
                            {"has not answered yet", "status 125\n"});
}

Test(off, has_nothing_to_do_where_weft_stood_aside) {
  Session().expect_mentions(admit("crowd 1", "weft run --only other") + "weft off $pid",
                            {"runs on kernel threads: weft stood aside"});
}
