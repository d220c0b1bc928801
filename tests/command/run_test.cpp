#include <unistd.h>

#include <csignal>

#include "tests/command/session.h"

using namespace weft::test;

TestSuite(run, .timeout = 120);

Test(run, puts_the_command_on_fibers_and_says_nothing) {
  Session().expect_output("subject kind; weft run -- subject kind 2>&1", "kernel\nfibers\n");
}

Test(run, keeps_the_process_id) {
  const Outcome outcome = Session().shell("exec weft run -- sh -c 'echo $$'");
  EXPECT_THAT(outcome, outcome.output == std::to_string(outcome.pid) + '\n');
}

Test(run, keeps_arguments_input_status_and_signals) {
  const Session user;
  for (const std::string weft : {"weft run ", "weft run --stats "}) {
    user.expect_output(weft + R"(printf '[%s]' 'a b' "it's" '"' '' --help)",
                       R"([a b][it's]["][][--help])");
    user.expect_output("echo text | " + weft + "cat", "text\n");
    user.expect_output(weft + "sh -c 'exit 42'", "", 42);
    user.expect_output(weft + "subject crash", "fibers\n", 128 + SIGABRT);
    const std::string masks = "grep -E '^Sig(Blk|Ign)' /proc/self/status";
    const std::string inheriting = "env --ignore-signal=HUP,CHLD --block-signal=USR1 ";
    user.expect_output((inheriting + weft).append(masks), user.shell(inheriting + masks).output);
  }
}

Test(run, takes_a_program_whose_path_has_spaces_and_quotes) {
  Session().expect_output(
      R"(cp "$BUILT/tests/command/subject" "it's \"a b\"=c"; weft run ./it* kind)", "fibers\n");
}

Test(run, gives_127_for_a_missing_interpreter) {
  Session().expect_error("echo '#!/no/such/shell' >script; chmod +x script; weft run ./script",
                         "cannot run \"./script\"", 127);
}

Test(run, keeps_an_existing_preload_and_adds_the_library_once) {
  Session().expect_output(
      R"(LD_PRELOAD='libm.so.6 libdl.so.2' weft run weft run printenv LD_PRELOAD | sed 's|/.*/||')",
      "libm.so.6:libdl.so.2:libweft.so\n");
}

Test(run, knows_the_library_under_any_name) {
  const Session user;
  const std::string renamed = R"(cp "$BUILT/libweft.so" other.so; LD_PRELOAD=$PWD/other.so )";
  user.expect_output(renamed + "weft run printenv LD_PRELOAD | sed 's|/[^:]*/||'", "libweft.so\n");
  user.expect_output(renamed + "WEFT_CHILDREN=0 sh -c 'subject kind; true'", "kernel\n");
}

Test(run, flags_set_variables_and_win_over_them) {
  Session().expect_output(
      "WEFT_PROCS=bad WEFT_STRICT=1 weft run --procs 3 --no-strict --no-preempt "
      "printenv WEFT_PROCS WEFT_STRICT WEFT_PREEMPT",
      "3\n0\n0\n");
}

Test(run, no_children_leaves_child_processes_on_kernel_threads) {
  const Session user;
  user.expect_output("weft run sh -c 'subject kind; true'", "fibers\n");
  user.expect_output("weft run --no-children sh -c 'subject kind; true'", "kernel\n");
  user.expect_output("weft run --no-children subject kind", "fibers\n");
}

Test(run, only_chooses_by_the_name_of_the_executable) {
  Session().expect_output(R"(cp "$BUILT/tests/command/subject" other
                             weft run --only unused,other sh -c 'subject kind; ./other kind')",
                          "kernel\nfibers\n");
}

Test(run, only_takes_a_path_for_its_file_name) {
  Session().expect_output("weft run --only $(command -v subject) subject kind", "fibers\n");
}

Test(run, verbose_shows_the_equivalent_command) {
  Session().expect_mentions("weft run --verbose --procs 2 subject kind 'a b'",
                            {"weft: env LD_PRELOAD=/", " WEFT_PROCS=2 ", " subject kind 'a b'\n"});
}

Test(run, stats_file_stays_where_it_was_named) {
  Session().expect_mentions(
      "mkdir inner; weft run --stats-file 'a b.json' env -C inner subject kind; cat 'a b.json'",
      {"\"fibers_started\""});
}

Test(run, stats_file_may_be_a_link_to_a_new_file) {
  Session().expect_mentions("ln -s new link; weft run --stats-file link subject kind; cat new",
                            {"\"fibers_started\""});
}

Test(run, stats_summarises_each_process_or_says_why_there_is_nothing) {
  const Session user;
  user.expect_mentions("weft run --stats --procs 3 sh -c 'subject kind; true' 2>&1 | tr -s ' '",
                       {"subject\" (pid ", ") ran on fibers\n", " procs 3\n", " fibers started "});
  user.expect_mentions("weft run --stats true", {"not active: the command started no threads"});
  user.expect_mentions("weft run --stats --stats-file s.%p subject kind 2>/dev/null; cat s.[0-9]*",
                       {"\"fibers_started\""});
}

Test(run, stats_keeps_a_wrapper_from_overwriting_the_stats_file) {
  Session().expect_mentions("weft run --stats --stats-file s timeout 60 subject kind; cat s",
                            {R"("state": "active")"});
}

Test(run, stats_passes_on_a_hang_up_that_only_the_session_leader_gets) {
  Session().expect_output(R"(mkfifo ready said
    echo 'trap "echo hung up >said; exit" HUP; : >ready; for i in `seq 600`; do sleep .1; done' >app
    SHELL=/bin/sh script -qc 'exec weft run --stats sh app' /dev/null >/dev/null &
    cat ready; kill -KILL $!; timeout 30 cat said)",
                          "hung up\n");
}

Test(run, stats_passes_a_signal_on_to_the_command) {
  Session().expect_output(R"(mkfifo ready
    weft run --stats sh -c 'trap "echo caught; exit 7" TERM; : >ready; while sleep 0.1; do :; done' &
    cat ready; kill $!; wait $!)",
                          "caught\n", 7);
}

Test(run, says_what_keeps_weft_out_and_still_runs_the_program) {
  const Session user;
  user.expect_mentions("weft run subject-static kind", {"is statically linked", "kernel\n"});
  user.expect_mentions("weft run subject-go kind", {"is a Go program"});
  user.expect_mentions(R"(ln -s /lib64/ld-linux-x86-64.so.2 ld-musl-x86_64.so.1
                          weft run subject-foreign kind)",
                       {"is not a glibc program", "kernel\n"});
  user.expect_mentions(R"(echo "#!$BUILT/tests/command/subject-static kind" >script
                          chmod +x script; weft run ./script)",
                       {"subject-static\" is statically linked", "kernel\n"});
  user.expect_mentions(R"(install -m 4755 "$BUILT/tests/command/subject" own; weft run ./own kind)",
                       {"is setuid", "fibers\n"});
  user.expect_error("weft run --strict subject-static kind", "is statically linked");
}

Test(run, says_that_another_users_setuid_program_keeps_kernel_threads) {
  if (geteuid() != 0) cr_skip_test("only root can give a file away");
  const Session user;
  if (user.shell("findmnt -n -o OPTIONS -T . | grep -q nosuid").status == 0) {
    cr_skip_test("the scratch folder is mounted nosuid");
  }
  user.expect_mentions(R"(install -o nobody -m 4755 "$BUILT/tests/command/subject" theirs
                          weft run ./theirs kind)",
                       {"is setuid", "it keeps its kernel threads", "kernel\n"});
}

Test(run, finds_the_library_beside_itself_or_says_why_not) {
  const Session user;
  user.expect_error(R"(mkdir a; cp "$BUILT/weft" a; a/weft run true)", "cannot find libweft.so");
  user.expect_output(R"(cp "$BUILT/libweft.so" a; mv a "it's"; "it's/weft" run subject kind)",
                     "fibers\n");
  user.expect_error(R"(mv "it's" 'a b'; 'a b/weft' run true)", "the path holds \" \"");
  user.expect_error("mv 'a b' a:b; a:b/weft run true", "the path holds \":\"");
}
