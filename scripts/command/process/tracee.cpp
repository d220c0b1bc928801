#include "scripts/command/process/tracee.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/sys.h"
#include "core/base/text.h"

namespace weft::command {

Tracee::Tracee(pid_t pid) : pid_(pid) {
  const std::vector<pid_t> all = threads();
  if (all.empty()) throw failure("does not exist");
  const auto live = std::ranges::find_if(
      all, [this](pid_t thread) { return !status_of(thread, "State").starts_with('Z'); });
  if (live == all.end()) throw failure("has ended");
  live_thread_ = *live;
  memory_ = open(proc_file(live_thread_, "mem").c_str(), O_RDONLY | O_CLOEXEC);
  if (memory_ < 0) throw errno == ESRCH ? failure("is not running weft") : refusal();
}

Tracee::~Tracee() { close(memory_); }

std::vector<pid_t> Tracee::threads() const {
  std::vector<pid_t> found;
  std::error_code gone;
  for (fs::directory_iterator each(fmt::format("/proc/{}/task", pid_), gone);
       each != fs::directory_iterator(); each.increment(gone)) {
    found.push_back(std::stoi(each->path().filename()));
  }
  return found;
}

fs::path Tracee::proc_file(pid_t thread, std::string_view name) const {
  return fmt::format("/proc/{}/task/{}/{}", pid_, thread, name);
}

std::string Tracee::status_of(pid_t thread, const std::string& field) const {
  const std::string status = read_file(proc_file(thread, "status"));
  for (std::string_view rest = status; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    if (take_prefix(line, field + ":\t")) return std::string(take_until(line, '\t'));
  }
  return "";
}

const std::string& Tracee::page_at(uint64_t address) {
  constexpr size_t kMostPages = 4096;  // a stack's pages are wanted only while it is unwound
  if (const auto known = pages_.find(address); known != pages_.end()) return known->second;
  if (pages_.size() == kMostPages) forget_pages();
  std::string page(kPageSize, '\0');
  if (pread(memory_, page.data(), page.size(), static_cast<off_t>(address)) <= 0) page.clear();
  return pages_[address] = std::move(page);
}

bool Tracee::read(uint64_t address, void* into, size_t size) {
  for (size_t done = 0; done < size;) {
    const size_t offset = (address + done) % kPageSize;
    const std::string& page = page_at(address + done - offset);
    if (page.empty()) return false;
    done += page.copy(static_cast<char*>(into) + done, size - done, offset);
  }
  return true;
}

std::string Tracee::read_string(uint64_t address, size_t longest) {
  std::string text;
  while (text.size() < longest) {
    const char next = read<char>(address + text.size());
    if (next == '\0') break;
    text += next;
  }
  return text;
}

Failure Tracee::failure(std::string_view what) const {
  return Failure(fmt::format("process {} {}", pid_, what));
}

Failure Tracee::refusal() const {
  std::string cause = std::strerror(errno);
  const std::string tracer = status_of(live_thread_, "TracerPid");
  const std::string scope(trimmed(read_file("/proc/sys/kernel/yama/ptrace_scope")));
  const bool root = geteuid() == 0;
  if (!tracer.empty() && tracer != "0" && tracer != std::to_string(getpid())) {
    cause = fmt::format("process {} is tracing it already", tracer);
  } else if (!root && status_of(live_thread_, "Uid") != std::to_string(geteuid())) {
    cause = "it belongs to another user";
  } else if (scope == "3") {
    cause = "Yama's kernel.yama.ptrace_scope is 3, which forbids all tracing";
  } else if (scope == "1" || scope == "2") {
    cause = fmt::format("Yama's kernel.yama.ptrace_scope is {}, so it takes CAP_SYS_PTRACE", scope);
  }
  return failure("may not be traced: " + cause);
}

}  // namespace weft::command
