#include "scripts/command/process/pause.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <chrono>
#include <optional>
#include <set>
#include <thread>

#include "core/arch/x86_64/syscall.h"
#include "scripts/command/process/held_calls.h"

namespace weft::command {

namespace {

using namespace std::chrono_literals;

// For a thread that cannot stop, such as a vfork parent. The kernel releases it when we exit.
constexpr auto kPatience = 2s;
// For one that is awake in a call, or that a profile has stopped.
constexpr auto kBriefPatience = 50ms;

// As of now, also those that have no fiber.
Pause::Machines machines_of(Attached& process) {
  Tracee& tracee = process.tracee;
  const DebugDescriptor& layout = process.layout;
  Pause::Machines machines;
  uint64_t machine = tracee.read_now(layout.first_machine);
  for (size_t seen = 0; machine != 0 && seen < kMostMachines; ++seen) {
    if (const auto tid = tracee.read_now<pid_t>(machine + layout.machine_tid))
      machines[tracee.thread_known_as(tid)] = machine;
    machine = tracee.read_now(machine + layout.machine_next);
  }
  return machines;
}

bool is_asleep_at(const Tracee& tracee, pid_t thread, uint64_t rip) {
  return read_file(tracee.proc_file(thread, "syscall")).ends_with(fmt::format(" {:#x}\n", rip));
}

// `busy` if another weft command has it for the moment. After a refusal, errno is the cause.
enum class Answer : uint8_t { stopping, ended, busy, refused };

Answer ask_to_stop(const Tracee& tracee, pid_t thread) {
  constexpr int kAttempts = 8;  // as that command may let go before we have seen it
  int cause = 0;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) == 0) {
      ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr);
      return Answer::stopping;
    }
    cause = errno;
    const pid_t tracer = tracee.tracer_of(thread);
    if (cause == ESRCH || tracee.has_ended(thread)) return Answer::ended;
    if (read_file(fmt::format("/proc/{}/comm", tracer)) == "weft\n") return Answer::busy;
  }
  errno = cause;
  return Answer::refused;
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

Pause::Pause(Attached& process) : Pause() {
  const Tracee& tracee = process.tracee;
  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [start] { return std::chrono::steady_clock::now() - start; };
  HeldCalls calls(process);
  std::set<pid_t> seized;
  std::set<pid_t> stopping;
  // Until it has stopped, a thread may start or wake another.
  for (bool settled = false; !settled && elapsed() < kPatience;) {
    settled = stopping.empty();
    const std::vector<pid_t> threads = tracee.threads();
    const Machines machines = machines_of(process);
    for (const pid_t thread : threads) {
      if (seized.contains(thread) || is_asleep_at(tracee, thread, process.layout.call_return))
        continue;
      const bool is_in_call = machines.contains(thread) && !calls.hold(machines.at(thread));
      const Answer answer = is_in_call ? Answer::busy : ask_to_stop(tracee, thread);
      if (answer == Answer::stopping) {
        seized.insert(thread);
        stopping.insert(thread);
        settled = false;
      } else if (answer == Answer::busy) {
        settled = settled && elapsed() > kBriefPatience;
      } else if (answer == Answer::refused && thread == tracee.live_thread() && seized.empty()) {
        throw tracee.refusal();  // any other thread is refused only if it is ending
      }
    }
    std::erase_if(stopping, [this](pid_t thread) { return collect(thread); });
    if (!settled) std::this_thread::sleep_for(200us);
  }
}

// A thread cannot be let go before it has stopped, so this waits for as long as that takes. A first
// thread that ends before the others sends no SIGCHLD.
void Pause::visit_each(Attached& process, Machines machines,
                       const std::function<void(pid_t, const Registers&)>& visit) {
  if (machines.empty()) return;
  const Tracee& tracee = process.tracee;
  Pause pause;
  HeldCalls calls(process);
  std::optional<Failure> refusal;
  std::erase_if(machines, [&](const auto& each) {
    const auto [thread, machine] = each;
    const Answer answer = calls.hold(machine) ? ask_to_stop(tracee, thread) : Answer::busy;
    if (answer == Answer::stopping) return false;
    if (answer == Answer::refused) refusal = tracee.refusal();
    calls.release(machine);
    return true;
  });
  sigset_t stops{};
  sigaddset(&stops, SIGCHLD);
  const timespec look_again = to_timespec(100 * kMillisecond);
  while (!machines.empty()) {
    const bool is_quiet = sigtimedwait(&stops, nullptr, &look_again) < 0;
    std::erase_if(machines, [&](const auto& each) {
      const auto [thread, machine] = each;
      if (!pause.collect(thread)) return is_quiet && tracee.has_ended(thread);
      calls.release(machine);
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
