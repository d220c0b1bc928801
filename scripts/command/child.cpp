#include "scripts/command/child.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "scripts/command/executable.h"

namespace weft::command {

namespace {

struct HeldSignals {
  HeldSignals() : inherited_sigchld(std::signal(SIGCHLD, SIG_DFL)) {
    sigemptyset(&held);
    for (const int number :
         {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE}) {
      struct sigaction action{};
      sigaction(number, nullptr, &action);
      if (action.sa_handler != SIG_IGN) sigaddset(&held, number);  // as under nohup
    }
    sigprocmask(SIG_BLOCK, &held, &inherited_mask);
  }

  sighandler_t inherited_sigchld;
  sigset_t inherited_mask{};
  sigset_t held{};
};

const HeldSignals& held_signals() {
  static const HeldSignals signals;
  return signals;
}

// Every child that has been reaped, the orphans of a Family included.
std::map<pid_t, Ending> endings;

// A hang-up goes to the session's leader alone, and to the group only once that has ended.
bool is_from_terminal_to_group(const siginfo_t& info) {
  if (info.si_code != SI_KERNEL) return false;
  if (info.si_signo == SIGHUP) return getsid(0) != getpid();
  return info.si_signo == SIGINT || info.si_signo == SIGQUIT;
}

// Returns when a child changes state, or at the deadline.
void await_signal(Clock::time_point deadline) {
  using std::chrono::nanoseconds;
  const long left = nanoseconds(std::max(deadline - Clock::now(), Clock::duration::zero())).count();
  const timespec timeout{left / std::nano::den, left % std::nano::den};
  siginfo_t info{};
  const int number = sigtimedwait(&held_signals().held, &info, &timeout);
  if (number > 0 && number != SIGCHLD) throw Interrupted{number, is_from_terminal_to_group(info)};
  int status = 0;
  rusage usage{};
  for (pid_t pid = 0; (pid = wait4(-1, &status, WNOHANG, &usage)) > 0;) {
    endings[pid] = WIFEXITED(status) ? Ending{.code = WEXITSTATUS(status)}
                                     : Ending{.signal = WTERMSIG(status)};
    endings[pid].peak_bytes = usage.ru_maxrss * 1024.0;
  }
}

void detach(const fs::path& output) {
  setpgid(0, 0);
  const int input = open("/dev/null", O_RDONLY);
  const int file = open(output.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0666);
  if (dup2(input, STDIN_FILENO) < 0 || dup2(file, STDOUT_FILENO) < 0 ||
      dup2(file, STDERR_FILENO) < 0) {
    throw Failure::from_errno("cannot redirect to " + quote(output.native()));
  }
  for (const int fd : {input, file}) {
    if (fd > STDERR_FILENO) close(fd);
  }
}

void pin_to_this_core() {
  const int core = sched_getcpu();
  std::vector<cpu_set_t> mask(core / CPU_SETSIZE + 1);
  const size_t size = mask.size() * sizeof mask[0];
  CPU_SET_S(core, size, mask.data());
  if (sched_setaffinity(0, size, mask.data()) != 0)
    throw Failure::from_errno("cannot pin to a core");
}

// Runs in the forked child, which must not unwind into its parent's destructors.
[[noreturn]] void become(const Launch& launch) try {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (!launch.output.empty()) detach(launch.output);
  if (launch.on_one_core) pin_to_this_core();
  if (launch.task) _exit(launch.task());
  std::signal(SIGCHLD, held_signals().inherited_sigchld);
  sigprocmask(SIG_SETMASK, &held_signals().inherited_mask, nullptr);
  exec(launch.command, launch.environment);
} catch (const Failure& failure) {
  note(failure.what());
  _exit(failure.status);
} catch (const std::exception& error) {
  note(printable(error.what()));
  _exit(kOwnError);
} catch (const Interrupted& interrupted) {
  die_by(interrupted.signal);
}

}  // namespace

std::string Ending::describe() const {
  if (signal == 0) return fmt::format("exited with status {}", code);
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? fmt::format("was killed by SIG{}", name)
                         : fmt::format("was killed by signal {}", signal);
}

Child::Child(const Launch& launch) {
  held_signals();
  pid_ = fork();
  if (pid_ < 0) throw Failure::from_errno("cannot start a process");
  if (pid_ == 0) become(launch);
  endings.erase(pid_);
}

std::optional<Ending> Child::ending() const {
  return endings.contains(pid_) ? std::optional(endings[pid_]) : std::nullopt;
}

std::optional<Ending> Child::wait_until(Clock::time_point deadline) const {
  while (!endings.contains(pid_)) {
    const bool last_look = Clock::now() >= deadline;
    await_signal(deadline);
    if (last_look && !endings.contains(pid_)) return {};
  }
  return endings[pid_];
}

void pause_for(Clock::duration length) {
  for (const auto deadline = Clock::now() + length; Clock::now() < deadline;)
    await_signal(deadline);
}

void pause_for_any_child() { await_signal(Clock::time_point::max()); }

void exec(const Words& command, const Environment& environment) {
  for (const auto& [name, value] : environment) setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> argv(command.size() + 1);
  std::ranges::transform(command, argv.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  execvp(argv[0], argv.data());
  const int error = errno;
  throw cannot_run(quote(command[0]), error);
}

void die_by(int signal) {
  const rlimit no_core{};  // ours would overwrite the child's
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(signal, SIG_DFL);
  sigset_t only{};
  sigaddset(&only, signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal);
  _exit(128 + signal);
}

}  // namespace weft::command
