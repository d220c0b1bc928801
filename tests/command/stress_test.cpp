#include "tests/command/session.h"

using namespace weft::test;

TestSuite(stress, .timeout = 120);

// The plain runs have one core, so that the machine's other work cannot reorder their threads.
Test(stress, finds_a_planted_race_that_plain_runs_miss) {
  const Session user;
  user.expect_output(R"sh(taskset -pc "$(ps -o psr:1= $$)" $$ >/dev/null &&
                          for i in {1..50}; do planted_race; weft run planted_race; done | uniq)sh",
                     "ok\n");
  user.expect_mentions("weft stress --runs 200 --chaos 1 -- planted_race",
                       {"  | a result was lost\n", "exited with status 1.\n"}, 1);
}

Test(stress, finds_a_race_between_a_check_and_an_act_on_one_p) {
  Session().expect_mentions("weft stress --runs 200 --chaos 1 --procs 1 -- planted_overdraft",
                            {"  | overdrawn\n"}, 1);
}

Test(stress, gives_each_run_the_next_seed) {
  const Session user;
  user.expect_output(
      "weft stress --runs 3 --chaos 7 sh -c 'echo $WEFT_CHAOS >>seeds; subject kind'; cat seeds; "
      "ls",
      "3 of 3 runs passed, from seed 7.\n7\n8\n9\nseeds\n");
  user.expect_mentions("weft stress --runs 2 --chaos 9223372036854775807 subject kind",
                       {"[2/2] seed 0\n"});
}

Test(stress, saves_a_failed_run_and_prints_a_command_that_repeats_it) {
  const Session user;
  user.expect_mentions(
      R"(weft stress --chaos 5 --procs 3 --output "it's/new" -- sh -c '
                            echo "$WEFT_PROCS $1"; [ $WEFT_CHAOS != 7 ] || subject give_up' \
                            sh $'"a b"\e' >report; status=$?; cat report; exit $status)",
      {"Run 3 of 100, with seed 7, exited with status 3.\n", "  | 3 \"a b\"\\u001b\n"}, 1);
  const std::string output = "3 \"a b\"\033\nfibers\n";
  cr_expect(user.read("it's/new/weft-stress-7/output.txt") == output);
  user.expect_mentions("cat it*/new/weft-stress-7/stats-*.json", {"\"fibers_started\""});

  user.expect_mentions(R"sh(eval "$(sed -n 's/^Try that seed again: //p' report)")sh",
                       {"Run 1 of 1, with seed 7, exited with status 3.\n"}, 1);
  cr_expect(user.read("it's/new/weft-stress-7.2/output.txt") == output);
}

Test(stress, ends_every_process_of_a_hung_run) {
  const Session user;
  user.expect_mentions(R"(weft stress --limit 2 --chaos 1 -- \
                            sh -c 'setsid sleep 100 & echo $! $$ >pids; exec subject deadlock')",
                       {"hung: it had not ended after 2 s.\n", "Saved in weft-stress-1\n"}, 1);
  user.expect_output("wc -w <pids; for pid in $(<pids); do kill -0 $pid && echo left; done", "2\n",
                     1);
}

Test(stress, dumps_the_fibers_of_each_process_of_a_hung_run) {
  const Session user;
  user.expect_mentions(
      "weft stress --limit 3 --chaos 1 sh -c 'subject deadlock & subject deadlock'", {"hung"}, 1);
  user.expect_output(
      R"(awk '/^== process/ { n++ } /deadlock/ { seen[n] } END { for (i in seen) print "dump" }' \
           weft-stress-1/fibers.txt)",
      "dump\ndump\n");
}

Test(stress, dumps_the_fibers_of_a_run_that_crashes_or_fails) {
  const Session user;
  user.expect_mentions("weft stress --chaos 1 subject crash", {"was killed by SIGABRT.\n"}, 1);
  user.expect_mentions("cat weft-stress-1/fibers.txt", {"crash"});
  user.expect_mentions("weft stress --chaos 2 sh -c 'subject give_up || exit 9'", {"status 9.\n"},
                       1);
  user.expect_mentions("cat weft-stress-2/fibers.txt", {"give_up"});
  user.expect_mentions("weft stress --chaos 3 --no-hold subject give_up", {"status 3.\n"}, 1);
  user.expect_output("ls weft-stress-3/*.txt", "weft-stress-3/output.txt\n");
}

Test(stress, leaves_alone_a_process_that_the_shell_gave_it) {
  Session().expect_output(
      "mkfifo done; bash -c 'exec weft stress --runs 2 --chaos 1 subject kind > >(cat >done)' & "
      "cat done",
      "2 of 2 runs passed, from seed 1.\n");
}

Test(stress, does_not_call_it_a_pass_when_weft_was_not_active) {
  Session().expect_mentions("weft stress --runs 2 true", {"weft: weft was not active"}, kOwnError);
}

Test(stress, refuses_bad_options_before_it_runs_anything) {
  const Session user;
  user.expect_error("weft stress --runs many touch x", "--runs takes a whole number from 1");
  user.expect_error("weft stress --limit 0 touch x", "--limit takes a whole number from 1");
  user.expect_error("weft stress --chaos -1 touch x", "--chaos takes a whole number from 0");
  user.expect_error("weft stress --output /proc/no/folder touch x",
                    "cannot write in \"/proc/no/folder\"");
  user.expect_error("weft stress --output /dev/null touch x", "Not a directory");
  user.expect_output("ls", "");
}
