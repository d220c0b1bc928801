// Programs that the library finds itself in by accident, or that must not trust their caller.
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "tests/preload/programs.h"

namespace weft::test {
namespace {

bool printed(const Outcome& outcome, const std::string& line) {
  return outcome.status == 0 && outcome.output == line + '\n' && outcome.errors.empty();
}

// The loader of a setgid program ignores LD_PRELOAD, so this one is linked against the library.
Words link_against_the_library(const ScratchFolder& folder) {
  const Outcome linker = run(
      {{"cc", "-pthread", "-o", folder / "program",
        in_checkout("tests/preload/subjects/standalone.c"), "-Wl,--no-as-needed", library_path()}});
  ASSERT_THAT(linker, linker.status == 0);
  return {folder / "program", library_path()};
}

// Root may give a file to any group, and others to one of their own.
void make_setgid_or_skip(const std::string& path) {
  std::vector<gid_t> groups(getgroups(0, nullptr));
  getgroups(static_cast<int>(groups.size()), groups.data());
  groups.push_back(65534);
  for (const gid_t group : groups) {
    if (group == getgid() || chown(path.c_str(), -1, group) != 0) continue;
    if (chmod(path.c_str(), 02755) == 0) return;
  }
  cr_skip_test("needs root or a second group");
}

}  // namespace

TestSuite(hosts, .timeout = 240);

// LD_PRELOAD is inherited, so a wrapper's child may be linked against any libc.
Test(hosts, musl_program_runs_unchanged) {
  const Words arguments{built("tests/preload/subjects/standalone"), library_path()};
  const Outcome native = run({arguments});
  ASSERT_THAT(native, printed(native, "ordinary, not loaded, kernel threads"));
  for (const bool strict : {false, true}) {
    const PreloadedOutcome ours = run_preloaded(arguments, {.strict = strict});
    EXPECT_THAT(ours, printed(ours, "ordinary, loaded, kernel threads"));
    EXPECT_THAT(ours, ours.stats.text.empty() || ours.ran(kDormant));
  }
}

Test(hosts, setgid_program_ignores_every_setting) {
  const ScratchFolder folder;
  const ScratchFolder outputs;
  const Words arguments = link_against_the_library(folder);

  // Until it is setgid, it follows them.
  const Outcome ordinary = run({arguments, {"WEFT_STATS=" + folder / "stats"}});
  ASSERT_THAT(ordinary, printed(ordinary, "ordinary, loaded, fibers"));
  EXPECT_THAT(ordinary, kOnPs.fits(Stats::read(folder / "stats"), {}));
  const Outcome stopped = run({arguments, {"WEFT_PROCS=x"}});
  EXPECT_THAT(stopped, stopped.status != 0 && contains(stopped.errors, "WEFT_PROCS"));

  make_setgid_or_skip(arguments[0]);
  const Outcome unset = run({arguments});
  if (unset.output.starts_with("ordinary")) cr_skip_test("the setgid bit has no effect here");
  EXPECT_THAT(unset, printed(unset, "secure, loaded, fibers"));

  const std::string too_long(70'000, 'x');  // no setting accepts it
  const Words bad_values{
#define NUMBER(field, variable, ...) std::string(variable) + "=x",
#define SWITCH NUMBER
#define PATH(field, variable, ...) std::string(variable) + '=' + too_long,
#define NAMES PATH
#include "core/config/settings.def"
  };
  const Words good_values{"WEFT_STATS=" + outputs / "stats", "WEFT_TRACE=" + outputs / "trace",
                          "WEFT_VERBOSE=1", "WEFT_SCHEDTRACE=1", "WEFT_ONLY=other"};
  for (const Words& values : {bad_values, good_values}) {
    for (const std::string& value : values) {
      const Outcome outcome = run({arguments, {value}});
      EXPECT_THAT(outcome, printed(outcome, "secure, loaded, fibers"));
    }
  }
  cr_expect(std::filesystem::is_empty(outputs.path()), "it wrote a file that its caller named");
}

}  // namespace weft::test
