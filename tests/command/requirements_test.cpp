// Plain `make` on a machine that lacks something. The machine is made of stand-ins in the folder
// "bin", which is all of PATH.
#include "tests/command/session.h"

using namespace weft::test;

TestSuite(requirements, .timeout = 240);

namespace {

// A compiler that cannot find whatever matches $LACKS, and that compiles no source file.
const std::string kMachine = R"sh(mkdir bin
  for tool in cut dirname find grep make mkdir mktemp rm sed touch; do
    ln -s "$(command -v $tool)" bin/
  done
  stand_in() { printf '#!/bin/bash\n%s\n' "$2" >bin/$1; chmod +x bin/$1; }
  stand_in g++ "[[ \$* != *' -c '* ]] || { echo compiling; exit 1; }
    [[ \$* != *'-x c++ -'* ]] || source=\$(</dev/stdin)
    [[ ! \$*\$source =~ \${LACKS:-^$} ]] &&
      PATH=$(printf %q "$PATH") exec g++ \"\$@\" <<<\$source"
  ln -s g++ bin/cc
  build() { env -i LACKS="$LACKS" PATH="$PWD/bin" make -s -j2 -C "$CHECKOUT" BUILD="$PWD/b" "$@"; }
)sh";

// Its package manager knows only of make, and tells if it is used.
const std::string kDebian = kMachine + R"sh(
  stand_in apt-get 'echo installing'
  stand_in dpkg-query '[[ ${*: -1} == make ]] && echo installed'
)sh";

void expect_stop(const std::string& script, const Words& parts) {
  const Outcome outcome = Session().shell(script);
  EXPECT_THAT(outcome, outcome.status == 2 && outcome.output.empty());
  for (const std::string& part : parts) EXPECT_THAT(outcome, contains(outcome.errors, part));
}

}  // namespace

Test(requirements, make_names_the_missing_packages_and_installs_none) {
  expect_stop(kDebian + "LACKS='Zydis/|fmt/|boost_context' build",
              {"weft needs Zydis/Zydis.h, ", "weft needs libboost_context.a, ",
               "apt-get install libboost-context-dev libfmt-dev libzydis-dev\n"});
}

Test(requirements, make_asks_the_package_manager_when_there_is_no_compiler) {
  expect_stop(kDebian + "rm bin/g++ bin/cc; build",
              {"there is no g++", "apt-get install g++ libboost-context-dev ", " libzydis-dev "});
}

Test(requirements, make_suggests_no_apt_get_on_another_distribution) {
  expect_stop(kMachine + "LACKS=gelf.h build", {"equivalents of Debian's libelf-dev.\n"});
}

Test(requirements, make_goes_on_with_libraries_that_came_by_other_means) {
  for (const std::string& machine : {kMachine, kDebian}) {
    Session().expect_mentions(machine + "build", {"compiling\n"}, 2);
  }
}

Test(requirements, the_library_alone_does_not_need_what_the_command_does) {
  Session().expect_mentions(kDebian + "LACKS=fmt/ build $PWD/b/libweft.so", {"compiling\n"}, 2);
}
