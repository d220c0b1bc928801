// WEFT_DISABLE and mistyped variables, through shells and through the command.
#include "tests/command/session.h"

using namespace weft::test;

TestSuite(variables, .timeout = 120);

namespace {

const std::string kPreload = "LD_PRELOAD=$BUILT/libweft.so ";

std::string warning(const std::string& typed, const std::string& meant) {
  return "weft: \"" + typed + "\" is no setting, and is ignored; the nearest is " + meant + '\n';
}

}  // namespace

Test(variables, disable_leaves_kernel_threads_and_says_so) {
  const Session user;
  user.expect_output("WEFT_DISABLE=1 " + kPreload + "sh -c 'subject kind; subject kind'",
                     "kernel\nkernel\n");
  user.expect_output("WEFT_DISABLE=1 weft run --no-disable subject kind", "fibers\n");
  user.expect_output("WEFT_PROCS=many weft run --disable --strict subject-static kind", "kernel\n");
  user.expect_mentions("weft run --disable --stats true", {"WEFT_DISABLE is set\n"});
}

Test(variables, children_do_not_repeat_a_warning) {
  const std::string first = warning("weft_procs", "WEFT_PROCS");
  for (const std::string& launcher : {kPreload, std::string("weft run ")}) {
    Session().expect_output(
        "weft_procs=1 " + launcher + "bash -c 'subject kind; exec env printenv weft_procs' 2>&1",
        first + "fibers\n1\n");
  }
}

Test(variables, a_child_warns_of_a_name_that_is_new) {
  Session().expect_output(
      "WEFT_PROC=1 " + kPreload + "sh -c 'WEFT_STAT=x sh -c \"subject kind\"' 2>&1 | grep -v PROC",
      warning("WEFT_STAT", "WEFT_STATS") + "fibers\n");
}

Test(variables, the_environment_is_untouched_without_a_warning) {
  Session().expect_output("env -i WEFT_PROCS=1 " + kPreload + "/usr/bin/env | cut -d= -f1",
                          "WEFT_PROCS\nLD_PRELOAD\n");
}

Test(variables, a_warning_that_cannot_be_written_does_no_harm) {
  const Session user;
  const std::string command = "WEFT_PROC=1 " + kPreload + "subject kind ";
  user.expect_output(command + "2>&-", "fibers\n");
  user.expect_output("exec 3> >(:); wait $!; " + command + "2>&3", "fibers\n");
}

Test(variables, stress_shows_the_warning_once) {
  Session().expect_output(
      "WEFT_PROC=1 weft stress --runs 2 --chaos 1 subject kind 2>&1 | grep -v '^\\['",
      warning("WEFT_PROC", "WEFT_PROCS") + "2 of 2 runs passed, from seed 1.\n");
}
