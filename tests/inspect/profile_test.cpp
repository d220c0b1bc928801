#include "tests/inspect/patient.h"

using namespace weft::test;

TestSuite(profile, .timeout = 240);

namespace {

// Sampling is by chance, so this profiles until each pattern matches a folded stack.
std::string until_profile_has(const Words& patterns, const std::string& options = "") {
  std::string script = "until weft profile --duration 1 " + options + " $pid >digest || exit; true";
  for (const std::string& each : patterns)
    script += " && grep -q '" + each + "' weft-profile.folded";
  return script + "; do :; done; ";
}

const std::string kHeld =
    R"(^waiting;waiter;.*;wait_for_holder;.*\[mutex\];\[held by holder\];.*;hold_and_compute;compute [1-9])";

}  // namespace

Test(profile, names_the_hot_thread_and_the_holder_of_a_mutex) {
  for (const std::string launcher : {"weft run", "weft run --procs 1"}) {
    Session().expect_mentions(
        admit_contending(launcher) +
            until_profile_has({kHeld, "^on-cpu;holder;.*;compute [0-9]\\{5\\}", ";doze;"}) +
            "grep -A1 '^On CPU' digest | sed s/$holder/TID/; cat digest weft-profile.folded",
        {" s  TID \"holder\" in compute\n",
         "\"waiter\" in wait_for_holder, held by \"holder\" in compute\n",
         ";hold_and_compute;compute ", ";doze;sleep;"});
  }
}

Test(profile, tells_queued_threads_from_running_ones_and_by_tid) {
  Session().expect_output(
      admit("spin", "weft run --procs 1") +
          until_profile_has(
              {"^queued;spinner [0-9]*;.*;compute ", "^on-cpu;spinner [0-9]*;.*;compute "},
              "--tids") +
          "grep -o '^[a-z-]*;spinner [0-9]*' weft-profile.folded | cut -d';' -f2 | sort -u | wc -l",
      "2\n");
}

Test(profile, keeps_names_text) {
  Session().expect_output(
      admit_contending() + until_profile_has({"^waiting;]]>"}, "--flame graph") + R"sh(
      grep -o '^waiting;]][^;]*' weft-profile.folded | head -1 | cut -c-27
      xmllint --xpath 'count(//*[local-name() = "b"])' graph
      xmllint --xpath 'count(//*[local-name() = "text"][starts-with(., "]]><b>&;")]) > 0' graph
      cat digest graph weft-profile.folded | grep -c $'\e')sh",
      "waiting;]]><b>&\\u003b\\u00ff\n0\ntrue\n0\n", 1);
}

Test(profile, says_where_generated_code_ends_a_stack) {
  Session().expect_mentions(
      admit("generated") +
          until_profile_has({R"(^on-cpu;compiled;\[generated code, not unwound\];compute )"}) +
          "cat digest",
      {"\"compiled\" in compute", "generated code, which cannot be unwound"});
}

Test(profile, runs_a_command_behind_a_wrapper_and_passes_its_status_on) {
  Session().expect_mentions(
      "until rm -f stop; (sleep 1; touch stop) & weft profile --folded stacks -- sh -c '" +
          kPatient + "contend-until-stop; exit $?'; status=$?; grep -qs '" + kHeld +
          "' stacks; do :; done; exit $status",
      {"Profile of process ", "held by \"holder\""}, 3);
}

Test(profile, harms_no_call_and_no_signal) {
  for (const std::string mode : {"sensitive", "transfer", "relay"}) {
    Session().expect_output("exec 2>&1; " + admit(mode) +
                                "weft profile --duration 2 --rate 1000 $pid >digest || exit; "
                                "touch stop; wait $pid; cat said",
                            "ready\nok\n");
  }
}

Test(profile, goes_on_beside_another_and_beside_dumps) {
  Session().expect_output(admit("spin") + R"sh(exec 2>&1
      profile() { weft profile --duration 1 --rate 1000 --flame $1.svg --folded $1 $pid >/dev/null; }
      profile one & one=$!; profile two & two=$!
      for i in {1..4}; do weft dump $pid >dump || exit; done
      wait $one && wait $two && grep -l '^on-cpu;spinner;.*;compute ' one two)sh",
                          "one\ntwo\n");
}

Test(profile, writes_what_it_has_when_interrupted) {
  Session().expect_mentions(admit_contending() + R"sh(
      until timeout --preserve-status -s INT 1 weft profile --duration 1000 $pid; do :; done
      test -s weft-profile.svg)sh",
                            {"Profile of process ", "Wrote "});
}

Test(profile, refuses_what_it_cannot_do) {
  const Session user;
  user.expect_error("weft profile --rate 0 1", "--rate takes a whole number from 1 to 1000");
  user.expect_error("weft profile --duration 0 -- true", "--duration takes a whole number");
  user.expect_error("weft profile --procs 2 1", "--procs needs a COMMAND");
  user.expect_error("weft profile --flame no/folder -- touch ran", "no/folder\": No such file");
  user.expect_error("weft profile --flame same --folded ./same 1", "name the same file");
  user.expect_error("weft profile -- no-such-program", "command not found", 127);
  user.expect_error("weft profile -- true", "nothing was sampled: no process of the command");
  user.expect_error(
      admit("spin", "strace -D -f -o /dev/null weft run") + "weft profile $pid >digest",
      "is tracing it already");
}
