#include "interpose/load/load.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/lasting.h"
#include "core/base/notice.h"
#include "core/base/sys.h"
#include "core/config/settings.h"
#include "core/config/unknown_variables.h"
#include "interpose/libc/libc.h"
#include "interpose/load/obstacles.h"
#include "shims/report/report.h"
#include "shims/seccomp/filters.h"

namespace weft {
namespace {

WEFT_LASTING bool configured = false;
WEFT_LASTING long first_pid = 0;
WEFT_LASTING bool selected = true;  // settled at load, before a seccomp filter can forbid readlink
WEFT_LASTING std::array<char, 256> executable{};
WEFT_LASTING std::array<char, 32> warned_mark{};  // the environment may point here

std::string_view file_name(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path;
}

std::string_view own_file_name() {
  Dl_info info{};
  return dladdr(&configured, &info) != 0 ? file_name(info.dli_fname) : "";
}

// In place, as setenv would allocate.
void remove_from_preload(char* entry) {
  std::string_view rest = entry;
  if (!take_prefix(rest, "LD_PRELOAD=")) return;
  char* const start = entry + (rest.data() - entry);
  char* out = start;
  const std::string_view own = own_file_name();
  while (!rest.empty()) {
    const std::string_view path = take_until(rest, rest.find(':') < rest.find(' ') ? ':' : ' ');
    if (path.empty() || file_name(path) == own) continue;
    if (out != start) *out++ = ':';
    out = std::ranges::copy(path, out).out;
  }
  *out = '\0';
}

// The environment of a setuid or setgid program is its caller's, who could otherwise stop it, or
// have it overwrite any file.
bool is_environment_trusted() { return getauxval(AT_SECURE) == 0; }

// WEFT_DISABLE is the way out of any trouble with weft, a bad value included.
void read_settings() {
  Text<512> first_complaint;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("WEFT_")) continue;
    Text<512> complaint;
    if (settings.apply(*entry, complaint) || !first_complaint.view().empty()) continue;
    first_complaint << complaint.view();
  }
  if (!first_complaint.view().empty() && !settings.disable) stop_with(first_complaint.view());
}

// As putenv would, but without the program's allocator, which may not be ready.
void put_in_environment(char* entry) {
  const std::string_view name(entry, std::string_view(entry).find('=') + 1);
  size_t index = 0;
  while (environ[index] != nullptr && !std::string_view(environ[index]).starts_with(name)) ++index;
  if (environ[index] == nullptr) {
    const long longer = sys::call(SYS_mmap, 0, (index + 2) * sizeof entry, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (sys::failed(longer)) return;
    std::copy_n(environ, index, reinterpret_cast<char**>(longer));
    environ = reinterpret_cast<char**>(longer);
  }
  environ[index] = entry;
}

void check_variable_names() {
  const auto warn = [](std::string_view line) {
    note_standard_error();
    say(line);
  };
  TextWriter mark(warned_mark);
  if (warn_of_unknown_variables(environ, mark, warn)) put_in_environment(warned_mark.data());
}

bool only_names_executable() {
  std::array<char, 1024> target{};
  sys::call(SYS_readlink, "/proc/self/exe", target.data(), target.size() - 1);
  for (std::string_view names = settings.only.data(); !names.empty();) {
    const std::string_view name = file_name(trimmed(take_until(names, ',')));
    if (name.empty()) continue;
    if (name == executable.data() || name == file_name(target.data())) return true;
  }
  return false;
}

void configure() {
  ensure_loaded();
  first_pid = sys::call(SYS_getpid);
  if (is_environment_trusted()) read_settings();
  if (const auto* path = reinterpret_cast<const char*>(getauxval(AT_EXECFN))) {
    TextWriter(executable) << file_name(path);
  }
  for (char** entry = environ; !settings.children && *entry != nullptr; ++entry) {
    remove_from_preload(*entry);
  }
  selected = settings.only[0] == '\0' || only_names_executable();
  note_starting_conditions();
  if (settings.verbose || settings.stats[0] != '\0' || settings.trace[0] != '\0' ||
      settings.schedtrace != 0) {
    note_standard_error();
  }
  if (is_environment_trusted()) check_variable_names();
  report::begin(executable.data());
  if (settings.disable) stand_aside("WEFT_DISABLE is set", true);
}

[[gnu::constructor]] void on_load() { ensure_configured(); }

// An active process writes its stats in exit_group.
[[gnu::destructor]] void on_unload() {
  if (report::state != report::State::active) report::write_stats();
}

}  // namespace

void ensure_configured() {
  if (!configured) configure();
  configured = true;
}

void say(std::string_view what, std::string_view detail) {
  if (filters::so_far().forbids_reporting) return;
  Text<768> line;
  print_notice(line << "weft: " << what << detail << '\n');
}

void stop_with(std::string_view what, std::string_view detail) {
  constexpr int kStatus = 125;  // as env and timeout report a failure of their own
  Text<768> line;
  (line << "weft: " << what << detail << '\n').write_to(STDERR_FILENO);
  sys::call(SYS_exit_group, kStatus);
  __builtin_unreachable();
}

void stand_aside(const char* reason, bool asked_to) {
  report::state = report::State::aside;
  report::reason = reason;
  // Now, as Go ends a process without running its destructors.
  report::write_stats(report::Chance::not_last);
  if (settings.strict && !asked_to) {
    stop_with("WEFT_STRICT is set, and weft would stand aside: ", reason);
  }
  if (settings.verbose) say("standing aside: ", reason);
}

bool executable_is_selected() { return selected; }

bool is_forked_child() { return first_pid != sys::call(SYS_getpid); }

}  // namespace weft
