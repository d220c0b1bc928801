#include "scripts/command/preload.h"

#include <dlfcn.h>
#include <unistd.h>

#include "core/config/unknown_variables.h"
#include "scripts/command/executable.h"
#include "scripts/command/obstacle.h"
#include "scripts/command/setting_rows.h"

namespace weft::command {

namespace {

constexpr std::string_view kLibraryName = "libweft.so";

// Beside the command in a build folder, and in ../lib/weft once installed.
fs::path find_library() {
  const fs::path folder = own_executable().parent_path();
  const fs::path installed = folder.parent_path() / "lib/weft";
  for (const fs::path& place : {folder, installed}) {
    fs::path library = place / kLibraryName;
    if (access(library.c_str(), R_OK) == 0) return library;
  }
  throw Failure(fmt::format("cannot find {} in {} or {}", kLibraryName, quote(folder.native()),
                            quote(installed.native())));
}

// LD_PRELOAD has no escapes: the loader splits it at spaces and colons, and expands three names.
void check_loadable(const std::string& library) {
  for (const char* part : {" ", ":", "$ORIGIN", "$LIB", "$PLATFORM", "${"}) {
    if (!library.contains(part)) continue;
    throw Failure(fmt::format("the loader cannot preload {}, as the path holds {}; move weft",
                              quote(library), quote(part)));
  }
}

// The loader has preloaded the entry into this process too. A copy may have any file name.
bool is_weft(const std::string& entry) {
  void* library = dlopen(entry.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  return library != nullptr && dlsym(library, "weft_debug") != nullptr;
}

// The entries of our LD_PRELOAD that are not weft, each followed by a colon.
std::string other_preloads() {
  const char* inherited = std::getenv("LD_PRELOAD");
  std::string others;
  for (const std::string& entry :
       words_of(replaced(inherited != nullptr ? inherited : "", ":", " "))) {
    if (!is_weft(entry)) others += entry + ':';
  }
  return others;
}

struct Choice {
  std::string source;  // the flag or the variable, to name in a complaint
  std::string value;
};

std::optional<Choice> choice_for(const SettingRow& row, const Arguments& arguments) {
  std::optional<Choice> choice;
  if (const char* value = std::getenv(row.variable.c_str())) choice = {row.variable, value};
  for (const auto& [name, value] : arguments.given()) {
    if (name == row.flag) choice = {"--" + name, row.placeholder.empty() ? "1" : value};
    if (name == "no-" + row.flag) choice = {"--" + name, "0"};
  }
  return choice && !trimmed(choice->value).empty() ? choice : std::nullopt;
}

// The library would warn too, but into an output that compare and stress do not show.
void check_variable_names() {
  Text<32> mark;
  const auto warn = [](std::string_view line) { note(std::string(line)); };
  if (!warn_of_unknown_variables(environ, mark, warn)) return;
  setenv(std::string(kWarnedMark).c_str(), mark.c_str() + kWarnedMark.size() + 1, 1);
}

}  // namespace

Preload::Preload(const Arguments& arguments) : command(arguments.command()) {
  check_variable_names();
  for (const SettingRow& row : setting_rows()) {
    std::optional<Choice> choice = choice_for(row, arguments);
    if (!choice) continue;
    if (Text<256> complaint; !settings.apply(row.variable + '=' + choice->value, complaint)) {
      if (settings.disable) continue;  // as the library would; that row is the first
      throw Failure(choice->source + std::string(complaint.view().substr(row.variable.size())));
    }
    if (row.kind == SettingRow::Kind::path) {
      // Absolute, so that children in other folders mean the same file.
      choice->value = fs::absolute(trimmed(choice->value));
      check_writable(replaced(choice->value, "%p", std::to_string(getpid())));
    }
    environment[row.variable] = choice->value;
  }

  const std::string library = find_library();
  check_loadable(library);
  const std::optional<Obstacle> found = obstacle_in(find_executable(command[0]));
  if (!found || found->effect != Obstacle::Effect::breaks_loading) {
    environment["LD_PRELOAD"] = other_preloads() + library;
  }
  if (!found) return;
  if (found->effect == Obstacle::Effect::none_for_this_user) {
    note(found->reason);
    return;
  }
  obstacle = found->reason;
  // Under WEFT_ONLY the command may be no more than the launcher of what is meant.
  if (settings.strict && !settings.disable && settings.only[0] == '\0') throw Failure(obstacle);
  note(obstacle + "; it keeps its kernel threads");
}

void stop_inheriting_library() {
  if (std::getenv("LD_PRELOAD") != nullptr) setenv("LD_PRELOAD", other_preloads().c_str(), 1);
}

}  // namespace weft::command
