#include "tests/command/session.h"

#include <cstdlib>

namespace weft::test {

Outcome Session::shell(const std::string& script, int limit_seconds) const {
  const std::string path = built("") + ':' + built("tests/command") + ':' + std::getenv("PATH");
  return run({.arguments = {"bash", "-c", script},
              .environment = {"PATH=" + path, "BUILT=" + built("."), "CHECKOUT=" + in_checkout("."),
                              "LC_ALL=C"},
              .directory = folder_.path(),
              .limit_seconds = limit_seconds});
}

void Session::expect_output(const std::string& script, const std::string& output,
                            int status) const {
  const Outcome outcome = shell(script);
  cr_expect(outcome.status == status && outcome.output == output, "expected status %d and: %s\n%s",
            status, output.c_str(), outcome.report().c_str());
}

void Session::expect_mentions(const std::string& script, const Words& parts, int status) const {
  const Outcome outcome = shell(script);
  EXPECT_THAT(outcome, outcome.status == status);
  for (const std::string& part : parts) {
    cr_expect(contains(outcome.output + outcome.errors, part), "expected: %s\n%s", part.c_str(),
              outcome.report().c_str());
  }
}

void Session::expect_error(const std::string& script, const std::string& cause, int status) const {
  const Outcome outcome = shell(script);
  const std::string& line = outcome.errors;
  EXPECT_THAT(outcome, outcome.status == status && outcome.output.empty());
  EXPECT_THAT(outcome, line.starts_with("weft: ") && line.find('\n') == line.size() - 1);
  cr_expect(contains(line, cause), "expected: %s\n%s", cause.c_str(), outcome.report().c_str());
}

}  // namespace weft::test
