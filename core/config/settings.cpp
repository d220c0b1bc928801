#include "core/config/settings.h"

#include <algorithm>

#include "core/base/lasting.h"
#include "core/base/sys.h"

namespace weft {

WEFT_LASTING Settings settings;

namespace {

bool is_one_of(std::string_view value, std::initializer_list<std::string_view> words) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::ranges::any_of(
      words, [&](std::string_view word) { return std::ranges::equal(value, word, {}, lower); });
}

// Each parser says in `accepts` what it takes, for the complaint.

bool parse_number(std::string_view value, int64_t lowest, int64_t highest, int64_t& into,
                  TextWriter& accepts) {
  accepts << "a whole number from " << lowest << " to " << highest;
  const int64_t number = take_number(value);
  if (!value.empty() || number < lowest || number > highest) return false;
  into = number;
  return true;
}

bool parse_switch(std::string_view value, bool& into, TextWriter& accepts) {
  accepts << "1 or 0 (or on, off, yes, no, true, false)";
  into = is_one_of(value, {"1", "on", "yes", "true"});
  return into || is_one_of(value, {"0", "off", "no", "false"});
}

bool parse_string(std::string_view prefix, std::string_view value, Settings::String& into,
                  TextWriter& accepts) {
  accepts << "at most " << into.size() - 1 << " bytes";
  TextWriter copy(into);
  copy << prefix << (prefix.empty() ? "" : "/") << value;
  return !copy.truncated();
}

bool parse_path(std::string_view value, Settings::String& into, TextWriter& accepts) {
  Settings::String directory{};
  if (value[0] != '/') sys::call(SYS_getcwd, directory.data(), directory.size());
  accepts << "a path of ";
  return parse_string(directory.data(), value, into, accepts);
}

}  // namespace

bool Settings::apply(std::string_view entry, TextWriter& complaint) {
  const std::string_view name = take_until(entry, '=');
  const std::string_view value = trimmed(entry);
  if (value.empty()) return true;
  Text<96> accepts;
  bool valid = true;
#define NUMBER(field, variable, flag, fallback, lowest, highest, ...) \
  if (name == (variable)) valid = parse_number(value, lowest, highest, field, accepts);
#define SWITCH(field, variable, ...) \
  if (name == (variable)) valid = parse_switch(value, field, accepts);
#define PATH(field, variable, ...) \
  if (name == (variable)) valid = parse_path(value, field, accepts);
#define NAMES(field, variable, ...) \
  if (name == (variable)) valid = parse_string("", value, field, accepts);
#include "core/config/settings.def"
#undef NUMBER
#undef SWITCH
#undef PATH
#undef NAMES
  if (!valid) complaint << name << " takes " << accepts.view() << ", not " << Quoted{value};
  return valid;
}

void expand_path(const Settings::String& path, TextWriter& into) {
  for (std::string_view rest = path.data(); !rest.empty();) {
    if (take_prefix(rest, "%p")) {
      into << sys::call(SYS_getpid);
    } else {
      into << rest[0];
      rest.remove_prefix(1);
    }
  }
}

}  // namespace weft
