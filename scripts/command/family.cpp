#include "scripts/command/family.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <optional>
#include <thread>

#include "scripts/command/files.h"
#include "scripts/command/quoting.h"

namespace weft::command {

namespace {

// Empty if the process has ended.
std::optional<Process> read_process(const fs::path& folder) {
  const std::string stat = read_file(folder / "stat");
  const size_t name_start = stat.find('(') + 1;
  const size_t name_end = stat.rfind(')');
  if (name_end == std::string::npos) return {};
  const Words fields = words_of(stat.substr(name_end + 1));
  const auto field = [&](size_t number) { return std::stol(fields.at(number - 3)); };  // proc(5)
  const char state = fields.at(0)[0];
  // A process whose main thread has left also shows as a zombie.
  if ((state == 'Z' || state == 'X') && field(20) <= 1) return {};
  const double ticks = field(14) + field(15) + field(16) + field(17);
  return Process{.pid = std::stoi(stat),
                 .parent = static_cast<pid_t>(field(4)),
                 .name = stat.substr(name_start, name_end - name_start),
                 .state = state,
                 .cpu_seconds = ticks / sysconf(_SC_CLK_TCK)};
}

bool has_children() {
  siginfo_t info{};
  return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

}  // namespace

Family::Family() {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  disown_members();
}

void Family::disown_members() {
  for (const Process& process : members()) strangers_.insert(process.pid);
}

Family::~Family() {
  // Again and again, as a member may fork while we look. The bound is for one that we may not
  // signal, or that is stuck in the kernel.
  constexpr int kAttempts = 500;
  for (int attempt = 0; attempt < kAttempts && !members().empty(); ++attempt) {
    signal_all(SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  while (waitpid(-1, nullptr, WNOHANG) > 0) continue;
}

std::vector<Process> Family::members() const {
  if (!has_children()) return {};
  std::map<pid_t, std::vector<Process>> children;
  for (const fs::path& folder : fs::directory_iterator("/proc")) {
    if (!std::isdigit(folder.filename().native()[0])) continue;
    const std::optional<Process> process = read_process(folder);
    if (process && !strangers_.contains(process->pid))
      children[process->parent].push_back(*process);
  }
  std::vector<Process> found = children[getpid()];
  for (size_t i = 0; i < found.size(); ++i) {
    const std::vector<Process>& next = children[found[i].pid];
    found.insert(found.end(), next.begin(), next.end());
  }
  return found;
}

double Family::peak_bytes() const {
  double total = 0;
  for (const Process& process : members()) {
    const std::string status =
        read_file(fs::path("/proc") / std::to_string(process.pid) / "status");
    constexpr std::string_view kField = "\nVmHWM:";
    if (const size_t at = status.find(kField); at != std::string::npos) {
      total += 1024 * std::strtod(&status[at + kField.size()], nullptr);
    }
  }
  return total;
}

void Family::signal_all(int signal) const {
  for (const Process& process : members()) kill(process.pid, signal);
}

}  // namespace weft::command
