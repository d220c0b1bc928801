#include "scripts/command/process/tracee.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/text.h"

namespace weft::command {

namespace {

// /proc lists an id in each pid namespace, from ours to the process's own.
pid_t innermost(std::string_view ids) {
  ids.remove_prefix(ids.rfind('\t') + 1);
  return static_cast<pid_t>(take_number(ids));
}

}  // namespace

pid_t Tracee::find_live_thread() const {
  if (!has_ended(pid_)) return pid_;
  const std::vector<pid_t> all = threads();
  if (all.empty()) throw failure("does not exist");
  const auto live = std::ranges::find_if(all, [this](pid_t thread) { return !has_ended(thread); });
  if (live == all.end()) throw failure("has ended");
  return *live;
}

Tracee::Tracee(pid_t pid) : pid_(pid), live_thread_(find_live_thread()) {
  // The user may have named another of its threads.
  if (const pid_t leader = innermost(status_of(live_thread_, "Tgid"));
      leader > 0 && leader != pid) {
    pid_ = leader;
    live_thread_ = find_live_thread();
  }
  const std::string ids = status_of(live_thread_, "NStgid");
  is_nested_ = ids.contains('\t');
  inner_pid_ = is_nested_ ? innermost(ids) : pid_;
  memory_ = open(proc_file(live_thread_, "mem").c_str(), O_RDONLY | O_CLOEXEC);
  if (memory_ < 0) throw errno == ESRCH ? failure("is not running weft") : refusal();
}

Tracee::~Tracee() {
  close(memory_);
  close(writable_memory_);
}

std::vector<pid_t> Tracee::threads() const {
  std::vector<pid_t> found;
  std::error_code gone;
  for (fs::directory_iterator each(fmt::format("/proc/{}/task", pid_), gone);
       each != fs::directory_iterator(); each.increment(gone)) {
    found.push_back(std::stoi(each->path().filename()));
  }
  return found;
}

size_t Tracee::thread_count() const {
  return std::max(innermost(status_of(live_thread_, "Threads")), 0);
}

fs::path Tracee::proc_file(pid_t thread, std::string_view name) const {
  return fmt::format("/proc/{}/task/{}/{}", pid_, thread, name);
}

std::string Tracee::status_of(pid_t thread, const std::string& field) const {
  const std::string status = read_file(proc_file(thread, "status"));
  for (std::string_view rest = status; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    if (take_prefix(line, field + ":\t")) return std::string(line);
  }
  return "";
}

char Tracee::state_of(pid_t thread) const {
  const std::string line = read_file(proc_file(thread, "stat"));
  const size_t end_of_name = line.rfind(") ");
  return end_of_name != std::string::npos ? line[end_of_name + 2] : '\0';
}

bool Tracee::has_ended(pid_t thread) const {
  const char state = state_of(thread);
  return state == 'Z' || state == 'X' || state == 0;
}

pid_t Tracee::tracer_of(pid_t thread) const {
  return std::max(innermost(status_of(thread, "TracerPid")), 0);
}

pid_t Tracee::thread_known_as(pid_t tid) {
  if (!is_nested_) return tid;
  if (!by_inner_tid_.contains(tid)) {
    for (const pid_t thread : threads())
      by_inner_tid_[innermost(status_of(thread, "NSpid"))] = thread;
  }
  const auto found = by_inner_tid_.find(tid);
  return found != by_inner_tid_.end() ? found->second : 0;
}

ThreadTimes Tracee::times_of(pid_t tid) {
  ThreadTimes times;
  std::ifstream(proc_file(thread_known_as(tid), "schedstat")) >> times.on_core >>
      times.waiting_for_core;
  return times;
}

Nanos Tracee::cpu_time() const {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(pid_, &clock) == 0) clock_gettime(clock, &time);
  return to_nanos(time);
}

std::string Tracee::program() const {
  std::error_code gone;
  const std::string name = fs::read_symlink(proc_file(live_thread_, "exe"), gone).filename();
  return name.substr(0, name.rfind(" (deleted)"));
}

size_t Tracee::read_now(uint64_t address, void* into, size_t size) const {
  return std::max<ssize_t>(pread(memory_, into, size, static_cast<off_t>(address)), 0);
}

void Tracee::open_for_writing() {
  if (writable_memory_ >= 0) return;
  const int memory = open(proc_file(live_thread_, "mem").c_str(), O_WRONLY | O_CLOEXEC);
  if (memory < 0) throw errno == ESRCH || errno == ENOENT ? ended() : refusal();
  writable_memory_ = memory;
}

bool Tracee::write(uint64_t address, const void* from, size_t size) const {
  char probe = 0;
  // The old descriptor still reads only if the new one is not for a later program.
  return read_now(address, &probe, 1) == 1 &&
         pwrite(writable_memory_, from, size, static_cast<off_t>(address)) > 0;
}

Failure Tracee::refusal() const {
  std::string cause = std::strerror(errno);
  const pid_t tracer = tracer_of(live_thread_);
  const std::string scope(trimmed(read_file("/proc/sys/kernel/yama/ptrace_scope")));
  const bool root = geteuid() == 0;
  if (tracer != 0 && tracer != getpid()) {
    cause = fmt::format("process {} is tracing it already", tracer);
  } else if (!root && !status_of(live_thread_, "Uid").starts_with(fmt::format("{}\t", geteuid()))) {
    cause = "it belongs to another user";
  } else if (scope == "3") {
    cause = "Yama's kernel.yama.ptrace_scope is 3, which forbids all tracing";
  } else if (scope == "1" || scope == "2") {
    cause = fmt::format("Yama's kernel.yama.ptrace_scope is {}, so it takes CAP_SYS_PTRACE", scope);
  }
  return failure("may not be traced: " + cause);
}

}  // namespace weft::command
