// How a fiber came into weft, and what it must do on its way out. The gate's assembly shares these.
#pragma once

#include <algorithm>
#include <array>

#include "core/arch/x86_64/frame.h"
#include "core/arch/x86_64/vector_state.h"
#include "core/base/anchor.h"
#include "core/base/clock.h"
#include "core/base/range.h"
#include "core/model/guest.h"

namespace weft {

// Reasons to take the slow exit from weft, as bits.
enum AttentionBit : uint32_t {
  kSignal = ATTENTION_SIGNAL,  // a signal may be due; this one also ends blocking calls
  kPreempt = 2,
  kGoHome = 4,                      // another fiber has bound this one
  kFullExit = ATTENTION_FULL_EXIT,  // there is more to do or to restore than the quick exit does
  kFaultsInVain = 16,               // interrupted in one page fault again and again
  kReconsider = 32,                 // it may be due for another place
  kGiveWay = 64,                    // to the fiber that it has woken
  kMayUnbind = 128,                 // its kernel state may be the process's again
  kSeenSpinning = 256,  // a signal has found it in a spin loop's patch, or where the last one did
  kCheckRights = 512,   // weft's own threads may now have more rights than any of the program's
  kWithdraw = 1024,     // weft is withdrawing from the process
  kStartAgain = 4096,   // its wait for a futex may now belong in the kernel
  kSingleStep = 8192,   // it came into weft with the processor's trap flag set
  kStopped = 2048,      // and the fiber has stopped for that. It stays set.
};

// Those for which a wait must end, so that the fiber reaches the exit.
inline constexpr uint32_t kEndsWaits = kCheckRights | kWithdraw;

// Anyone sets the bits, and the fiber clears them.
class Attention {
 public:
  [[nodiscard]] bool needs(uint32_t bits) const { return (bits_.load(relaxed) & bits) != 0; }
  void attend_to(uint32_t bits) { bits_.fetch_or(bits); }
  // Clears the bits, and says whether any was set.
  bool take(uint32_t bits) { return needs(bits) && (bits_.fetch_and(~bits) & bits) != 0; }

 protected:
  void clear_attention() { bits_.store(0, relaxed); }

 private:
  template <class>
  friend struct Layout;

  std::atomic<uint32_t> bits_{0};
};

// A fiber's own memory outside its stack. Its pages cost nothing until they are touched.
struct SideArea {
  vectors::Area vectors;
  Guest<4 << 10> guest;
  Guest<16 << 10, 64> scratch;             // for whichever shim is running, so of any type
  std::array<std::byte, kPageSize> guard;  // only the checked build makes it one
  // weft runs here whenever the program has made a system call or got a signal.
  std::array<std::byte, (28 << 10) - sizeof(Frame) - 48> stack;
  Frame frame;
  alignas(16) uintptr_t foreign_block;  // see Entry::set_foreign_block()
  uint32_t repeated_faults;             // kicks in a row that have found it at one page fault
  uint32_t times_passed_over;           // by a withdrawal
  Nanos kept_deadline;                  // of a call that is to start again
  Nanos system_time;                    // see core/observe/cpu_time.h
  int32_t system_time_is_of;            // the id of the fiber that last used this area for it
  uint64_t vector_digest;               // at the last preemption
};
static_assert(sizeof(SideArea) == 64 << 10 && offsetof(SideArea, guard) % kPageSize == 0);

// Apart from the attention bits, this is only for the fiber itself, for its creator, and for a
// signal handler on its M.
class Entry : public Attention {
 public:
  // The vector registers that the program expects to get back from the door by which it came in.
  [[nodiscard]] LiveVectors live_vectors() const { return live_vectors_; }
  void set_live_vectors(LiveVectors live) { live_vectors_ = live; }

  // The program's registers, unless it came through an exported function.
  [[nodiscard]] Frame& frame() const { return *frame_; }
  [[nodiscard]] bool is_on_side_stack() const { return frame_ == side_frame_; }

  [[nodiscard]] SideArea& side() const {
    return *reinterpret_cast<SideArea*>(reinterpret_cast<std::byte*>(side_frame_) -
                                        offsetof(SideArea, frame));
  }

  // The gate cannot know what lies below the program's stack pointer: a coroutine's stack may be a
  // local array, with live data beneath it. The one exception is a thread's outermost frame, the
  // base. The gate stays on the program's stack there, so that the calls with which glibc starts
  // and ends a thread touch no page of the side area.
  //
  // Returns the place of a new fiber's first frame. An empty `base` means the side stack.
  Frame& begin(Range base) {
    base_floor_ = base.begin;
    base_ceiling_ = base.end;
    has_foreign_block_ = false;
    live_vectors_ = LiveVectors::none;
    return *(frame_ = base.empty() ? side_frame_ : Frame::below(base.end - 1));
  }

  // The outermost frame is now known to end at this stack pointer. It may call a leaf function.
  void narrow_base(uintptr_t stack_pointer) {
    base_floor_ = std::max(base_floor_, stack_pointer - kReturnAddressSize);
  }

  // The program's thread pointer leads to a block in which weft cannot keep its word. So weft runs
  // on the anchor's own, and the full exit puts this one back.
  void set_foreign_block(uintptr_t thread_pointer) {
    has_foreign_block_ = true;
    side().foreign_block = thread_pointer;
  }
  void clear_foreign_block() { has_foreign_block_ = false; }
  [[nodiscard]] bool has_foreign_block() const { return has_foreign_block_; }

  // While the fiber runs inside weft.
  [[nodiscard]] uintptr_t program_thread_pointer() const {
    return has_foreign_block_ ? side().foreign_block : thread_pointer();
  }

 protected:
  void attach(SideArea& side) { frame_ = side_frame_ = &side.frame; }

 private:
  template <class>
  friend struct Layout;

  LiveVectors live_vectors_ = LiveVectors::none;
  bool has_foreign_block_ = false;
  uint16_t saved_flags_ = 0;  // the gate's
  uintptr_t base_floor_ = 0;
  uintptr_t base_ceiling_ = 0;
  Frame* side_frame_ = nullptr;
  Frame* frame_ = nullptr;
};

}  // namespace weft
