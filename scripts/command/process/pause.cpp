#include "scripts/command/process/pause.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <chrono>
#include <optional>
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

bool ask_to_stop(pid_t thread) {
  if (ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) != 0) return false;
  ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr);
  return true;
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

// The kernel tells us of a stop by SIGCHLD, unless we ignore that. Ctrl-Z must wait until the
// threads are free again.
Pause::Pause() {
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t held{};
  sigaddset(&held, SIGCHLD);
  sigaddset(&held, SIGTSTP);
  sigprocmask(SIG_BLOCK, &held, &mask_before_);
}

Pause::Pause(const Tracee& tracee, uint64_t call_return) : Pause() {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  std::set<pid_t> seized;
  std::set<pid_t> stopping;
  // Until it has stopped, a thread may start or wake another.
  for (bool settled = false; !settled && std::chrono::steady_clock::now() < deadline;) {
    settled = stopping.empty();
    for (const pid_t thread : tracee.threads()) {
      if (seized.contains(thread) || is_asleep_at(tracee, thread, call_return)) continue;
      if (ask_to_stop(thread)) {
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

// A thread cannot be let go before it has stopped, so this waits for as long as that takes. A first
// thread that ends before the others sends no SIGCHLD.
void Pause::visit_each(const Tracee& tracee, std::vector<pid_t> threads,
                       const std::function<bool(pid_t)>& may_stop,
                       const std::function<void(pid_t, const Registers&)>& visit) {
  if (threads.empty()) return;
  Pause pause;
  std::optional<Failure> refusal;
  std::erase_if(threads, [&](pid_t thread) {
    if (!may_stop(thread)) return true;
    if (ask_to_stop(thread)) return false;
    if (errno == ESRCH) return true;
    const Failure cause = tracee.refusal();
    if (!tracee.has_ended(thread)) refusal = cause;
    return true;
  });
  sigset_t stops{};
  sigaddset(&stops, SIGCHLD);
  const timespec look_again = to_timespec(100 * kMillisecond);
  while (!threads.empty()) {
    const bool is_quiet = sigtimedwait(&stops, nullptr, &look_again) < 0;
    std::erase_if(threads, [&](pid_t thread) {
      if (!pause.collect(thread)) return is_quiet && tracee.has_ended(thread);
      for (const auto& [stopped, live] : pause.registers_) visit(stopped, registers_in(live));
      pause.release();
      return true;
    });
  }
  if (refusal) throw Failure(*refusal);
}

bool Pause::collect(pid_t thread) {
  // WNOWAIT leaves the signal with the thread, so that it is not lost even if we are killed.
  siginfo_t event{};
  if (waitid(P_PID, thread, &event, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) {
    return true;
  }
  if (event.si_pid == 0) return false;
  user_regs_struct registers{};
  if (ptrace(PTRACE_GETREGS, thread, nullptr, &registers) != 0) return true;
  const int signal = event.si_status & 0xff;
  const bool for_signal = event.si_status >> 8 != PTRACE_EVENT_STOP;
  const bool for_job_control = !for_signal && signal != SIGTRAP;
  if (!for_job_control) hide_interruption(thread, registers);
  registers_[thread] = registers;
  signals_[thread] = for_signal ? signal : 0;
  return true;
}

void Pause::release() {
  for (const auto& [thread, signal] : signals_) {
    ptrace(PTRACE_DETACH, thread, nullptr, static_cast<long>(signal));
  }
  signals_.clear();
  registers_.clear();
}

Pause::~Pause() {
  release();
  sigprocmask(SIG_SETMASK, &mask_before_, nullptr);
}

}  // namespace weft::command
