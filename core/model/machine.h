// M: a kernel thread. glibc does not know of it.
// A fiber may resume on another M, so `this_machine()` must be read again after every switch.
#pragma once

#include <sys/epoll.h>

#include <span>
#include <utility>

#include "core/model/call_status.h"
#include "core/model/processor.h"
#include "core/model/sleeper.h"

namespace weft {

enum class Role : uint8_t {
  worker,   // runs any fiber, while it holds a P
  home,     // belongs to one fiber
  monitor,  // runs sysmon
};

// Why a fiber leaves its M, and so what the next context must do for it.
enum class Departure : uint8_t { park, yield, give_way, preempted, submit, go_home, exit };

// What the M runs, and what a switch hands from one context to the next. core/sched/switch.cpp
// writes it, on the M.
class Running {
 public:
  // Null in the M's own context. Anyone may read it.
  [[nodiscard]] Fiber* fiber() const { return fiber_.load(); }
  void set_fiber(Fiber* fiber) { fiber_.store(fiber, release); }

  // `registers` is what the fiber leaves in them.
  void depart(Fiber& fiber, Departure why, ThreadRegisters registers) {
    departed_ = &fiber;
    departure_ = why;
    live_registers_ = registers;
  }
  // Null if the M's own context has left, or the fiber has ended.
  [[nodiscard]] Fiber* departed() const { return departed_; }
  void forget_departed() { departed_ = nullptr; }
  [[nodiscard]] Departure departure() const { return departure_; }
  [[nodiscard]] const ThreadRegisters& live_registers() const { return live_registers_; }

  // The M's own, while a fiber runs.
  [[nodiscard]] void* own_context() const { return own_context_; }
  void save_own_context(void* context) { own_context_ = context; }

  // On a new kernel thread, which has its creator's registers.
  void begin() {
    vectors::reset_x87();
    live_registers_ = ThreadRegisters::read();
  }

 private:
  template <class>
  friend struct Layout;

  std::atomic<Fiber*> fiber_{nullptr};
  Fiber* departed_ = nullptr;
  void* own_context_ = nullptr;
  ThreadRegisters live_registers_;
  Departure departure_ = Departure::park;
};

// The kernel thread behind the record. core/threads/machines.cpp writes it, and anyone reads.
class KernelThread {
 public:
  [[nodiscard]] Role role() const { return role_.load(relaxed); }
  // 0 once the kernel has seen the thread go.
  [[nodiscard]] int32_t tid() const { return tid_.load(); }
  // From its start until it is about to end.
  [[nodiscard]] bool is_alive() const { return alive_.load(); }

  // The kinds of kernel state that it has of its own, as bits to which the layer above gives a
  // meaning. A worker that has any never ends.
  [[nodiscard]] uint32_t kernel_state() const { return kernel_state_.load(); }
  void add_kernel_state(uint32_t kinds) { kernel_state_.fetch_or(kinds); }
  void remove_kernel_state(uint32_t kinds) { kernel_state_.fetch_and(~kinds); }

 private:
  friend class MachineList;
  template <class>
  friend struct Layout;

  std::atomic<Role> role_{Role::worker};
  std::atomic<bool> alive_{false};
  std::atomic<bool> broadcast_due_{false};
  std::atomic<int32_t> tid_{0};
  std::atomic<uint32_t> kernel_state_{0};
  int32_t last_tid_ = 0;  // once it has ended, until the kernel is known to have let go of it
  Machine* next_ = nullptr;
};

// What a sleeping worker is recruited for.
struct Assignment {
  Processor* processor = nullptr;
  Fiber* fiber = nullptr;
  std::array<Machine*, 2> helpers{};  // recruits that it must wake
};

// A worker's part in core/sched/idle.cpp. Its own, but under the idle lock while it sleeps.
class IdleState {
 public:
  [[nodiscard]] bool is_searching() const { return searching_; }
  void set_searching(bool searching) { searching_ = searching; }
  void assign(const Assignment& assignment) { assignment_ = assignment; }
  void add_helper(size_t which, Machine& helper) { assignment_.helpers[which] = &helper; }
  Assignment take_assignment() { return std::exchange(assignment_, {}); }
  // True the first time that a new worker looks for work.
  bool take_first_look() { return !std::exchange(has_looked_, true); }

 private:
  bool searching_ = false;
  bool has_looked_ = false;
  Assignment assignment_;
};

// What a home is told. Whoever tells it also wakes it: see core/threads/homes.cpp.
class HomeMailbox {
 public:
  void deliver(Fiber& fiber) { arrived_.store(&fiber, release); }
  Fiber* take_arrival() { return arrived_.exchange(nullptr); }
  // Another process may have changed it, or signalled it.
  void ask_to_look() { is_asked_to_look_.store(true); }
  bool take_request_to_look() { return is_asked_to_look_.exchange(false); }

  // Whose home it is, or null. For anyone.
  [[nodiscard]] Fiber* owner() const { return owner_.load(); }
  void set_owner(Fiber* fiber) { owner_.store(fiber); }

  void set_dismissed(bool dismissed) { dismissed_.store(dismissed); }
  [[nodiscard]] bool is_dismissed() const { return dismissed_.load(); }

 private:
  template <class>
  friend struct Layout;

  std::atomic<Fiber*> arrived_{nullptr};
  std::atomic<Fiber*> owner_{nullptr};
  std::atomic<bool> dismissed_{false};
  std::atomic<bool> is_asked_to_look_{false};
};

// How much of the kernel thread's CPU time fibers have been charged. See core/observe/cpu_time.h.
class CpuAccount {
 public:
  // Claims the part of `used` that nobody has been charged for.
  Nanos claim(Nanos used) {
    Nanos charged = charged_.load(relaxed);
    while (used > charged && !charged_.compare_exchange_weak(charged, used)) {
    }
    return std::max<Nanos>(used - charged, 0);
  }

  // The kernel samples system time at its own ticks, which are longer than most charges. So what it
  // has found is paid off over the next few. Returns the share of a charge of `time`.
  Nanos claim_system_time(Nanos sampled, Nanos time) {
    constexpr Nanos kLongestTick = 10 * kMillisecond;
    Nanos charged = system_charged_.load(relaxed);
    const Nanos from = std::max(charged, sampled - time - kLongestTick);
    const Nanos share = std::clamp<Nanos>(sampled - from, 0, time);
    return system_charged_.compare_exchange_strong(charged, from + share) ? share : 0;
  }

  // After a switch, some of the unclaimed time is another fiber's.
  void note_switch() { has_switched_.store(true, relaxed); }
  bool take_switch() { return has_switched_.exchange(false); }

  void renew() { charged_ = system_charged_ = 0; }

 private:
  std::atomic<Nanos> charged_{0};
  std::atomic<Nanos> system_charged_{0};
  std::atomic<bool> has_switched_{false};
};

// Sleepers in the kernel that the M will wake once it has released a lock. For the M itself.
class OwedWakes {
 public:
  void add(uint32_t* word) {
    if (count_ == words_.size()) pay();
    words_[count_++] = word;
  }
  void pay() {
    for (uint32_t* word : std::span(words_.data(), std::exchange(count_, 0))) {
      wake_word_sleepers(word, 1);
    }
  }

 private:
  size_t count_ = 0;
  std::array<uint32_t*, 127> words_;
};

// For the M itself.
class Random {
 public:
  void seed(uint64_t seed) { state_ = seed; }
  uint32_t below(uint32_t limit) {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return (state_ >> 32) * limit >> 32;
  }

 private:
  uint64_t state_ = 0;
};

// Ps that were lingering when the M last looked: see core/sched/lingerers.cpp. Only a hint.
struct Candidates {
  uint32_t group = 0;
  uint32_t untried = 0;
};

struct MachineCounters {
  Counter fibers_started, steals, preemptions, netpoll_waits, traps, contentions;
};

// Records stay mapped. The Link is for a list of sleepers, of spare homes or of ended threads.
struct alignas(64) Machine : MachineBase, Link<Machine> {
  // Each stack has a guard page below it. The record follows them.
  struct Stacks {
    std::array<std::byte, kPageSize> first_guard;
    std::array<std::byte, 128 << 10> for_signals;  // several nested frames with AMX state
    std::array<std::byte, kPageSize> second_guard;
    std::array<std::byte, 64 << 10> own;
  };

  // These two are for the M itself, as is processor(). Null if it holds no P.
  [[nodiscard]] Processor* processor() const { return processor_; }
  void hold(Processor& processor) {
    processor_ = &processor;
    if (kChecked) ++solo_roles;
  }
  Processor* let_go_of_processor() {
    if (kChecked && processor_ != nullptr) --solo_roles;
    return std::exchange(processor_, nullptr);
  }

  // How often it has found a lock taken. A long spin on one of weft's own counts several times.
  [[nodiscard]] uint64_t contentions() const {
    return counters.contentions.get() +
           pauses_at_locks.load(relaxed) / tuning::kPausesPerContention;
  }

  [[nodiscard]] Role role() const { return thread.role(); }
  [[nodiscard]] int32_t tid() const { return thread.tid(); }
  // A worker whose fiber runs on with no P, for speed.
  [[nodiscard]] bool is_placed() const { return stay.cause.load(relaxed) != Cause::none; }
  // Its fiber needs no P, and waits in the kernel.
  [[nodiscard]] bool runs_one_fiber() const { return is_placed() || role() == Role::home; }
  [[nodiscard]] Fiber* fiber() const { return running.fiber(); }
  // For anyone; out of date at once, unless the M is known to stand still.
  [[nodiscard]] bool is_in_program() const {
    const Fiber* current = fiber();
    return current != nullptr && current->in_program();
  }

  Stacks& stacks() { return reinterpret_cast<Stacks*>(this)[-1]; }
  static Machine& with_signal_stack_at(void* start) {
    auto* stacks = static_cast<std::byte*>(start) - offsetof(Stacks, for_signals);
    return *reinterpret_cast<Machine*>(stacks + sizeof(Stacks));
  }

 private:
  Processor* processor_ = nullptr;

 public:
  Running running;
  CpuAccount cpu_account;
  CallStatus call;
  Revocation revocation;
  Stay stay;
  Random random;
  MachineCounters counters;
  Anchor anchor{*this};

  alignas(64) KernelThread thread;
  Sleeper sleeper;
  HomeMailbox mailbox;
  bool expects_tracer = false;                // of a home, for itself: see call_on_own_thread()
  std::atomic<uint32_t> calls_broken_off{0};  // by weft's signal handler; only its changes matter
  Guest<16> guest;

  IdleState idle;
  Candidates candidates;
  OwedWakes owed_wakes;
  uint32_t polls = 0;                          // picks the netpoller's next set
  std::array<epoll_event, 256> polled_events;  // the netpoller's
};

// Where the fiber runs or last ran; null before its first turn.
inline Machine* machine_of(const Anchor& anchor) {
  return static_cast<Machine*>(anchor.machine_base());
}

// Null unless the fiber is on an M.
inline Machine* machine_running(const Fiber& fiber) {
  Machine* machine = machine_of(fiber);
  return machine != nullptr && machine->fiber() == &fiber ? machine : nullptr;
}

inline Machine& this_machine() {
  assert_inside_weft();
  return *machine_of(this_anchor());
}

// The caller has found a lock taken, which counts against the last steal. Safe outside weft: a
// count on the wrong M does no harm.
inline void note_contention() {
  if (const Fiber* fiber = current_fiber()) ++machine_of(*fiber)->counters.contentions;
}

inline void assert_holds(const Processor& processor) {
  WEFT_ASSERT(this_machine().processor() == &processor, "an M uses a P that it does not hold");
}

}  // namespace weft
