#include "scripts/command/process/pause.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <chrono>
#include <set>
#include <thread>

#include "core/arch/x86_64/syscall.h"

namespace weft::command {

namespace {

using namespace std::chrono_literals;

// For a thread that cannot stop, such as a vfork parent. The kernel releases it when we exit.
constexpr auto kPatience = 2s;

bool is_asleep_at(const Tracee& tracee, pid_t thread, uint64_t rip) {
  return read_file(tracee.proc_file(thread, "syscall")).ends_with(fmt::format(" {:#x}\n", rip));
}

// A few calls, such as epoll_wait and semop, fail with EINTR after any stop. With this result, the
// kernel restarts them unless a handler runs. close() has done its work even when it fails.
void hide_interruption(pid_t thread, user_regs_struct registers) {
  const auto call = static_cast<long>(registers.orig_rax);
  if (call < 0 || call == SYS_close || static_cast<long>(registers.rax) != -EINTR) return;
  registers.rax = kRestartIfNoHandler;
  ptrace(PTRACE_SETREGS, thread, nullptr, &registers);
}

}  // namespace

Pause::Pause(const Tracee& tracee, uint64_t call_return) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  std::set<pid_t> seized;
  std::set<pid_t> stopping;
  // Until it has stopped, a thread may start or wake another.
  for (bool settled = false; !settled && std::chrono::steady_clock::now() < deadline;) {
    settled = stopping.empty();
    for (const pid_t thread : tracee.threads()) {
      if (seized.contains(thread) || is_asleep_at(tracee, thread, call_return)) continue;
      if (ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) == 0) {
        ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr);
        seized.insert(thread);
        stopping.insert(thread);
        settled = false;
      } else if (errno != ESRCH && thread == tracee.live_thread() && seized.empty()) {
        throw tracee.refusal();  // any other thread is refused only if it is ending
      }
    }
    std::erase_if(stopping, [this](pid_t thread) { return collect(thread); });
    if (!stopping.empty()) std::this_thread::sleep_for(200us);
  }
}

bool Pause::collect(pid_t thread) {
  // WNOWAIT leaves the signal with the thread, so that it is not lost even if we are killed.
  siginfo_t event{};
  if (waitid(P_PID, thread, &event, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) {
    return true;
  }
  if (event.si_pid == 0) return false;
  Stopped stop;
  if (ptrace(PTRACE_GETREGS, thread, nullptr, &stop.registers) != 0) return true;
  const int signal = event.si_status & 0xff;
  const bool for_signal = event.si_status >> 8 != PTRACE_EVENT_STOP;
  const bool for_job_control = !for_signal && signal != SIGTRAP;
  if (for_signal) stop.signal = signal;
  if (!for_job_control) hide_interruption(thread, stop.registers);
  stopped_[thread] = stop;
  return true;
}

Pause::~Pause() {
  for (const auto& [thread, stop] : stopped_) {
    ptrace(PTRACE_DETACH, thread, nullptr, static_cast<long>(stop.signal));
  }
}

std::optional<user_regs_struct> Pause::registers_of(uint64_t thread_pointer, pid_t tid) const {
  for (const auto& [thread, stop] : stopped_) {
    if (stop.registers.fs_base == thread_pointer) return stop.registers;
  }
  return stopped_.contains(tid) ? std::optional(stopped_.at(tid).registers) : std::nullopt;
}

}  // namespace weft::command
