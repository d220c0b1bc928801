#include "tests/inspect/patient.h"

using namespace weft::test;

TestSuite(install, .timeout = 1500);

namespace {

// Without what the make that runs the tests has put in the environment.
const std::string kMake = "env -u MAKEFLAGS -u MFLAGS -u BUILD make --silent ";

// Each subcommand but compare, and the files beside the command, as the package has left them.
void try_package_in(const Session& user, const std::string& prefix) {
  const std::string installed = "set -e; prefix=$PWD/" + prefix + "; PATH=$prefix/bin:$PATH; ";
  user.expect_mentions(
      installed + admit_contending() + R"sh(
      grep -q "$prefix/lib/weft/libweft.so" /proc/$pid/maps; cat dump
      weft status $pid; weft top --once --interval 10 $pid; weft profile --duration 1 $pid
      test -s weft-profile.svg
      gdb -nx -batch -iex 'set debuginfod enabled off' -x "$prefix"/share/weft/weft-gdb.py -p $pid \
        -ex 'info fibers'
      weft off $pid; kill $pid; weft stress --runs 2 -- )sh" +
          kPatient + "switch",
      {"waits for mutex", "weft is active", "  holder\n", "Wrote ", "\"waiter\"          waiting",
       "runs on kernel threads", "2 of 2 runs passed"});
  user.expect_mentions(installed + R"sh(
      zcat "$prefix"/share/man/man1/weft.1.gz | groff -man -Tascii -P-cbou
      . "$prefix"/share/bash-completion/completions/weft; complete -p weft)sh",
                       {"weft status", "weft top", "weft profile", "weft off", "-F _weft weft\n"});
}

}  // namespace

Test(install, stages_under_destdir_and_uninstalls) {
  const Session user;
  const std::string make = kMake + R"(-C "$CHECKOUT" --assume-old=all BUILD="$BUILT" )";
  const std::string places = R"( DESTDIR="$PWD/it's a \"stage\"" PREFIX=/opt/w)";
  user.expect_mentions(make + "install" + places + " && cd it*/opt/w && find . -type f",
                       {"./bin/weft\n", "./lib/weft/libweft.so\n", "./share/man/man1/weft.1\n",
                        "./share/bash-completion/completions/weft\n", "/docs/command.md\n"});
  user.expect_output(make + "uninstall" + places + " && find . -type f -o -name weft", "");
  user.expect_mentions(make + R"(install PREFIX="$PWD/a b")", {"the loader cannot preload"}, 2);
}

// This builds what is committed, not the work tree.
Test(install, works_from_a_clone_and_from_its_package_with_the_checkout_gone) {
  const Session user;
  if (user.shell(R"(test -e "$CHECKOUT/.git")").status != 0) cr_skip_test("not a git checkout");
  const Outcome installed =
      user.shell(R"(set -e; git clone --quiet "file://$CHECKOUT" clone; )" + kMake +
                     R"sh(-C clone -j"$(nproc)" install deb PREFIX="$PWD/prefix"
          mv clone/build/weft_*.deb weft.deb; rm -rf clone
          mkdir -p root/var/lib/dpkg
          PATH=$PATH:/usr/sbin:/sbin dpkg --root="$PWD/root" --log=/dev/null --force-not-root \
            --force-depends --install weft.deb)sh",
                 1200);
  ASSERT_THAT(installed, installed.status == 0);
  user.expect_mentions("dpkg-deb --field weft.deb Depends", {"libc6", "libzydis", "hyperfine"});

  for (const std::string prefix : {"prefix", "root/usr"}) {
    const Outcome outcome = user.shell(
        prefix + "/bin/weft compare --runs 2 -- sysbench threads --threads=8 --events=50 run");
    EXPECT_THAT(outcome, outcome.status == 0 && contains(outcome.output, "Verdict: "));
    EXPECT_THAT(outcome, !contains(outcome.output, "not active"));
  }
  try_package_in(user, "root/usr");
}
