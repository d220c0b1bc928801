// The command line itself: help, the generated documents, and mistakes.
#include "tests/command/session.h"

using namespace weft::test;

TestSuite(usage, .timeout = 120);

Test(usage, version_and_help) {
  const Session user;
  user.expect_output("weft --version", "weft " WEFT_VERSION "\n");
  user.expect_mentions("weft --help", {"  run ", "  compare ", "  stress ", "  status ", "  top ",
                                       "  profile ", "  dump ", "  off "});
  user.expect_mentions("weft compare --help", {"Usage: weft compare", "--metric REGEX"});
  user.expect_mentions("weft help stress", {"Usage: weft stress", "--runs N"});
  user.expect_error("weft --help >/dev/full", "No space left");
}

Test(usage, every_setting_is_in_the_help_the_manual_and_the_completion) {
  const Session user;
  const Outcome outcome = user.shell(R"sh(
    weft run --help >help; groff -ww -man -Tascii -P-cbou "$BUILT/weft.1" >manual)sh");
  ASSERT_THAT(outcome, outcome.status == 0 && outcome.errors.empty());
  const std::string completion = read_file(built("weft.bash"));
  const std::pair<std::string, std::string> rows[] = {
#define NUMBER(field, variable, flag, ...) {variable, flag},
#define SWITCH NUMBER
#define PATH NUMBER
#define NAMES NUMBER
#include "core/config/settings.def"
  };
  for (const auto& [variable, flag] : rows) {
    for (const std::string& text : {user.read("help"), user.read("manual")}) {
      cr_expect(contains(text, variable) && contains(text, '-' + flag), "%s", variable.c_str());
    }
    cr_expect(contains(completion, "--" + flag), "%s", flag.c_str());
  }
}

Test(usage, the_settings_page_is_current) {
  cr_expect(read_file(in_checkout("docs/settings.md")) == read_file(built("settings.md")),
            "docs/settings.md differs from core/config/settings.def; run: make docs");
}

Test(usage, bash_completes_subcommands_options_paths_and_commands) {
  const Session user;
  const std::string completing = R"sh(
    . /usr/share/bash-completion/bash_completion; . "$BUILT/weft.bash"; touch result.json
    complete_line() {
      COMP_LINE=$1 COMP_POINT=${#1}; read -ra COMP_WORDS <<<"${1//=/ = }"
      COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _weft; printf '%s\n' "${COMPREPLY[@]}" | sort -u
    }
    complete_line )sh";
  user.expect_output(completing + "'weft co'", "compare\n");
  user.expect_output(completing + "'weft run --procs 2 --no-ch'", "--no-children\n");
  user.expect_output(completing + "'weft compare --json res'", "result.json\n");
  user.expect_output(completing + "'weft compare --json=res'", "result.json\n");
  user.expect_output(completing + "'weft stress --runs planted_r'", "\n");
  user.expect_output(completing + "'weft stress --runs=3 planted_r'", "planted_race\n");
  user.expect_output(completing + "'weft run -- planted_r'", "planted_race\n");
  user.expect_output(completing + "'weft status 1 --pro'", "--prometheus\n");
  user.expect_mentions(completing + "\"weft off $$\" | grep -cx $$", {"1\n"});
  user.expect_output(completing + "'weft dump res'", "result.json\n");
  user.expect_output(completing + "'weft profile --flame res'", "result.json\n");
  user.expect_output(completing + "'weft profile -- planted_r'", "planted_race\n");
}

Test(usage, mistakes_get_one_line_that_names_them) {
  const Session user;
  user.expect_error("weft", "no subcommand");
  user.expect_error("weft walk", "unknown subcommand \"walk\"");
  user.expect_error("weft --fast", "unknown option \"--fast\"");
  for (const std::string weft : {"weft run", "weft compare", "weft stress"}) {
    user.expect_error(weft, "no command given");
    user.expect_error(weft + " --fast -- true", "unknown option \"--fast\"");
    user.expect_error(weft + " -xy true", "unknown option \"-xy\"");
    user.expect_error(weft + " --procs", "--procs needs a value");
    user.expect_error(weft + " --procs= true", "--procs needs a value");
    user.expect_error(weft + " --strict=1 true", "--strict takes no value");
    user.expect_error(weft + " --procs 0 true", "--procs takes a whole number from 1 to 1024");
    user.expect_error("WEFT_PREEMPT=maybe " + weft + " true", "WEFT_PREEMPT takes 1 or 0");
    user.expect_error(weft + " --trace no/folder true", "no/folder\": No such file");
    user.expect_error(weft + " --trace . true", "Is a directory");
    user.expect_error(weft + " no-such-program", "\"no-such-program\": command not found", 127);
    user.expect_error(weft + " ./missing", "No such file", 127);
    user.expect_error("touch plain; " + weft + " ./plain", "Permission denied", 126);
    user.expect_error(weft + " /", "Is a directory", 126);
    user.expect_error(R"(printf '#!/bin/sh\r\n' >dos; chmod +x dos; )" + weft + " ./dos",
                      R"(its interpreter "/bin/sh\u000d" (a Windows line end): No such)", 127);
  }
}

Test(usage, an_error_shows_control_characters_as_escapes) {
  Session().expect_error(R"(weft run --procs $'1\n\e[2J2' true)", R"("1\u000a\u001b[2J2")");
}

Test(usage, the_launcher_runs_the_build_of_its_checkout) {
  const Session user;
  user.expect_error(R"(mkdir -p 'a b/scripts' && cp "$CHECKOUT/scripts/weft" 'a b/scripts' &&
                       ln -s 'a b/scripts/weft' link && ./link --version)",
                    "run make in");
  user.expect_output(R"(ln -s "$BUILT" 'a b/build' && ./link run subject kind)", "fibers\n");
}
