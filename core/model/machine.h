// M: a kernel thread. glibc does not know of it, and its state lives at GS.
// A fiber may resume on another M, so `this_machine()` must be read again after every switch.
#pragma once

#include <sched.h>

#include <sys/epoll.h>

#include "core/model/fiber.h"
#include "core/model/processor.h"

namespace weft {

// How long an M that is not needed waits before it ends.
inline constexpr Nanos kSpareLifetime = 2 * kSecond;

enum class Role : uint8_t {
  worker,   // runs any fiber, while it holds a P
  home,     // belongs to one fiber
  monitor,  // runs sysmon
};

// What the next context must do for a fiber that has just left the M.
enum class Fate : uint8_t { park, yield, end_turn, preempted, submit, go_home, exit };

struct MachineCounters {
  Counter fibers_started, steals, preemptions, netpoll_waits, traps, contentions;
};

struct MachineHeader {
  Machine* self = nullptr;
  void (*libc_gate)() = nullptr;
  void (*inline_gate)() = nullptr;
  std::atomic<Fiber*> fiber{nullptr};               // null in the M's own context
  std::atomic<bool> in_weft{true};                  // false only while the program's code runs
  Frame* exit_frame = nullptr;                      // the gate's
  std::array<long, 2> scratch{};                    // the gate's
  alignas(32) std::array<uint64_t, 4> sequences{};  // the kernel's struct rseq: see solo.h
};

// Records are never unmapped. The Link is for the sleepers' list or the free list. Fields without
// a note belong to the M itself.
struct alignas(64) Machine : MachineHeader, Link<Machine> {
  Processor* processor = nullptr;
  void* context = nullptr;  // the M's own, while a fiber runs
  Fiber* departed = nullptr;
  Fate fate = Fate::park;
  Role role = Role::worker;
  uint16_t x87_status = 0;    // what the register holds between two fibers
  bool searching = false;     // under the idle lock while the M is a sleeper
  bool has_reported = false;  // a new worker has looked for a summons
  bool has_children = false;  // its exit would send them their parent-death signal
  uint64_t random_state = 0;
  std::atomic<uint64_t> status{0};  // see blocking.h
  std::atomic<long> call_number{0};
  bool call_was_signalled = false;
  MachineCounters counters;

  std::atomic<Nanos> cpu_time_charged{0};  // see cpu_time.h
  std::atomic<bool> switched_since_charge{false};

  std::atomic<uint32_t> doorbell{0};  // a futex: see sleep() and ring()
  std::atomic<int32_t> tid{0};        // the kernel clears it when the thread has gone
  std::atomic<bool> alive{false};     // changes under the roster's lock
  std::atomic<bool> errand_due{false};
  std::atomic<uint32_t> lease{0};  // see blocking.h
  Machine* next_in_roster = nullptr;

  // A home's mailbox.
  std::atomic<Fiber*> arrived{nullptr};
  std::atomic<bool> dismissed{false};
  bool only_pinned = false;  // under the homes' lock: an affinity is all that it has of its own
  std::atomic<uint64_t> unblocked_signals{0};  // for the layer above

  std::array<epoll_event, 256> events;
  std::span<std::byte> stack;
  std::span<std::byte> signal_stack;

  // Sleeps until ring() or the deadline. One ring is remembered. False if the deadline came.
  bool sleep(Nanos deadline = kNever);
  void ring();

  // Sleeps until another thread takes the M off `spares`, under `lock`, and rings. At the deadline,
  // `retires()` decides under that lock: the M leaves the list and returns false, or it sleeps on.
  template <class Retires>
  bool wait_as_spare(List<Machine>& spares, SpinLock& lock, Nanos deadline, Retires retires) {
    for (;;) {
      const bool rung = sleep(deadline);
      const Locked locked(lock);
      if (!linked()) return true;
      if (rung) continue;
      if (retires()) {
        spares.remove(*this);
        return false;
      }
      deadline = kNever;
    }
  }

  uint32_t random_below(uint32_t limit) {
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (random_state >> 32) * limit >> 32;
  }
};

static_assert(offsetof(MachineHeader, self) == MACHINE_SELF &&
              offsetof(MachineHeader, libc_gate) == MACHINE_LIBC_GATE &&
              offsetof(MachineHeader, inline_gate) == MACHINE_INLINE_GATE &&
              offsetof(MachineHeader, fiber) == MACHINE_FIBER &&
              offsetof(MachineHeader, in_weft) == MACHINE_IN_WEFT &&
              offsetof(MachineHeader, exit_frame) == MACHINE_EXIT_FRAME &&
              offsetof(MachineHeader, scratch) == MACHINE_SCRATCH &&
              offsetof(MachineHeader, sequences) + 8 == MACHINE_SEQUENCE);

inline Machine& this_machine() {
  Machine* machine = nullptr;
  asm volatile("mov %%gs:%c1, %0" : "=r"(machine) : "i"(MACHINE_SELF));
  return *machine;
}

// One instruction, so it is right even in code that can be preempted.
inline Fiber* current_fiber() {
  Fiber* fiber = nullptr;
  asm volatile("mov %%gs:%c1, %0" : "=r"(fiber) : "i"(MACHINE_FIBER));
  return fiber;
}

inline Fiber& this_fiber() { return *current_fiber(); }

inline void set_machine_base(const MachineHeader* header) {
  asm volatile("wrgsbase %0" : : "r"(header) : "memory");
}

// Makes every other running thread of the process execute a fence. It lets the frequent side of a
// protocol do without one.
void fence_all_threads();

// From its return on, fence_all_threads() makes no membarrier call, and takes a millisecond.
void forbid_membarrier();

// All the Ms of the process.
namespace roster {

inline constexpr long kCloneFlags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND |
                                    CLONE_THREAD | CLONE_SYSVSEM | CLONE_PARENT_SETTID |
                                    CLONE_CHILD_CLEARTID;

void reset();

// A record for the calling kernel thread, which exists already. Null without memory.
Machine* adopt_caller(Role role);

// Starts a kernel thread that inherits the caller's kernel state. Null if the kernel refuses.
Machine* start(Role role);

// From its return on, start() fails without asking the kernel.
void close();
bool is_closed();

// Ends the calling kernel thread.
[[noreturn]] void retire(Machine& machine);

// Live and dead records alike, linked by next_in_roster.
Machine* first();

// Runs `errand` on every other M, in a signal handler if need be, and waits for that.
void run_everywhere(void (*errand)());
// Where an M that was asked does so.
void run_due_errand(Machine& machine);

void trim();
uint32_t count();
uint32_t peak();

}  // namespace roster
}  // namespace weft
