#include "tests/inspect/patient.h"

using namespace weft::test;

TestSuite(trace, .timeout = 120);

namespace {

const std::string kTraced = "weft run --procs 2 --trace trace " + kPatient;
const std::string kPreloaded = R"(LD_PRELOAD="$BUILT"/libweft.so )";

// Prints the names of the fibers in a file, without their ids.
const std::string kNames =
    R"(jq -c '[.[] | select(.ph == "B") | .name | sub(" [0-9]+$"; "")] | unique' )";
const std::string kAwkward = R"("a\"b\\\n\u001b[1m")";

// Prints true if, on each track, time goes forward, begins and ends take turns, and each end has
// the name of its begin.
const std::string kCheckTracks = R"(jq 'map(select(.ph != "M")) | length > 0 and (group_by(.tid) |
    all(map(.ts) == (map(.ts) | sort) and (map(.ph) | add | test("BB|EE|^E") | not) and
        ([.[range(1; length; 2)].name] == [.[range(0; length - 1; 2)].name])))' trace)";

}  // namespace

Test(trace, has_a_track_for_each_p_and_a_slice_for_each_turn) {
  const Session user;
  user.expect_output(kTraced + "switch; " + kCheckTracks, "ok\ntrue\n");
  user.expect_output(R"(jq -c 'map(select(.ph == "M") | .args.name)' trace)", "[\"P0\",\"P1\"]\n");
  user.expect_mentions(kNames + "trace", {kAwkward, "\"main\"", "\"worker\""});
  user.expect_mentions("jq -c 'map(.args.end) | unique' trace",
                       {"\"exit\"", "\"hand-off\"", "\"sleep\"", "\"yield\""});
}

Test(trace, ends_with_the_fiber_that_crashed) {
  const Session user;
  user.expect_output(kTraced + "crash; echo $?; " + kCheckTracks, "139\ntrue\n");
  user.expect_mentions(kNames + "trace", {"\"culprit\""});
}

Test(trace, is_whole_after_sigkill) {
  Session().expect_output(admit("spin", "weft run --procs 1 --trace trace") +
                              "until grep -q preempted trace; do sleep 0.02; done; "
                              "kill -STOP $pid; kill -KILL $pid; wait; " +
                              kCheckTracks,
                          "true\n");
}

Test(trace, stops_at_its_size_limit) {
  Session().expect_mentions(kTraced + "switch 400000; du --apparent-size -m trace; tail -c 3 trace",
                            {"ok\n64\ttrace\n}]\n", "it has reached its size limit\n"});
}

Test(trace, keeps_within_the_limit_on_file_size) {
  Session().expect_mentions("ulimit -f 8; " + kTraced + "switch 1000; " + kCheckTracks,
                            {"ok\ntrue\n", "it has reached its size limit\n"});
}

Test(trace, survives_a_full_disk) {
  const Session user;
  const std::string on_small_disk =
      "mkdir -p disk; unshare -rm bash -c 'mount -t tmpfs -o size=16k none disk && cd disk && "
      "eval \"$0\"' ";
  if (user.shell(on_small_disk + "true").status != 0) cr_skip_test("cannot mount a small disk");
  user.expect_mentions(on_small_disk + "'" + kTraced + "switch 1000; cp trace ..'; " + kCheckTracks,
                       {"ok\ntrue\n", "No space left on device\n"});
}

Test(trace, gives_a_forked_child_its_own_file_or_none) {
  const Session user;
  user.expect_output("weft run --trace %p.json " + kPatient +
                         "fork; grep -l parent *.json | wc -l; grep -l child *.json | wc -l; "
                         "ls *.json | wc -l",
                     "ok\n1\n1\n2\n");
  user.expect_mentions(kTraced + "fork; grep -c child trace; " + kCheckTracks,
                       {"ok\n0\ntrue\n", "another process does; put %p in the path\n"});
}

Test(trace, keeps_its_descriptor_from_the_program) {
  const Session user;
  user.expect_output("ulimit -n 2000; " + kTraced + "close; wc -c <own", "ok\n0\n");
  user.expect_mentions(kNames + "trace", {"\"before\"", "\"after\""});
}

Test(trace, names_an_unwritable_path_and_lets_the_program_run) {
  const Session user;
  const auto traced_to = [](const std::string& path) {
    return kPreloaded + "WEFT_TRACE=" + path + ' ' + kPatient + "switch >/dev/null";
  };
  user.expect_error(traced_to("no/folder"), "no/folder\": No such file or directory", 0);
  user.expect_error(traced_to("/dev/full"), "No space left on device", 0);
}

Test(trace, schedtrace_prints_lines_while_the_program_sleeps) {
  const std::string line =
      R"(^SCHED [0-9]+ms: pid=$pid procs=3 idleprocs=3 threads=[0-9]+ searching=0 fibers=6 .*)"
      R"( runqueue=0 \[0 0 0\]$)";
  Session().expect_output(admit("crowd 5", "weft run --procs 3 --schedtrace 10 2>lines") +
                              "until (($(grep -cE \"" + line +
                              "\" lines) >= 3)); do sleep 0.02; done; grep -vc ^SCHED lines",
                          "0\n", 1);
}

Test(trace, schedtrace_does_no_harm_when_nobody_reads_it) {
  const std::string napper = "weft run --schedtrace 1 " + kPatient + "nap 2>&1 >said";
  const Session user;
  user.expect_output(napper + " | true; cat said", "ok\n");
  user.expect_output("rm said; " + napper + " | until [ -s said ]; do sleep 0.1; done; cat said",
                     "ok\n");
}
