// Kernel threads on cores, in virtual time.
//
// Each thread is a coroutine with a clock of its own. It may run ahead for as long as it touches
// nothing that is shared, and before it does, lets everything earlier happen. Ties go by the order
// of scheduling, so a run is the same every time.
//
// A core runs one thread at a time. Threads that find no core wait in one queue, which stands for a
// kernel whose balancing is perfect.
#pragma once

#include <cstdint>

#include "core/model/machine.h"
#include "scripts/simulate/costs.h"

namespace weft::simulation {

struct Thread {
  enum class State : uint8_t { on_core, wants_core, blocked };

  Nanos clock = 0;
  uint32_t core = 0;  // its present or last
  State state = State::blocked;
  bool must_yield = false;
  bool is_kicked = false;
  bool is_computing = false;
  bool has_timed_out = false;
  uint64_t turn = 0;  // entries of the agenda from an earlier turn are void

  int32_t tid = 0;
  Machine* machine = nullptr;
  void* context = nullptr;
  void (*entry)(void*) = nullptr;
  void* argument = nullptr;
  uintptr_t thread_pointer = 0;  // while it is inside the model

  Nanos on_core_since = 0;
  Nanos earlier_cpu_time = 0;
  Nanos last_run = 0;
  long sleeps = 0;
};

inline constinit Costs costs;
inline constinit Thread* current = nullptr;
// False while the model's own code runs, which pays for no loads and stores.
inline constinit bool is_charging = false;

// For a scope in which the model runs. It uses libc, and so needs the host's thread block.
class InsideModel {
 public:
  InsideModel();
  ~InsideModel();
  InsideModel(const InsideModel&) = delete;
  InsideModel& operator=(const InsideModel&) = delete;
};

namespace threads {

// Runs `entry` as the first thread, on the stack below `top`.
[[noreturn]] void boot(uint32_t cores, void (*entry)(void*), void* top);
Thread& start(void (*entry)(void*), void* argument, void* top, uintptr_t thread_pointer);
// Null if there is none.
Thread* find(int32_t tid);
Nanos cpu_time_of(const Thread& thread);
Nanos cpu_time_of_all();

// Calls `act(subject, mark)` at that time, on no thread.
void at(Nanos time, void (*act)(void*, uint64_t), void* subject, uint64_t mark);
// Of the current thread, or of that call.
Nanos present();

// False if it was not blocked.
bool wake(Thread& thread);
// Makes it notice `must_yield` or `is_kicked` soon, even while it computes.
void interrupt(Thread& thread);

// The rest is for the current thread.

// Nothing happens before this time. For the quick paths, which are not InsideModel.
inline constinit Nanos next_event = kNever;

// Lets everything earlier happen. The thread may also lose its core for a while.
void catch_up();
// False if the deadline came first.
bool block(Nanos deadline = kNever);
void yield();
// Returns what is left after an interrupt.
Nanos compute(Nanos length);

}  // namespace threads
}  // namespace weft::simulation
