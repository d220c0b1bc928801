// G: one of the program's threads. A record is never unmapped and its all-zero state is harmless,
// so a waker may hold a pointer to a fiber that has since ended: it causes a spurious wake at most.
#pragma once

#include <array>
#include <atomic>
#include <boost/intrusive/set_hook.hpp>
#include <cstddef>
#include <span>

#include "core/arch/x86_64/frame.h"
#include "core/base/clock.h"
#include "core/base/list.h"
#include "core/model/solo.h"
#include "core/model/wait_reason.h"

namespace weft {

struct Machine;

// The vector registers that the program expects to get back from the door by which it came in.
// weft itself never touches them, so only a switch has to save them.
enum class LiveVectors : uint8_t { none, sse = LIVE_VECTORS_SSE, all = LIVE_VECTORS_ALL };

// Reasons to take the slow exit from weft, as bits.
enum Attention : uint32_t {
  kSignal = ATTENTION_SIGNAL,  // a signal may be due; this one also ends waits and blocking calls
  kPreempt = 2,
  kGoHome = 4,                      // another fiber has bound this one
  kFullExit = ATTENTION_FULL_EXIT,  // the frame holds more than the quick exit restores
  kCancel = 16,                     // ends an exported wait, which glibc cannot interrupt
  kFaultsInVain = 32,               // preempted in one page fault twice in a row
};

// The park protocol. Whoever moves a fiber out of `parked` must make it runnable.
//   fiber:  check the condition; switch away; then its successor turns awake into parked
//   waker:  make the condition true; turn parked into awake, or else awake into notified
// A successor that finds `notified` makes the fiber runnable itself. So a wake is never lost, a
// fiber is never queued before its context is saved, and every wait loops on its condition.
enum class ParkState : uint32_t {
  awake,
  notified,
  parked,
  asleep_at_home,  // a bound fiber, whose M sleeps in the kernel on this word
};

// A fiber's own memory outside its stack. Its pages cost nothing until they are touched.
struct SideArea {
  alignas(64) std::array<std::byte, 12 << 10> vectors;  // an xsave image, AMX included
  alignas(8) std::array<std::byte, 4 << 10> guest;      // for the layer above, as Fiber::guest
  alignas(64) std::array<std::byte, 16 << 10> scratch;  // for whichever shim is running
  // weft runs here after a signal, and wherever the program's stack may be short of room.
  std::array<std::byte, (32 << 10) - sizeof(Frame)> stack;
  Frame frame;
};

using TreeHook =
    boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>>;

// A fiber's entry in some P's timers, guarded by their lock.
struct Timer : TreeHook {
  Nanos due = 0;
  bool armed = false;
};

struct FiberHeader {
  std::atomic<uint32_t> attention{0};  // set by anyone, cleared by the fiber
  LiveVectors live_vectors = LiveVectors::none;
  WaitReason wait_reason = WaitReason::none;
  uint8_t strikes = 0;             // preemptions since it last waited; see is_hog()
  std::atomic<bool> bound{false};  // it runs on `home` alone, with no P
  // The gate stays on the program's stack while rsp is in [floor, ceiling).
  uintptr_t stack_floor = 0;
  uintptr_t stack_ceiling = 0;
  Frame* side_frame = nullptr;
  Frame* frame = nullptr;  // the program's registers, while live_vectors is not `none`
};

// The Link is for whichever run queue or free list holds it. Fields without a note belong to the
// M that runs the fiber.
struct alignas(64) Fiber : FiberHeader, Link<Fiber> {
  void* context = nullptr;  // a Boost fcontext, valid while the fiber is off its M

  solo::Atomic<ParkState> park_state{ParkState::awake};
  std::atomic<int32_t> id{0};  // 0 while the record is free
  uintptr_t thread_pointer = 0;
  std::atomic<Machine*> machine{nullptr};  // where it last ran
  const void* wait_object = nullptr;       // for dumps
  std::atomic<Machine*> home{nullptr};     // a kernel thread that is its own: see home.h
  std::atomic<Nanos> cpu_time{0};          // see cpu_time.h
  uint32_t index = 0;                      // in the fiber table
  uint32_t generation = 0;
  uint32_t pkru = 0;
  uint16_t x87_status = 0;
  uint8_t exact_bursts = 0;                // see cpu_time.h
  std::atomic<bool> on_wall_clock{false};  // its wait must be woken when that clock is set

  alignas(8) std::array<std::byte, 192> guest{};  // for the layer above; opaque to core
  Timer timer;
  uint8_t steps = 0;                 // for the layer above: its progress since it last waited
  std::atomic<uint8_t> bindings{0};  // those that it passes on, counted no further than two

  [[nodiscard]] SideArea& side() const {
    return *reinterpret_cast<SideArea*>(reinterpret_cast<std::byte*>(side_frame) -
                                        offsetof(SideArea, frame));
  }

  // One preemption may only mean that the kernel had descheduled its M.
  [[nodiscard]] bool is_hog() const { return strikes >= 2; }

  [[nodiscard]] bool needs(uint32_t bits) const { return (attention.load(relaxed) & bits) != 0; }
  void attend_to(uint32_t bits) { attention.fetch_or(bits); }
  // Clears the bits, and says whether any was set.
  bool take(uint32_t bits) { return needs(bits) && (attention.fetch_and(~bits) & bits) != 0; }
};

static_assert(offsetof(FiberHeader, attention) == FIBER_ATTENTION &&
              offsetof(FiberHeader, live_vectors) == FIBER_LIVE_VECTORS &&
              offsetof(FiberHeader, stack_floor) == FIBER_STACK_FLOOR &&
              offsetof(FiberHeader, stack_ceiling) == FIBER_STACK_CEILING &&
              offsetof(FiberHeader, side_frame) == FIBER_SIDE_FRAME &&
              offsetof(FiberHeader, frame) == FIBER_FRAME);

}  // namespace weft
