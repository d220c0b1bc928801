// The parser of the WEFT_ variables.
#include "core/config/settings.h"

#include <criterion/criterion.h>
#include <unistd.h>

#include <string>

#include "core/config/unknown_variables.h"

namespace weft::test {
namespace {

// Empty if the entry is accepted.
std::string complaint_about(const std::string& entry) {
  Text<256> complaint;
  const bool accepted = settings.apply(entry, complaint);
  cr_expect(accepted == complaint.view().empty());
  return complaint.c_str();
}

bool accepts(const std::string& entry) { return complaint_about(entry).empty(); }

}  // namespace

TestSuite(setting_parser, .timeout = 30);

Test(setting_parser, other_names_and_empty_values_change_nothing) {
  for (const char* entry : {"WEFT_PROCS=", "WEFT_PROCS", "WEFT_PROCSS=x", "WEFT_PREEMPT= ", ""}) {
    cr_expect(accepts(entry), "%s", entry);
  }
  cr_expect(settings.procs == 0 && settings.preempt);
}

Test(setting_parser, numbers_keep_to_their_range) {
  cr_expect(accepts("WEFT_PROCS=1") && settings.procs == 1);
  cr_expect(accepts("WEFT_PROCS= 1024 ") && settings.procs == 1024);
  for (const std::string value : {"0", "1025", "-1", "2x", "1.5", "99999999999999999999"}) {
    cr_expect(complaint_about("WEFT_PROCS=" + value) ==
              "WEFT_PROCS takes a whole number from 1 to 1024, not \"" + value + '"');
  }
  cr_expect(settings.procs == 1024);
}

Test(setting_parser, switches_take_the_usual_words_in_any_case) {
  for (const auto& [on, off] :
       {std::pair("1", "0"), {"ON", "off"}, {"yes", "No"}, {"True", "false"}}) {
    cr_expect(accepts(std::string("WEFT_STRICT=") + on) && settings.strict);
    cr_expect(accepts(std::string("WEFT_STRICT=") + off) && !settings.strict);
  }
  cr_expect(complaint_about("WEFT_STRICT=2").starts_with("WEFT_STRICT takes 1 or 0"));
}

Test(setting_parser, paths_become_absolute_and_expand_the_pid) {
  cr_assert(chdir("/usr") == 0 && accepts("WEFT_STATS=a=%p%%p%"));
  Text<64> path;
  expand_path(settings.stats, path);
  const std::string pid = std::to_string(getpid());
  cr_expect(path.view() == "/usr/a=" + pid + '%' + pid + '%', "%s", path.c_str());
}

Test(setting_parser, the_nearest_variable_is_found_in_any_case) {
  for (const auto& [typed, meant] : {std::pair("WEFT_PROC", "WEFT_PROCS"),
                                     {"weft_stats", "WEFT_STATS"},
                                     {"Weft_Disabled", "WEFT_DISABLE"},
                                     {"WEFT_STATS_FILE", "WEFT_STATS"},
                                     {"WEFT_SCHED_TRACE", "WEFT_SCHEDTRACE"},
                                     {"WEFT_TARCE", "WEFT_TRACE"},
                                     {"WEFT_ONLY ", "WEFT_ONLY"}}) {
    cr_expect(unknown_name_in(std::string(typed) + "=1") == typed, "%s", typed);
    cr_expect(nearest_variable(typed) == meant, "%s", typed);
  }
}

Test(setting_parser, strings_have_a_limit) {
  const std::string longest = "WEFT_STATS=/" + std::string(4094, 'a');
  cr_expect(accepts(longest));
  cr_expect(complaint_about(longest + 'a').starts_with("WEFT_STATS takes a path of at most 4095"));
}

}  // namespace weft::test
