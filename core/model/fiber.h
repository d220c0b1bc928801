// G: one of the program's threads. A record stays mapped and its all-zero state is harmless, so a
// waker may hold a pointer to a fiber that has since ended: it causes a spurious wake at most.
#pragma once

#include <boost/intrusive/set_hook.hpp>

#include "core/arch/x86_64/context.h"
#include "core/base/list.h"
#include "core/model/entry.h"
#include "core/model/habits.h"
#include "core/model/parking.h"

namespace weft {

struct Machine;

// What a switch keeps of a fiber while it is off any M. For core/sched/switch.cpp.
class SavedContext {
 public:
  // A new fiber has its creator's registers.
  void start(void* context, uintptr_t thread_pointer) {
    context_ = context;
    thread_pointer_ = thread_pointer;
    registers_ = ThreadRegisters::read();
  }

  // Before the jump away. Returns what the registers hold.
  [[gnu::always_inline]] ThreadRegisters save_registers() {
    const ThreadRegisters live = ThreadRegisters::read();
    thread_pointer_ = weft::thread_pointer();
    registers_ = live;
    return live;
  }
  // After it, by the fiber's successor.
  void save_context(void* context) { context_ = context; }

  [[nodiscard]] void* context() const { return context_; }
  [[nodiscard]] const ThreadRegisters& registers() const { return registers_; }
  // The last that was seen to lead to the fiber's anchor.
  [[nodiscard]] uintptr_t thread_pointer() const { return thread_pointer_; }
  void set_thread_pointer(uintptr_t pointer) { thread_pointer_ = pointer; }

 private:
  template <class>
  friend struct Layout;

  void* context_ = nullptr;  // a Boost fcontext
  uintptr_t thread_pointer_ = 0;
  ThreadRegisters registers_;
};

// How many of the fiber's next turns are timed at both ends. See core/observe/cpu_time.h.
class ExactTurns {
 public:
  void renew() { left_ = 16; }  // each costs two system calls
  void forget() { left_ = 0; }
  bool take() { return left_ != 0 && left_-- != 0; }

 private:
  uint8_t left_ = 0;
};

// The fiber's home. core/threads/homes.cpp writes it, and anyone reads.
class Binding {
 public:
  // A kernel thread that is its own, or null.
  [[nodiscard]] Machine* home() const { return home_.load(); }
  Machine* replace_home(Machine* home) { return home_.exchange(home); }

  // It runs on its home alone, with no P.
  [[nodiscard]] bool is_bound() const { return bound_.load(); }
  // False if it was bound already.
  bool bind() { return !bound_.exchange(true); }
  void forget_binding() { bound_.store(false, relaxed); }

 private:
  template <class>
  friend struct Layout;

  std::atomic<Machine*> home_{nullptr};
  std::atomic<bool> bound_{false};
};

// The fiber's place in the fiber table, which alone writes it.
class TableEntry {
 public:
  // 0 while the record is free.
  [[nodiscard]] int32_t id(std::memory_order order = relaxed) const { return id_.load(order); }
  [[nodiscard]] uint32_t index() const { return index_; }

 private:
  friend class FiberTable;
  template <class>
  friend struct Layout;

  std::atomic<int32_t> id_{0};
  uint32_t index_ = 0;
  uint32_t generation_ = 0;
};

using TreeHook =
    boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>,
                                    boost::intrusive::optimize_size<true>>;

// The fiber's place in some P's timers, under their lock.
class Timer : public TreeHook {
  friend class Timers;
  static constexpr Nanos kUnarmed = -1;
  Nanos due_ = kUnarmed;
};

// The Link is for whichever run queue or free list holds it. All that a switch touches lies in the
// first two cache lines. Its size counts towards the memory of each thread.
struct alignas(64) Fiber : Anchor, Entry, Link<Fiber> {
  SavedContext saved;
  [[no_unique_address]] Parking parking;
  Habits habits;
  ExactTurns exact_turns;

  [[no_unique_address]] Binding binding;
  Slice slice;
  RunLength run_length;

  Case for_placement;
  TableEntry record;
  std::atomic<Nanos> cpu_time{0};  // see core/observe/cpu_time.h
  Timer timer;
  Guest<192> guest;

  [[nodiscard]] int32_t id() const { return record.id(); }
  [[nodiscard]] bool is_bound() const { return binding.is_bound(); }
  [[nodiscard]] Machine* home() const { return binding.home(); }

  // For a record that is about to be used, or used again.
  void renew(SideArea& side) {
    attach(side);
    clear_attention();
    habits.forget();
    slice.renew();
    run_length.forget();
    for_placement = {};
    exact_turns.forget();
    binding.forget_binding();
    cpu_time.store(0, relaxed);
  }
};
static_assert(sizeof(Fiber) == 384);

// Null in an M's own context, and in a signal handler.
inline Fiber* current_fiber() {
  Anchor& anchor = this_anchor();
  return anchor.is_fiber() ? static_cast<Fiber*>(&anchor) : nullptr;
}

inline Fiber& this_fiber() {
  WEFT_ASSERT(this_anchor().is_fiber(), "code that needs a fiber runs on none");
  return static_cast<Fiber&>(this_anchor());
}

// For wakers that hold a lock: they pass `woken` to make_runnable() once it is released.
inline void notify(Fiber& fiber, List<Fiber>& woken) {
  if (fiber.parking.notify()) woken.push_back(fiber);
}

}  // namespace weft
