// The program's threads as a whole.
#pragma once

#include "core/threads/machines.h"
#include "shims/task/task.h"

namespace weft {

// How many fibers have started and not yet exited. The same word says whether main is one of them,
// so that a reader never sees half of main's exit.
class LiveThreads {
 public:
  [[nodiscard]] uint32_t count() const { return word_.load() & ~kMainHasEnded; }
  // As /proc has it, where a main thread that has ended still counts.
  [[nodiscard]] uint32_t count_with_main() const {
    const uint32_t word = word_.load();
    return word % kMainHasEnded + word / kMainHasEnded;
  }

  void begin_with_main() { word_.store(1); }
  void note_start() { word_.fetch_add(1); }
  // True for the last one.
  [[nodiscard]] bool note_exit(const Fiber& fiber) {
    const uint32_t mark = fiber.id() == fibers.pid() ? kMainHasEnded : 0;
    return (word_.fetch_add(mark - 1) & ~kMainHasEnded) == 1;
  }

 private:
  static constexpr uint32_t kMainHasEnded = 1U << 31;
  solo::Atomic<uint32_t> word_{0};
};

alignas(64) inline constinit LiveThreads live_threads;

inline bool is_live(Fiber& fiber) { return task_of(fiber).signals.life.is_open(); }

// A thread wakes its joiner before it lets go of its home, which may then become a spare.
inline void wait_for_homes_of_ending_threads() {
  spin_until([] {
    return !machines.any_alive([](const Machine& machine) {
      Fiber* owner = machine.mailbox.owner();
      return owner != nullptr && !is_live(*owner);
    });
  });
}

// The fiber that a tid names: its own id, or the real tid of its home. Null for any other tid.
inline Fiber* find_thread(int32_t tid) {
  if (Fiber* fiber = fibers.find(tid); fiber != nullptr || tid >= kFirstFiberId) return fiber;
  for (const Machine& machine : machines) {
    if (tid > 0 && machine.tid() == tid) return machine.mailbox.owner();
  }
  return nullptr;
}

// The same, for calls that take 0 to mean the caller.
inline Fiber* find_thread_or_caller(int32_t tid) {
  return tid == 0 ? &this_fiber() : find_thread(tid);
}

}  // namespace weft
