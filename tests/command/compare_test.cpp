// The figures come from `subject score`, which prints what it is told to, so that no verdict here
// depends on the machine's speed.
#include <jansson.h>

#include <csignal>
#include <format>
#include <memory>

#include "tests/command/session.h"

using namespace weft::test;

TestSuite(compare, .timeout = 120);

namespace {

std::string compare(const std::string& rest) { return "weft compare --runs 2 --warmup 0 " + rest; }

std::string by_score(const std::string& rest) { return compare("--metric 'score: (.*)' " + rest); }

void need_two_cores(const Session& user) {
  if (user.shell("nproc").output == "1\n") cr_skip_test("one core cannot be told from all of them");
}

}  // namespace

Test(compare, times_three_variants_with_progress) {
  Session().expect_mentions(
      "weft compare --runs 2 -- subject kind 2>&1 | tr -s ' '",
      {"[1/7] warming up\n", "[7/7] fibers\n", " time CPU spread ratio\n",
       "\nkernel threads, one core ", "% 1.00x\n", "\nfibers ", "\nVerdict: "});
}

Test(compare, gives_a_plain_verdict) {
  const Session user;
  need_two_cores(user);
  user.expect_mentions(by_score("subject score 100 50 300"),
                       {"0.50x", "3.00x", "fibers are 3.00 times faster than kernel threads.\n"});
  user.expect_mentions(by_score("subject score 100 200 400"),
                       {"2.00 times faster than kernel threads on one core"});
  user.expect_mentions(by_score("subject score 100 300 300"), {"on one core (taskset) do as well"});
  user.expect_mentions(by_score("subject score 100 50 103"), {"Verdict: no gain: fibers and"});
  user.expect_mentions(by_score("subject score 100 50 25"),
                       {"no gain: fibers are 4.00 times slower"});
  user.expect_mentions(by_score("--lower-is-better subject score 100 50 25"),
                       {"4.00 times faster"});
}

Test(compare, does_not_take_noise_for_a_gain) {
  Session().expect_mentions(
      by_score(R"(sh -c 'echo >>runs; subject score 100 100 $(($(wc -l <runs) > 3 ? 900 : 90))')"),
      {"4.95x", "no gain that stands out from the spread"});
}

Test(compare, calls_a_likely_loss_a_loss) {
  const Session user;
  const std::string verdict = " && jq -c '[.verdict, .likely_loss]' out";
  user.expect_mentions(
      by_score(R"(--json out sh -c 'echo >>runs
                    subject score 100 100 $(($(wc -l <runs) > 3 ? 60 : 100))')") +
          verdict,
      {"Verdict: likely a loss: fibers were 1.25 times slower", R"(["no_gain",true])"});
  user.expect_mentions(by_score("--json out subject score 9 9 3") + verdict,
                       {R"(["slower",true])"});
  user.expect_mentions(by_score("--json out subject score 99 99 98") + verdict,
                       {R"(["no_gain",false])"});
}

Test(compare, sees_a_gain_that_dwarfs_a_wide_spread) {
  Session().expect_mentions(
      by_score(R"(sh -c 'echo >>runs; subject score 10 10 $(($(wc -l <runs) > 3 ? 900 : 100))')"),
      {"fibers are 50.00 times faster"});
}

Test(compare, says_when_weft_was_not_active) {
  const Session user;
  user.expect_mentions(compare("true"),
                       {"Verdict: weft was not active: the command started no threads"});
  user.expect_mentions(compare("subject-static kind 2>/dev/null"),
                       {"Verdict: weft was not active: ", "is statically linked"});
  user.expect_mentions(compare("--only other subject kind"), {"Verdict: weft was not active"});
}

Test(compare, keeps_an_inherited_library_out_of_the_kernel_runs) {
  Session().expect_mentions("weft run " + by_score("subject score 1 1 2"), {"2.00 times faster"});
}

Test(compare, reads_the_last_figure_of_either_output_in_any_usual_form) {
  const Session user;
  user.expect_mentions(by_score("subject score 1,000.5 1,000.5 2.001e3"), {"2.00 times faster"});
  user.expect_mentions(
      compare("--metric 'score: [0-9]+' sh -c 'echo score: 9; subject score 1 1 3 >&2'"),
      {"3.00 times faster"});
  user.expect_mentions(
      compare(
          R"(--metric 'score: (\d+)$' sh -c 'printf "score: 9\r%s\r\n" "`subject score 1 1 4`"')"),
      {"4.00 times faster"});
  user.expect_mentions(by_score("subject score x-1 x-1 x-5"), {"5.00 times faster"});
  user.expect_mentions(by_score("subject score 0 0 5"), {"immeasurably faster"});
}

Test(compare, converts_between_the_units_of_a_figure) {
  const Session user;
  for (const auto& [once, twice] : {std::pair{"900.00us", "1.80ms"},
                                    {"750 µs", "1.5 MSEC"},
                                    {"45.00s", "1.50m"},
                                    {"0m45.25s", "1m30.5s"},
                                    {"1 second", "2 seconds"},
                                    {"600", "1.2k"},
                                    {"600 requests", "1.2K requests"},
                                    {"750M", "1.5G"},
                                    {"768KiB", "1.5 MiB"},
                                    {"500 bytes", "1kB"},
                                    {"768.00KB", "1.50MB"},
                                    {"512 MBytes", "1 GBytes"},
                                    {"750 kB/s", "1.5 MB/s"},
                                    {"750 Mbits/sec", "1.5 Gbits/sec"},
                                    {"800 kbit/s", "200 kB/s"},
                                    {"60 req/min", "2 req/s"},
                                    {"900 Kops/s", "1.8 Mops/s"},
                                    {"5 Good", "10 Marvellous"}}) {
    user.expect_mentions(by_score(std::format("subject score '{0}' '{0}' '{1}'", once, twice)),
                         {" 2.00x\n"});
  }
}

Test(compare, finds_a_unit_after_the_group_and_shows_figures_in_the_first_one) {
  const Session user;
  user.expect_mentions(compare(R"(--metric 'score: ([\d.]+)' --lower-is-better --json out \
                   subject score 1.80ms 1.80ms 900.00us &&
                 jq -c '[.unit, (.results.fibers.metric.mean * 100 | round)]' out)"),
                       {" 1.8 ms ", " 0.9 ms ", "2.00 times faster", R"(["ms",90])"});
}

Test(compare, refuses_figures_of_different_kinds) {
  const Session user;
  user.expect_mentions(
      by_score("subject score 9ms 9ms 9MB"),
      {R"(found a figure in "MB", which cannot be compared with an earlier one in "ms")"}, 1);
  user.expect_mentions(by_score("subject score 9 9 9s"), {"an earlier one with no unit"}, 1);
  user.expect_mentions(by_score("subject score 2it/s 2it/s 2s/it"), {"cannot be compared"}, 1);
}

Test(compare, sees_the_fibers_of_a_worker_that_is_killed_outright) {
  const Session user;
  // The master stays dormant and reports so. Its worker ignores SIGTERM.
  user.expect_mentions(by_score(R"(--load 'subject ask s' bash -c '
                                     trap "kill -KILL \$!; exit" TERM
                                     (trap "" TERM; exec subject serve s 1 1 3) & wait')"),
                       {"3.00 times faster"});
  user.expect_mentions(by_score(R"(bash -c 'rm -f s; subject serve s 1 1 1 &
                                     until [ -e s ]; do sleep 0.01; done; echo score: 1')"),
                       {"Verdict: no gain"});
}

Test(compare, measures_a_server_under_a_load_that_is_not_preloaded) {
  const Session user;
  const std::string load = R"(--load "subject ask 'a b' | cat" )";
  user.expect_mentions(by_score(load + "-- sh -c 'sleep 0.2; exec subject serve \"a b\" 10 10 40'"),
                       {"server CPU", "4.00 times faster"});
  user.expect_mentions(
      by_score(load + "--ready 'subject ask a?b' setsid -f subject serve 'a b' 1 1 2"),
      {"2.00 times faster"});
  user.expect_mentions("subject ask 'a b'", {"Connection refused"}, 2);
}

Test(compare, judges_each_metric_in_its_own_direction) {
  const Session user;
  user.expect_mentions(
      compare(R"(--metric '(\d+) rps' --metric 'p99 (\S+)' --lower-is-better --metric 'hits (\d+)' \
                   --json json --markdown md subject score \
                   '10 rps p99 500us hits 1' '10 rps p99 500us hits 1' '30 rps p99 2ms hits 5')"),
      {"Metric 2, where less is better: p99 (\\S+)\n", " 2000 us ",
       "Verdict: fibers are 3.00 times faster",
       "\nBy metric 2: no gain: fibers are 4.00 times slower",
       "\nBy metric 3: fibers are 5.00 times faster"});
  user.expect_output(
      "jq -c '., .metrics[] | [.verdict, .lower_is_better, .results.fibers.metric.mean + 0]' json",
      "[\"faster\",false,30]\n[\"faster\",false,30]\n[\"slower\",true,2000]\n[\"faster\",false,5]"
      "\n");
  user.expect_mentions("cat md", {"|  | metric 2 | spread | ratio |\n", "\nBy metric 2: no gain"});
  user.expect_mentions(compare("--lower-is-better --metric 'score: (.*)' subject score 8 8 2"),
                       {"4.00 times faster"});
}

Test(compare, shows_peak_memory_and_the_costs_of_an_operation) {
  const Session user;
  const std::string hoard = "dd if=/dev/zero of=/dev/null bs=64M count=1; ";
  user.expect_mentions(
      compare("--operations 'score: (.*)' --json json sh -c '" + hoard + "subject score 1k 1k 4k'"),
      {" peak memory ", " memory/op ", " CPU/op\n", " MiB "});
  user.expect_output(R"(jq -c '.results.fibers | [.operations.mean + 0,
                          (.memory_bytes.mean / 1048576 | . > 64 and . < 128),
                          (.cpu_seconds.mean / .cpu_seconds_per_operation.mean | round),
                          (.memory_bytes.mean / .memory_bytes_per_operation.mean | round)]' json)",
                     "[4000,true,4000,4000]\n");
  // A load's memory is not the server's.
  user.expect_output(compare("--operations 7 --json json --load '" + hoard +
                             "' subject serve s 1 1 1 >/dev/null") +
                         R"(; jq -c '.results.kernel | [.operations.mean + 0,
                 (.memory_bytes.mean | . > 100000 and . < 50000000)]' json)",
                     "[7,true]\n");
}

Test(compare, prepares_each_run_and_warms_up_each_server) {
  const Session user;
  // What --prepare leaves running listens too, and must not be taken for the server.
  user.expect_mentions(by_score(R"(--prepare 'rm -f s other; subject kind >>log
                                     setsid -f subject serve other 1 1 1
                                     until subject ask other; do sleep 0.01; done' \
                                   --warmup-load 'subject ask s && subject ask other && echo warm >>log' \
                                   --load 'subject ask s && echo load >>log' \
                                   sh -c 'sleep 0.1; exec subject serve s 1 1 2')"),
                       {"2.00 times faster"});
  user.expect_output("paste - - - <log | uniq -c | xargs", "6 kernel warm load\n");
  user.expect_mentions("subject ask other", {"subject: other: "}, 2);
}

Test(compare, exports_keep_the_users_text_as_text) {
  const Session user;
  const Outcome outcome = user.shell(by_score(
      R"(--json 'a b.json' --markdown 'a b.md' subject score 1 1 2 $'"it\'s"\n```|\e' '$(touch x)' $'\xff')"));
  ASSERT_THAT(outcome, outcome.status == 0);
  user.expect_output("ls", "a b.json\na b.md\n");

  const std::unique_ptr<json_t, void (*)(json_t*)> json(
      json_loads(user.read("a b.json").c_str(), 0, nullptr), json_decref);
  const char* verdict = nullptr;
  json_t* command = nullptr;
  json_t* runs = nullptr;
  double ratio = 0;
  cr_assert_eq(
      json_unpack(json.get(), "{s:s, s:o, s:{s:{s:F, s:{s:o}}}}", "verdict", &verdict, "command",
                  &command, "results", "fibers", "ratio", &ratio, "seconds", "runs", &runs),
      0, "%s", user.read("a b.json").c_str());
  cr_expect_str_eq(verdict, "faster");
  cr_expect_str_eq(json_string_value(json_array_get(command, 5)), "\"it's\"\n```|\033");
  cr_expect(ratio == 2 && json_array_size(runs) == 2);

  user.expect_mentions("cat 'a b.md'",
                       {R"(    subject score 1 1 2 $'"it\'s"\x0a```|\x1b' '$(touch x)' $'\xff')",
                        "\n| fibers | ", " | 2 | 0.0% | 2.00x |\n", "\nVerdict: fibers are"});
}

Test(compare, a_run_that_goes_wrong_ends_it_and_shows_its_output) {
  const Session user;
  user.expect_mentions(
      compare("subject give_up"),
      {"  | kernel\n", "weft: on kernel threads, the command exited with status 3"}, 1);
  user.expect_mentions(compare("sh -c 'subject kind | grep kernel'"),
                       {"weft: on fibers, the command"}, 1);
  user.expect_mentions(compare("--limit 1 subject deadlock"), {"had not ended after 1 s"}, 1);
  user.expect_mentions(by_score("subject kind"), {"found no number in the output"}, 1);
  user.expect_mentions(by_score("subject score -1 -1 -2"), {"found a negative number"}, 1);
  user.expect_mentions(compare("--load true subject give_up"),
                       {"the server exited with status 3 before it was ready"}, 1);
  user.expect_mentions(compare("--load true --limit 1 sleep 100"), {"did not listen within 1 s"},
                       1);
  user.expect_mentions(compare("--load true --ready false --limit 1 sleep 100"),
                       {"--ready had not succeeded"}, 1);
  user.expect_mentions(compare("--load 'exit 4' subject serve s 1 1 1"),
                       {"the load exited with status 4"}, 1);
  user.expect_mentions(compare("--prepare 'echo why; exit 5' true"),
                       {"  | why\n", "--prepare exited with status 5"}, 1);
  user.expect_mentions(compare("--prepare 'sleep 100' --limit 1 true"),
                       {"--prepare had not ended after 1 s"}, 1);
  user.expect_mentions(compare("--load true --warmup-load 'exit 6' subject serve s 1 1 1"),
                       {"--warmup-load exited with status 6"}, 1);
  user.expect_mentions(compare("--operations 'score: (.*)' subject score 5ms 5ms 5ms"),
                       {"found 5ms, which is no count of operations"}, 1);
}

Test(compare, refuses_bad_options_before_it_runs_anything) {
  const Session user;
  user.expect_error("weft compare --runs 1 touch x", "--runs takes a whole number from 2");
  user.expect_error(compare("--metric '(' touch x"), "--metric takes a regular expression");
  user.expect_error(compare("--lower-is-better touch x"), "needs --metric");
  user.expect_error(compare("--lower-is-better --metric a --metric b touch x"),
                    "after each --metric");
  user.expect_error(compare("--operations '(' touch x"), "--operations takes a regular expression");
  user.expect_error(compare("--operations 0 touch x"), "--operations takes a whole number from 1");
  user.expect_error(compare("--warmup-load true touch x"), "needs --load");
  user.expect_error(compare("--ready true touch x"), "needs --load");
  user.expect_error(compare("--json no/folder touch x"), "cannot write \"no/folder\"");
  user.expect_error(compare("--json same --markdown ./same touch x"), "name the same file");
  user.expect_error(compare("--json fine --markdown . touch x"), "Is a directory");
  user.expect_error("PATH=$BUILT " + compare("/bin/touch x"), "needs hyperfine");
  user.expect_mentions("TMPDIR=/no/folder " + compare("touch x"), {"cannot write \"/no/folder\""},
                       kOwnError);
  user.expect_output("ls", "");
}

Test(compare, a_signal_ends_it_and_leaves_nothing_behind) {
  Session().expect_output(
      "mkfifo pid; mkdir 'a b'; TMPDIR='a b' " + compare(R"(sh -c 'echo $$ >pid; exec sleep 100' &
    sleeper=$(cat pid); kill $!; wait $!; echo $?; ls 'a b'; kill -0 $sleeper || echo gone)"),
      std::to_string(128 + SIGTERM) + "\ngone\n");
}
