// Short forms of the signal calls.
#pragma once

#include "tests/programs/support/program.h"

using Signals = std::initializer_list<int>;

inline sigset_t set_of(Signals numbers) {
  sigset_t set{};
  for (const int number : numbers) sigaddset(&set, number);
  return set;
}

inline sigset_t change_mask(int how, Signals numbers) {
  const sigset_t set = set_of(numbers);
  CHECK_EQUAL(pthread_sigmask(how, &set, nullptr), 0);
  return set;
}
inline sigset_t block(Signals numbers) { return change_mask(SIG_BLOCK, numbers); }
inline sigset_t unblock(Signals numbers) { return change_mask(SIG_UNBLOCK, numbers); }

inline bool is_blocked(int number) {
  sigset_t set;
  CHECK_EQUAL(pthread_sigmask(SIG_BLOCK, nullptr, &set), 0);
  return sigismember(&set, number);
}

inline bool is_pending(int number) {
  sigset_t set;
  CHECK_EQUAL(sigpending(&set), 0);
  return sigismember(&set, number);
}

using Handler = void(int, siginfo_t*, void*);

inline void handle(int number, Handler* handler, int flags = 0, Signals masked = {}) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_mask = set_of(masked);
  action.sa_flags = flags | SA_SIGINFO;
  CHECK_EQUAL(sigaction(number, &action, nullptr), 0);
}

inline sighandler_t disposition_of(int number) {
  struct sigaction action{};
  CHECK_EQUAL(sigaction(number, nullptr, &action), 0);
  return action.sa_handler;
}

inline greg_t* registers_in(void* context) {
  return static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
}

// A handler that only takes notes.
inline std::atomic<int> handled;
inline std::atomic<pid_t> handled_by;
inline siginfo_t last_signal;

inline void note(int, siginfo_t* info, void*) {
  last_signal = *info;
  handled_by = gettid();
  ++handled;
}

// Runs `body` on a new thread and sends it a signal again and again, until it has finished.
template <class Body>
void run_under_signals(int number, const Body& body) {
  const pthread_t thread = start(body);
  while (pthread_tryjoin_np(thread, nullptr) == EBUSY) {
    usleep(2000);
    pthread_kill(thread, number);
  }
}

// Sends `note` this many signals, one at a time.
inline void signal_times(pthread_t thread, int number, int times) {
  for (const int goal = handled + times; handled < goal;) {
    usleep(2000);
    const int before = handled;
    CHECK_EQUAL(pthread_kill(thread, number), 0);
    WAIT_UNTIL(handled > before);
  }
}
