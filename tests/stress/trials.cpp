#include "tests/stress/trials.h"

#include <algorithm>

#include "tests/harness/files.h"

namespace weft::test {

namespace {

std::string program_in(const std::string& folder) {
  return built("tests/stress/" + folder + "/program");
}

// The lines that lead up to the first difference, and that line in both versions.
std::string first_difference(const std::string& expected, const std::string& actual) {
  Words native = lines_of(expected);
  Words ours = lines_of(actual);
  size_t line = 0;
  while (line < native.size() && line < ours.size() && native[line] == ours[line]) ++line;
  native.resize(line + 1, "(nothing)");
  ours.resize(line + 1, "(nothing)");
  std::string text = "the transcripts part at line " + std::to_string(line + 1) + ":\n";
  for (size_t before = line - std::min<size_t>(line, 8); before < line; ++before) {
    text += "        " + native[before] + '\n';
  }
  return text + "kernel: " + native[line] + "\nweft:   " + ours[line];
}

// Chaos preempts so often that it may do so twice in one ordinary page fault, which binds the
// fiber.
Placement expected_of(const Trial& trial, const Preload& preload) {
  Placement expected = trial.declared_placement();
  for (const std::string& setting : preload.environment) {
    if (setting.starts_with("WEFT_CHAOS=")) expected.perhaps_bound.insert("page_fault");
  }
  return expected;
}

Verdict pass_on_fibers(const Trial& trial, const Preload& preload, long fibers) {
  const PreloadedOutcome outcome = trial.preloaded(preload);
  long started = outcome.stats["fibers_started"];
  for (const Stats& child : outcome.children) started += child["fibers_started"];
  const bool passed = outcome.ok() && outcome.ran(expected_of(trial, preload)) && started >= fibers;
  return passed ? "" : outcome.report();
}

}  // namespace

Outcome Trial::natively() const {
  return run({.arguments = {program_in(folder), name},
              .environment = parameters,
              .limit_seconds = limit_seconds});
}

PreloadedOutcome Trial::preloaded(Preload preload) const {
  preload.environment.insert(preload.environment.end(), parameters.begin(), parameters.end());
  preload.limit_seconds = limit_seconds;
  return run_preloaded({program_in(folder), name}, preload);
}

Placement Trial::declared_placement() const {
  return test::declared_placement(program_in(folder), name);
}

Words cases_in(const std::string& folder) { return cases_of(program_in(folder)); }

std::string assignment(const std::string& name, long value) {
  return name + '=' + std::to_string(value);
}

Preload under_chaos(int procs, long seed) {
  return {.procs = procs, .environment = {assignment("WEFT_CHAOS", seed)}};
}

Verdict run_storm(const std::string& name, long seed, long milliseconds, const Preload& preload) {
  Trial storm{"storms", name, {assignment("SEED", seed), assignment("MILLISECONDS", milliseconds)}};
  storm.limit_seconds += milliseconds / 1000;
  return pass_on_fibers(storm, preload, 2);
}

Verdict compare_with(const Outcome& expected, const Trial& property, const Preload& preload) {
  if (expected.status != 0)
    return "fails natively: " + expected.command_line + '\n' + expected.errors;
  PreloadedOutcome ours = property.preloaded(preload);
  const bool same = ours.output == expected.output;
  if (same && ours.status == 0 && ours.ran(expected_of(property, preload))) return "";
  ours.output = same ? "the same as the kernel's" : first_difference(expected.output, ours.output);
  return ours.report();
}

Verdict run_leak_check(const std::string& name, long count, const Preload& preload) {
  Trial check{"leaks", name, {assignment("COUNT", count)}};
  check.limit_seconds += count / 1000;
  return pass_on_fibers(check, preload, count);
}

}  // namespace weft::test
