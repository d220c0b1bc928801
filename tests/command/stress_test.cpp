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

Test(stress, starts_no_run_once_its_time_is_spent) {
  const Session user;
  user.expect_output("weft stress --time 0.2S --chaos 4 sh -c 'sleep 0.3; subject kind'",
                     "1 of 1 runs passed, from seed 4.\n");
  user.expect_output("weft stress --time ' 1H 30min' --runs 2 --chaos 4 subject kind",
                     "2 of 2 runs passed, from seed 4.\n");
}

Test(stress, goes_past_a_hundred_runs_while_it_has_time) {
  Session().expect_mentions(
      "weft stress --time 1h --jobs 2 --chaos 1 sh -c '[ $WEFT_CHAOS != 102 ]'",
      {"[64] seed 64\n", "Run 102, with seed 102, exited with status 1.\n",
       " stress --runs=1 --chaos=102 -- sh "},
      1);
}

// No run can end before all three have begun. The first then ends while the others' daemons live
// on.
Test(stress, runs_in_parallel_and_ends_only_the_daemons_of_the_run_that_is_over) {
  Session().expect_output(R"sh(weft stress --runs 3 --jobs 3 --chaos 1 bash -c '
        (setsid sleep 100 & echo $! >new$WEFT_CHAOS; mv new$WEFT_CHAOS daemon$WEFT_CHAOS)
        until [ -e daemon1 -a -e daemon2 -a -e daemon3 ]; do sleep 0.02; done
        while [ $WEFT_CHAOS != 1 ] && kill -0 $(<daemon1); do sleep 0.02; done
        kill -0 $(<daemon$WEFT_CHAOS) && subject kind')sh",
                          "3 of 3 runs passed, from seed 1.\n");
}

Test(stress, a_failure_ends_the_runs_beside_it) {
  const Session user;
  user.expect_mentions(R"(mkfifo pid; weft stress --jobs 2 --chaos 1 sh -c '
                            if [ $WEFT_CHAOS = 1 ]; then echo $$ >pid; exec sleep 100; fi
                            cat pid >sleeper; subject give_up')",
                       {"Run 2 of 100, with seed 2, exited with status 3.\n"}, 1);
  user.expect_output(
      "kill -0 $(<sleeper) || echo gone; grep -c -m1 give_up weft-stress-*/fibers.txt",
      "gone\n1\n");
}

Test(stress, sums_up_when_interrupted_and_leaves_nothing_behind) {
  Session().expect_output(R"(mkfifo pid; mkdir tmp; TMPDIR=tmp weft stress --chaos 1 sh -c '
        subject kind; [ $WEFT_CHAOS != 3 ] || { echo $$ >pid; exec sleep 100; }' &
      sleeper=$(cat pid); kill $!; wait $!; echo $?; ls tmp; kill -0 $sleeper || echo gone)",
                          "Interrupted: 2 of 2 runs passed, from seed 1.\n143\ngone\n");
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
  for (const std::string time : {"0", "soon", "5MB", "-1", "1h30", "1.2.3"}) {
    user.expect_error("weft stress --time " + time + " touch x", "--time takes a length of time");
  }
  user.expect_error("weft stress --jobs 0 touch x", "--jobs takes a whole number from 1");
  user.expect_error("weft stress --limit 0 touch x", "--limit takes a whole number from 1");
  user.expect_error("weft stress --chaos -1 touch x", "--chaos takes a whole number from 0");
  user.expect_error("weft stress --output /proc/no/folder touch x",
                    "cannot write in \"/proc/no/folder\"");
  user.expect_error("weft stress --output /dev/null touch x", "Not a directory");
  user.expect_output("ls", "");
}
