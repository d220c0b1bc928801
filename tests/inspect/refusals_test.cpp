// The errors that all the subcommands which take a PID share.
#include <unistd.h>

#include "tests/inspect/patient.h"

using namespace weft::test;

TestSuite(refusals, .timeout = 240);

namespace {

const Words kCommands{"weft status ", "weft top ", "weft profile ", "weft dump ", "weft off "};
const Words kNeedingFibers{"weft top ", "weft profile ", "weft dump "};

}  // namespace

Test(refusals, of_what_is_not_a_process) {
  const Session user;
  for (const std::string& weft : kCommands) {
    user.expect_error(weft, "one process id is needed");
    user.expect_error(weft + "1 2", "one process id is needed");
    user.expect_error(weft + "0", "\"0\" is not a process id");
    user.expect_error(weft + "99999999999", "\"99999999999\" is not a process id");
    user.expect_error(weft + "4194304", "process 4194304 does not exist");
    user.expect_error(weft + R"($' 4194304\r')", "process 4194304 does not exist");
    user.expect_error(weft + "1 --fast", "unknown option \"--fast\"");
  }
  user.expect_error("weft status 12x", "\"12x\" is not a process id");
  user.expect_error("weft dump 12x", "\"12x\" is not a process id");
}

Test(refusals, of_a_process_without_our_weft) {
  const Session user;
  for (const std::string& weft : kCommands) {
    user.expect_error(admit("crowd 1", "") + weft + "$pid", "is not running weft");
    user.expect_error(admit("alone", kFutureLibrary) + weft + "$pid", "has version 999");
  }
}

Test(refusals, of_a_process_with_no_fibers) {
  const Session user;
  for (const std::string& weft : kNeedingFibers) {
    user.expect_error(admit("alone") + weft + "$pid", "weft is dormant");
    user.expect_error(admit("crowd 1", "weft run --only other") + weft + "$pid",
                      "weft stood aside, because WEFT_ONLY");
    user.expect_error(admit("crowd 1") + "weft off $pid >/dev/null; " + weft + "$pid",
                      "weft gave its threads back");
  }
  user.expect_error(admit("alone") + "weft off $pid", "has nothing to switch off: weft is dormant");
}

// Each has opened the process's memory, and rests between two looks, when the process ends.
Test(refusals, of_a_process_that_ends_meanwhile) {
  for (const std::string weft : {"weft status --sample 60000 ", "weft top --interval 3600000 ",
                                 "weft profile --duration 1000 "}) {
    Session().expect_error(admit("crowd 1") + "disown; " + weft + R"sh($pid >/dev/null & watcher=$!
        until ls -l /proc/$watcher/fd 2>/dev/null | grep -q /mem &&
          grep -q '^State:.S' /proc/$watcher/status
        do sleep 0.02; done
        kill $pid; wait $watcher)sh",
                           "has ended");
  }
}

Test(refusals, of_another_users_process) {
  if (geteuid() != 0) cr_skip_test("only root can be two users");
  for (const std::string& weft : kCommands) {
    Session().expect_error(admit("crowd 1") + R"(cp "$BUILT"/weft .; chmod 777 .; )" +
                               "setpriv --reuid 65534 --regid 65534 --clear-groups ./" + weft +
                               "$pid",
                           "may not be traced: it belongs to another user");
  }
}
