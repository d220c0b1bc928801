// Each spin model in models/ holds in every state, and fails with each bug that it can plant.
#include <regex>

#include "tests/harness/expect.h"
#include "tests/harness/files.h"
#include "tests/harness/process.h"

namespace weft::test {
namespace {

Outcome verify(const std::string& model, const Words& environment) {
  return run({.arguments = {built("tests/core/models/" + model), "-n", "-m10000", "-w18"},
              .environment = environment,
              .limit_seconds = 200});
}

void check_model(const std::string& model) {
  const Outcome sound = verify(model, {});
  EXPECT_THAT(sound, contains(sound.output, "errors: 0"));
  EXPECT_THAT(sound,
              !contains(sound.output, "not completed") && !contains(sound.output, "too small"));

  const std::string source = read_file(in_checkout("tests/core/models/" + model + ".pml"));
  const std::regex planted(R"((?:PLANTED|UNLESS)\((\w+))");
  std::sregex_iterator bug(source.begin(), source.end(), planted);
  cr_expect(bug != std::sregex_iterator(), "the model plants no bug");
  for (; bug != std::sregex_iterator(); ++bug) {
    const Outcome mutant = verify(model, {bug->str(1) + "=1"});
    EXPECT_THAT(mutant, contains(mutant.output, "errors: 1"));
  }
}

}  // namespace

TestSuite(models, .timeout = 600);

Test(models, park_and_wake) { check_model("park"); }
Test(models, idle_wake_up) { check_model("idle"); }
Test(models, push_on_a_busy_p) { check_model("local_push"); }
Test(models, handing_out_a_crowd) { check_model("hand_out"); }
Test(models, alarm) { check_model("alarm"); }
Test(models, hand_off) { check_model("hand_off"); }
Test(models, kick) { check_model("kick"); }
Test(models, solo_mode) { check_model("solo"); }
Test(models, sleep_of_sysmon) { check_model("monitor"); }
Test(models, placement) { check_model("placement"); }
Test(models, end_of_a_binding) { check_model("unbinding"); }

}  // namespace weft::test
