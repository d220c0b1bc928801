#include "core/model/call_status.h"
#include "tests/inspect/patient.h"

using namespace weft::test;

TestSuite(debuggers, .timeout = 240);

namespace {

const std::string kGdb =
    R"(gdb -nx -batch -iex 'set debuginfod enabled off' -x "$CHECKOUT"/scripts/weft-gdb.py )";

// Asks for the stack of each fiber that the dump names, and then shows that gdb is as it was.
const std::string kLookAtAll =
    R"(-ex 'info fibers' -ex "shell awk '/^  fiber/ { print \$1, \$2, \"bt\" }' dump >ask" -x ask )"
    R"(-ex 'echo afterwards\n' -ex 'bt 1' )";

const Words kStuck{R"("left"            waiting (futex) on 0x)",
                   R"("locker"          in a system call)",
                   R"("a\"b\\\n\u001b[1m" waiting (sleep))",
                   "in lock_both (mine=",
                   "in go_left (",
                   "in go_right (",
                   "in lock_file (",
                   "in read_pipe (",
                   "in doze (",
                   "in main (",
                   "afterwards\n#0 "};

}  // namespace

Test(debuggers, gdb_shows_the_fibers_of_a_live_process) {
  Session().expect_mentions(admit_stuck() + kGdb + "-p $pid " + kLookAtAll, kStuck);
  Session().expect_mentions(admit_stuck(kStrippedLibrary) + kGdb + "-p $pid " + kLookAtAll, kStuck);
}

Test(debuggers, gdb_shows_the_fibers_of_a_core) {
  Session().expect_mentions(admit_stuck() + kGdb + "-p $pid -ex 'gcore core' >/dev/null 2>&1; " +
                                "kill $pid; " + kGdb + kPatient + "core " + kLookAtAll,
                            kStuck);
}

Test(debuggers, gdb_shows_every_stack_at_once_under_its_fiber) {
  Session().expect_mentions(
      admit_stuck() + kGdb + R"(-p $pid -ex 'fiber all bt' -ex 'echo afterwards\n' -ex 'bt 1' |
          awk '/^Fiber/ { name = $3 } / in (go_left|go_right|lock_file|main) / { print name, $4 } 1')",
      {"\"left\", waiting (futex) on 0x", "\"left\", go_left\n", "\"right\", go_right\n",
       "\"locker\", lock_file\n", "\"main\", main\n", "afterwards\n#0 "});
}

// So py-spy --native and eu-stack see it too.
Test(debuggers, a_parked_fibers_stack_follows_that_of_its_home) {
  Session().expect_mentions(admit_stuck() + kGdb + "-p $pid -ex bt", {"run_home", "in main ("});
}

Test(debuggers, gdb_stops_for_the_programs_fault_and_not_for_wefts_signals) {
  Session().expect_mentions(
      kGdb + "-ex 'set exec-wrapper weft run' -ex run -ex 'info fibers' --args " + kPatient +
          "crash",
      {"received signal SIGSEGV", "in fault (", R"("culprit"         running)"});
}

Test(debuggers, gdb_says_what_is_wrong) {
  const Session user;
  const std::string ask = kGdb + "-p $pid -ex 'info fibers'";
  user.expect_mentions(kGdb + "-ex 'info fibers'", {"There is no process or core.\n"}, 1);
  user.expect_mentions(admit("alone", "") + ask, {"is not running weft.\n"}, 1);
  user.expect_mentions(admit("alone") + ask, {"weft is dormant"}, 1);
  user.expect_mentions(admit("crowd 1", "weft run --only other") + ask, {"because WEFT_ONLY"}, 1);
  user.expect_mentions(admit("alone", kFutureLibrary) + ask, {"has version 999"}, 1);
  user.expect_mentions(
      admit("crowd 1") + kGdb + R"(-p $pid -ex 'fiber 7 bt' -ex fiber -ex "fiber $pid nonsense")",
      {"There is no fiber 7.\n", "Usage: fiber ID|all COMMAND\n",
       "Undefined command: \"nonsense\""},
      1);
}

// gdb stands in for a dump or a profile that is killed before it has cleared its holds.
Test(debuggers, holds_that_are_left_behind_end_by_themselves) {
  Session().expect_output(admit("contend-until-stop") + kGdb + R"(-p $pid >/dev/null 2>&1 -ex \
      'python gdb.selected_inferior().write_memory(read_layout()["call_holds"], b"\1" * )" +
                              std::to_string(weft::CallHolds::kCount) + R"sh()' &&
      touch stop && wait $pid)sh",
                          "", 3);
}

Test(debuggers, strace_follows_the_kernel_threads) {
  Session().expect_mentions(
      "strace -f -o calls weft run --verbose " + kPatient + "switch && grep 'write(1, \"ok' calls",
      {"running threads as fibers", "ok\n", "write(1, "});
}

Test(debuggers, perf_records_call_chains_on_fibers) {
  const Session user;
  const std::string record = "perf record -q -N -g -e cpu-clock:u ";
  if (user.shell(record + "true").status != 0) cr_skip_test("perf may not record here");
  user.expect_mentions(admit("spin") + record + "-p $pid sleep 0.5; kill $pid; " +
                           "perf script -F ip,sym | awk '{ print $2 }' | sort -u",
                       {"compute\n", "start_thread\n"});
}
