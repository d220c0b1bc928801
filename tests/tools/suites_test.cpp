// scripts/suites/run on a suite of planted programs, so that no outside suite is needed.
#include "tests/tools/planting.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;

class Suite {
 public:
  Suite() {
    add("threads", "exec /usr/bin/python3 -c 'import threading; threading.Thread().start()'");
    add("plain", "exit 0");
    add("skips", "exit 77");
    add("broken", "exit 3");
    add("differs", R"([ -z "$LD_PRELOAD" ] || { echo the reason; exit 4; })");
    add("shirks", R"([ -z "$LD_PRELOAD" ] || exit 77)");
  }

  [[nodiscard]] Outcome run(const std::string& only, const Words& environment = {},
                            const std::string& library = built("libweft.so")) const {
    return test::run({{in_checkout("scripts/suites/run"), "--only", only, library, folder_.path()},
                      environment});
  }

 private:
  void add(const std::string& name, const std::string& script) const {
    plant(folder_ / name, "#!/bin/sh\n" + script + '\n');
    fs::permissions(folder_ / name, fs::perms{0755});
  }

  ScratchFolder folder_;
};

}  // namespace

TestSuite(suites, .timeout = 300);

Test(suites, counts_skips_and_excuses_what_fails_on_kernel_threads) {
  const Outcome outcome = Suite().run("threads|plain|skips|broken");
  EXPECT_THAT(outcome, outcome.status == 0);
  EXPECT_THAT(outcome, contains(outcome.output,
                                "2 passed, 0 failed, 1 skipped, 1 fail on kernel threads too; "
                                "1 ran with fibers"));
}

Test(suites, lists_what_fails_or_skips_only_on_fibers) {
  const Outcome outcome = Suite().run("");
  expect_finding(outcome, "FAILED differs: exit 4\n    the reason\n");
  expect_finding(outcome, "FAILED shirks: skip");
  expect_finding(outcome, "2 passed, 2 failed");
}

Test(suites, fails_if_no_fiber_ran) {
  const ScratchFolder folder;
  plant(folder / "libweft.so", "no library");
  expect_finding(Suite().run("threads", {}, folder / "libweft.so"), "no test started a fiber");
  expect_finding(Suite().run("threads", {"WEFT_ONLY=another"}), "no test started a fiber");
}

Test(suites, takes_a_library_that_only_its_owner_can_read) {
  const ScratchFolder folder;
  fs::copy_file(built("libweft.so"), folder / "libweft.so");
  fs::permissions(folder / "libweft.so", fs::perms::owner_read);
  fs::permissions(folder.path(), fs::perms::owner_all);
  const Outcome outcome = Suite().run("threads", {}, folder / "libweft.so");
  EXPECT_THAT(outcome, outcome.status == 0 && contains(outcome.output, "1 ran with fibers"));
}

Test(suites, refuses_a_filter_that_matches_nothing) {
  const Outcome outcome = Suite().run("absent");
  EXPECT_THAT(outcome, outcome.status == 2 && contains(outcome.errors, "no test matches"));
}

}  // namespace weft::test
