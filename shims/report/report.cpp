#include "shims/report/report.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "core/base/clock.h"
#include "core/base/lasting.h"
#include "core/base/notice.h"
#include "core/config/settings.h"
#include "core/model/above.h"
#include "core/observe/stats.h"
#include "shims/seccomp/filters.h"

namespace weft::report {
WEFT_LASTING State state = State::dormant;
WEFT_LASTING const char* reason = nullptr;
WEFT_LASTING History history;

namespace {

WEFT_LASTING std::atomic<bool> written{false};
WEFT_LASTING std::array<char, 256> program_name{};

constinit bool is_withdrawn = false;

// Not on the stack, which may be small.
constinit std::array<char, 4200> path_buffer{};
constinit std::array<char, 16 << 10> json_buffer{};

// A shell or `timeout` around the program ends last, and must not overwrite the program's figures.
bool written_since_start(const char* path) {
  struct stat file{};
  return sys::call(SYS_newfstatat, AT_FDCWD, path, &file, 0) == 0 && file.st_size > 0 &&
         to_nanos(file.st_mtim) >= history.started_at;
}

void describe(TextWriter& json) {
  json << "{\"state\": " << Quoted{name_of(state)};
  if (state >= State::aside) json << ", \"reason\": " << Quoted{reason};
  if (stats::has_been_active()) {
    history.for_each(
        [&](std::string_view key, auto value) { json << ", " << Quoted{key} << ": " << value; });
  }
  json << ", \"pid\": " << sys::call(SYS_getpid) << ", \"program\": " << Quoted{program_name.data()}
       << ", ";
  stats::write_members(json);
  json << "}\n";
}

}  // namespace

// Unasked, it does not read the clock: an inherited filter may kill for a call that programs leave
// to the vDSO.
void begin(const char* program) {
  history = {};
  if (settings.stats[0] == '\0') return;
  history.started_at = now(CLOCK_REALTIME_COARSE);
  if (program != nullptr) TextWriter(program_name) << program;
  written = false;
}

void forget_withdrawals() {
  history = {.started_at =
                 history.started_at != 0 ? history.started_at : now(CLOCK_REALTIME_COARSE)};
}

bool has_withdrawn() { return is_withdrawn; }

void note_withdrawal(const char* why, bool is_dormant) {
  is_withdrawn = true;
  state = is_dormant ? State::dormant : State::given_back;
  (is_dormant ? history.dormant_because : reason) = why;
  history.times_dormant += is_dormant ? 1 : 0;
  history.withdrawn_at = now(CLOCK_REALTIME_COARSE);
  write_stats(Chance::not_last);
  if (is_dormant) written = false;
  Text<256> line;
  line << "weft: " << (is_dormant ? "going dormant: " : "giving every thread a kernel thread: ")
       << why << '\n';
  if (settings.verbose) print_notice(line);
}

void write_stats(Chance chance) {
  if (filters::so_far().forbids_reporting) return;
  if (settings.stats[0] == '\0' || written.exchange(true)) return;
  TextWriter path(path_buffer);
  expand_path(settings.stats, path);
  if (state == State::dormant && !stats::has_been_active() && written_since_start(path.c_str()))
    return;
  TextWriter json(json_buffer);
  describe(json);
  const long fd = sys::call(SYS_openat, AT_FDCWD, path.c_str(),
                            O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NONBLOCK, 0666);
  const long error = fd < 0 ? fd : json.write_to(static_cast<int>(fd));
  if (fd >= 0) sys::call(SYS_close, fd);
  if (error == 0) return;
  if (chance == Chance::not_last || history.withdrawn_at != 0) return written.store(false);
  TextWriter complaint(json_buffer);
  const char* cause = above::describe_error(static_cast<int>(-error));
  complaint << "weft: cannot write WEFT_STATS to " << Quoted{path.view()} << ": " << cause << '\n';
  print_notice(complaint);
}

void at_end(bool failed) {
  write_stats();
  if (failed && settings.hold) sys::call(SYS_tkill, sys::call(SYS_gettid), SIGSTOP);
}

}  // namespace weft::report
