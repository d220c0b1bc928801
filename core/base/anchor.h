// How weft's code knows which fiber and which M it is running on.
//
// weft has one word of TLS, which points at an anchor. Each fiber has an anchor, and so has each M
// for when it runs no fiber. Inside weft, the thread pointer always leads to the right one:
//   - A thread that glibc made uses the word in its own thread block.
//   - An M, and a fiber whose block is not glibc's or not its alone, use the word in the anchor.
// Outside weft the program may move the thread pointer, so a door trusts the word only if it leads
// to a fiber that is in the program's code, and no two threads are known to share a block. Other
// calls trap, and the signal stack names the M.
//
// Rejected: the GS register, which WebAssembly sandboxes write with no system call.
#pragma once

#include <atomic>

#include "core/arch/x86_64/sequences.h"
#include "core/base/check.h"

namespace weft {

inline constexpr auto relaxed = std::memory_order_relaxed;
inline constexpr auto acquire = std::memory_order_acquire;
inline constexpr auto release = std::memory_order_release;

// Whoever must know the offsets of private fields, for assembly or a debugger, specialises this.
template <class Purpose>
struct Layout;

// The part of an M that code below core/model/machine.h needs.
struct MachineBase {
  sequences::Area sequences;
  // What weft has written for its own ends, which the kernel counts as the thread's.
  struct {
    uint64_t calls;
    uint64_t bytes;
  } own_writes{};
  std::atomic<uint64_t> pauses_at_locks{0};  // at weft's own; only a hint
  uint32_t solo_roles = 0;                   // checked build: in how many ways it is a solo player
  bool sequences_are_registered = false;
};

enum class Presence : uint32_t {
  in_weft = PRESENCE_IN_WEFT,  // also while the fiber is off any M
  in_program = PRESENCE_IN_PROGRAM,
  no_fiber = 1,
};

class Anchor {
 public:
  constexpr Anchor() = default;
  // For code that is no fiber.
  constexpr explicit Anchor(MachineBase& machine)
      : machine_(&machine), presence_(Presence::no_fiber) {}

  // A thread pointer that leads here, with no thread block behind it.
  uintptr_t own_thread_pointer() {
    word_ = this;
    return reinterpret_cast<uintptr_t>(&word_) - anchor_word_offset();
  }

  [[nodiscard]] bool is_fiber() const { return presence_.load(relaxed) != Presence::no_fiber; }
  [[nodiscard]] bool in_program() const { return presence_.load(acquire) == Presence::in_program; }

  // For the fiber itself, and for a signal handler on its M. The fences keep the compiler from
  // moving weft's work to where a signal may preempt it.
  void enter_weft() {
    presence_.store(Presence::in_weft, relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  void enter_program() {
    presence_.store(Presence::in_program, release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  // Where a fiber runs or last ran. Anyone may read it.
  [[nodiscard]] MachineBase* machine_base() const { return machine_.load(acquire); }
  void move_to(MachineBase& machine) { machine_.store(&machine, relaxed); }

  // Checked build: a bit for the rank of each lock that this code holds.
  uint32_t& held_ranks() { return held_ranks_; }

 private:
  template <class>
  friend struct Layout;

  Anchor* word_ = nullptr;
  std::atomic<MachineBase*> machine_{nullptr};
  std::atomic<Presence> presence_{Presence::in_weft};
  uint32_t held_ranks_ = 0;
};

// What the word holds in a block that glibc has just made, and in a forked child's.
extern constinit Anchor no_fiber_anchor;

}  // namespace weft

// 1 while the doors are open. It goes down by one for each reason to keep them closed.
extern "C" constinit std::atomic<int64_t> weft_doors;

namespace weft {

// Whether the exports and the gate may trust the word. If not, the program's calls go to glibc and
// to their own instructions, which trap on an M and reach the kernel anywhere else.
namespace doors {

inline bool are_open() { return weft_doors.load(relaxed) == 1; }
// At activation, and to undo one close().
inline void open() { ++weft_doors; }
inline void close() { --weft_doors; }
// In a forked child, and as weft withdraws. The next activation opens them again.
inline void close_for_good() { weft_doors = 0; }

}  // namespace doors

inline Anchor& this_anchor() { return *read_anchor_word(); }

inline Anchor** anchor_word_in(uintptr_t thread_block) {
  return reinterpret_cast<Anchor**>(thread_block + anchor_word_offset());
}

inline void assert_inside_weft() {
  WEFT_ASSERT(!this_anchor().in_program(), "weft's own code runs outside weft");
}

}  // namespace weft
