#include "tests/inspect/patient.h"

using namespace weft::test;

TestSuite(top, .timeout = 240);

namespace {

// A terminal of its own, in which `await TEXT` waits for that to be on the screen.
const std::string kTerminal = R"sh(
    terminal() { tmux -f /dev/null -S socket "$@"; }
    await() { until terminal capture-pane -p >screen; grep -q -- "$1" screen; do sleep 0.02; done; }
    trap 'terminal kill-server' EXIT
    terminal new-session -d -x 100 -y 12 \
      "'$BUILT/weft' top --interval 50 $pid; echo status \$?; read line" 2>&1
)sh";

}  // namespace

Test(top, puts_the_hot_thread_first_under_the_tid_that_it_reports) {
  for (const std::string launcher : {"weft run", "weft run --procs 1"}) {
    Session().expect_output(admit_contending(launcher) + R"sh(
        until weft top --once --interval 200 $pid >table; ! grep -q 'CPU 0.0%' table; do :; done
        awk -v tid=$holder 'NR == 4 { print $1 == tid, ($5 > 0), $7 }' table
        awk '$7 == "waiter" { print $2, $3 }' table)sh",
                            "1 1 holder\nwaiting futex\n");
  }
}

Test(top, shows_who_is_queued) {
  Session().expect_output(admit("spin", "weft run --procs 1") + R"sh(
      weft top --sort delay $pid | awk 'NR == 4 { print ($6 > 0), $4, $7 }')sh",
                          "1 shared spinner\n");
}

Test(top, sorts_and_keeps_names_text) {
  Session().expect_output(
      admit_stuck() + "weft top --once --interval 10 --sort name $pid | tail -n +3 | cut -c64-",
      "NAME\na\"b\\\\u000a\\u001b[1m\nheir\nleft\nlocker\nmain\nreader\nright\n");
}

Test(top, groups_a_hundred_thousand_fibers) {
  Session().expect_output(admit("crowd 100000") + R"sh(
      weft top --once --interval 10 $pid | wc -l
      weft top --once --interval 10 --group --sort tid $pid | awk 'NR > 3 { print $1, $7 }')sh",
                          "100004\n100000 one\n1 main\n");
}

Test(top, obeys_keys_in_a_terminal) {
  Session().expect_output(admit("crowd 50") + kTerminal + R"sh(
      await '51 threads'; terminal send-keys t; await 'By tid'; await ' main$'
      terminal send-keys End; until await 'By tid'; ! grep -q ' main$' screen; do :; done
      terminal send-keys g; await '^ *50 .* one of many$'
      terminal send-keys q; await '^status 0'; echo done)sh",
                          "done\n");
}

Test(top, leaves_the_terminal_usable_when_the_process_ends) {
  Session().expect_output(admit("crowd 1") + kTerminal + R"sh(
      await '2 threads'; kill $pid; await '^status 125'; grep -c '^weft: .* has ended' screen)sh",
                          "1\n");
}

Test(top, refuses_bad_options) {
  const Session user;
  user.expect_error("weft top --sort size 1", "--sort takes one of cpu, delay, tid, name, state");
  user.expect_error("weft top --interval 1 1", "--interval takes a whole number from 10");
}
