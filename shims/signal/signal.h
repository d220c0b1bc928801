// Signals, as the other shims see them.
//
// Workers block nearly every signal, so one sent to the process stays in the kernel's queue, with
// its order, its timer overruns, and its visibility to signalfd and exec. The router offers it to a
// fiber that accepts it, which takes it from the kernel on its way out of weft. Signals between
// fibers never reach the kernel. The few that weft must catch are queued here.
//
//   calls          the system calls           pending        where signals lie
//   router         who gets which             kernel_queue   a kernel thread's own queue
//   delivery       the way out of weft        signalfd       the program's signalfds
//   actions        dispositions               new_program    fork and exec
//   handler_frame  the handler's stack        samples        a profiler's signals
#pragma once

#include "core/sched/blocking.h"
#include "shims/task/task.h"

namespace weft::signals {

// A system call raises these at its caller.
inline constexpr SignalSet kRaisedByCalls = bit_of(SIGPIPE) | bit_of(SIGXFSZ);

// Never blocked or ignored on an M that runs fibers. The first two are weft's own.
inline constexpr SignalSet kCaught = bit_of(SIGURG) | bit_of(SIGSYS) | kFaults | kRaisedByCalls;

inline SignalState& state_of(Fiber& fiber) { return task_of(fiber).signals; }

// True if the exit has a signal to act on, so that a wait must end. Otherwise clears kSignal.
bool due(Fiber& fiber);

// For ppoll and its kin: replaces the mask with the program's `set` of `size` bytes until the call
// leaves weft, and until after the handler if it returns a restart code. Does nothing for a null
// set. Returns 0 or minus an errno.
long mask_during_call(const SignalSet* set, size_t size);

// The kernel is going to aim `signal` at this fiber's thread, as for SIGEV_THREAD_ID. Binds the
// fiber and returns the real tid to name instead, or minus an errno.
long expect_from_kernel(Fiber& fiber, int signal);

// A file now has an owner, so any call may raise a signal for the process, which the kernel would
// handle before that call returns. From here on each call ends with route().
void expect_from_any_call();

// By the program's own actions.
struct Dispositions {
  SignalSet ignored = 0;
  SignalSet handled = 0;
};
Dispositions dispositions();
alignas(64) inline constinit std::atomic<bool> any_call_may_raise{false};

// Some thread has had an alternate stack.
alignas(64) inline constinit std::atomic<bool> has_alternate_stacks{false};

// Makes a call on a terminal. Job control looks at the kernel thread's mask for SIGTTIN and
// SIGTTOU.
long call_on_terminal(const SystemCall& call, Pace pace);

// For sigtimedwait, in which the fiber waits for `set`, and for no signal afterwards.
void set_awaited(Fiber& fiber, SignalSet set);

// Takes one signal of the set: the fiber's own first, then those of the process that it was
// offered, or any with `unasked`.
bool take(Fiber& fiber, SignalSet wanted, SignalInfo& info, bool unasked = false);

// Finds takers for the process's pending signals.
void route();

// The fiber is exiting.
void end_thread(Fiber& fiber);

}  // namespace weft::signals
