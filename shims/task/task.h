// What Linux keeps for each thread, kept here for each fiber.
#pragma once

#include <linux/futex.h>

#include <array>
#include <csignal>

#include "core/model/fiber_table.h"
#include "core/model/machine.h"
#include "shims/task/signal_queue.h"

namespace weft {

struct PooledStack;

enum class SignalfdRead : uint8_t { none, waiting, outdated };  // see signal_fd.h

// In groups, by the module that looks after them. Fields without a note belong to the fiber.
struct Task {
  // Signals
  std::atomic<SignalSet> mask{0};      // others read it, to route signals
  std::atomic<SignalSet> awaited{0};   // by sigtimedwait; others read it
  std::atomic<SignalSet> offered{0};   // the process's pending signals that it is asked to take
  SignalQueue pending;                 // under the signal lock
  SignalSet saved_mask = 0;            // the mask that a call such as ppoll has replaced
  std::atomic<SignalSet> directed{0};  // signals that the kernel may send to its home
  SignalSet spilled = 0;  // pending signals that it has moved to its home, for a signalfd
  stack_t signal_stack{nullptr, SS_DISABLE, 0};
  uint32_t handlers_run = 0;           // counts the signal handlers that it has entered
  bool last_handler_restarts = false;  // the latest one has SA_RESTART
  bool has_saved_mask = false;
  solo::Atomic<bool> takes_signals{false};  // from its start until it calls exit; others read it
  bool has_fault = false;                   // see SignalArea::fault
  bool has_taken_signal = false;            // see SignalArea::taken
  std::atomic<bool> has_inbox_mail{false};  // see SignalArea::inbox
  std::atomic<SignalfdRead> signalfd_read{SignalfdRead::none};

  // The call under way
  bool runs_cold = false;  // the shim now running may assume what a COLD one does
  bool trapped = false;    // the call to be redone came through the third door
  long restart = 0;        // the restart code of the call that is leaving weft

  // Its life as a thread
  uint32_t* clear_tid = nullptr;
  PooledStack* stack = nullptr;        // its own, if that came from the pool
  PooledStack* child_stack = nullptr;  // that of the thread that it is creating
  bool creating_thread = false;
  std::atomic<bool> cancel_requested{false};  // pthread_cancel has named it

  // Files
  bool has_own_files = false;  // it has unshared the descriptor table
  uint8_t writes = 0;          // since it last let its readers run

  // Futexes
  bool kernel_has_robust_list = false;           // see robust_list.h
  solo::Atomic<bool> has_released_locks{false};  // see futex_pi.cpp
  robust_list_head* robust_list = nullptr;

  // Identity, and the state of its kernel thread
  std::array<char, 16> name{};  // anyone's; NUL-terminated
  uint32_t timer_slack = 0;     // 0: the process's default
  bool bound_by_no_new_privs = false;
  uint8_t moot_bindings = 0;   // of Fiber::bindings: every M has the same state by now
  bool may_not_spawn = false;  // its seccomp filter rules out a new kernel thread
};
static_assert(sizeof(Task) <= sizeof(Fiber::guest));

inline Task& task_of(Fiber& fiber) { return *reinterpret_cast<Task*>(fiber.guest.data()); }
inline Task& this_task() { return task_of(this_fiber()); }

// The fiber that a tid names: its own id, or the real tid of its home. Null for any other tid.
Fiber* find_thread(int32_t tid);

// How many fibers have started and not yet exited.
uint32_t live_threads();

}  // namespace weft
