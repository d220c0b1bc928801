#include "tests/inspect/patient.h"

using namespace weft::test;

TestSuite(status, .timeout = 240);

namespace {

std::string query(const std::string& filter) {
  return "weft status --json --sample 20 $pid | jq -c '" + filter + "'; ";
}

}  // namespace

Test(status, counts_fibers_by_state_place_and_reason) {
  const std::string stuck = admit_stuck("weft run --procs 2");
  Session().expect_output(
      stuck + query(".state, .procs, .fibers, .fibers_started, .fibers_by_state.waiting, "
                    ".fibers_by_wait_reason, .fibers_by_call, (.fibers_by_place | add)"),
      "\"active\"\n2\n7\n8\n6\n{\"futex\":4,\"read\":1,\"sleep\":1}\n{\"flock\":1}\n7\n");
  Session().expect_mentions(stuck + "weft status $pid",
                            {"\"patient\": weft is active\n", "waiting 6, syscall 1\n",
                             "futex 4, read 1, sleep 1\n", "run-queue delay", "fibers started"});
}

// The counters of a process from which weft has withdrawn stand still.
Test(status, agrees_with_the_stats_file) {
  const std::string launcher = "WEFT_STATS=stats weft run";
  const std::string compare = R"sh(diff <(weft status --json $pid | jq -S .) <(jq -S . stats) &&
      jq -c '[.switches > 0, has("withdrawn_at_ms"), .times_dormant]' stats)sh";
  Session().expect_output(admit_stuck(launcher) + "weft off $pid >/dev/null; " + compare,
                          "[true,true,null]\n");
  Session().expect_output(admit("confined", launcher) + compare, "[true,true,1]\n");
}

Test(status, tells_of_a_withdrawal_with_no_stats_file) {
  Session().expect_mentions(
      admit("confined") + query("[.withdrawn_at_ms < 1000000, .times_dormant]") +
          "weft status $pid; weft status --prometheus $pid | sed 's/{.*}//'",
      {"[true,1]\n", "  dormant because       \"", "\nweft_times_dormant_total 1\n"});
}

Test(status, tells_a_child_of_no_withdrawal_of_its_parents) {
  Session().expect_output(admit("confined-parent") + "pid=$(cat said); " +
                              query("[.state, .withdrawn_at_ms, .times_dormant]"),
                          "[\"active\",null,null]\n");
}

Test(status, measures_a_queue_only_where_there_is_one) {
  Session().expect_output(admit("spin", "weft run --procs 1") +
                              "until weft status --json $pid | jq -e '.queue_delay_p50_seconds > 0"
                              " and .queue_delay_p99_seconds >= .queue_delay_p50_seconds"
                              " and .preemptions > 0' >answer; do :; done; cat answer",
                          "true\n");
  Session().expect_output(admit_stuck("weft run --procs 2") + query(".queue_delay_p99_seconds"),
                          "0\n");
}

Test(status, calls_a_stopped_process_idle) {
  Session().expect_output(
      admit("spin") + "kill -STOP $pid; " +
          "while grep -h ^State /proc/$pid/task/*/status | grep -qv stopped; do :; done; " +
          query(".effect"),
      "\"idle\"\n");
}

Test(status, says_why_weft_is_not_active) {
  const Session user;
  user.expect_mentions(admit("alone") + "weft status $pid", {"weft is dormant"});
  user.expect_output(
      admit("crowd 1", "weft run --only other") + query(".state, .reason[:9], .fibers"),
      "\"aside\"\n\"WEFT_ONLY\"\nnull\n");
  user.expect_output(admit("forked") + "pid=$(cat said); " + query(".state, .fibers_started"),
                     "\"dormant\"\n0\n");
}

Test(status, prints_metrics_whose_labels_stay_text) {
  const Session user;
  const std::string script = R"(name=$'a"b\\c\nd'; cp )" + kPatient + R"sh("$name"
      weft run "./$name" crowd 3 >said & pid=$!; until [ -s said ]; do sleep 0.02; done
      weft status $pid --prometheus | sed "s/pid=\"$pid\"/PID/" >metrics
      grep -vE '^# (HELP|TYPE) weft_|^weft_[a-z0-9_]+\{.*\} [0-9.e-]+$' metrics && exit 1
      cat metrics; weft status --json $pid | jq .program)sh";
  user.expect_mentions(
      script, {"# TYPE weft_switches_total counter\n", "# TYPE weft_fibers gauge\n",
               R"(weft_fibers{program="a\"b\\c\\u000ad",PID} 4)", "PID,state=\"active\"} 1\n",
               R"("a\"b\\c\nd")"});
}

Test(status, has_a_metric_for_every_number_of_its_json) {
  Session().expect_output(admit_stuck() + R"sh(weft status --prometheus $pid >metrics
      for key in $(weft status --json $pid | jq -r 'with_entries(select(.value | numbers)) | keys[]')
      do grep -qE "^weft_$key(_total)?\{" metrics || echo $key; done)sh",
                          "pid\n");
}

Test(status, refuses_bad_options) {
  const Session user;
  user.expect_error("weft status --json --prometheus 1", "exclude each other");
  user.expect_error("weft status --sample 0 1", "--sample takes a whole number from 1");
}
