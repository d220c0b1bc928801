// The first door. An exported function is ordinary program code, preemptible anywhere, until it
// enters weft. Inside, it touches the program's memory only as shims/call/user_memory.h allows.
#pragma once

#include "core/model/fiber.h"
#include "interpose/arch/x86_64/gate.h"
#include "interpose/libc/libc.h"
#include "interpose/trap/trap.h"
#include "shims/report/report.h"
#include "shims/signal/signal.h"

namespace weft {

inline bool is_active() { return report::state == report::State::active; }

// The calling fiber. Null while dormant or standing aside, in a vfork child, and if the thread
// block cannot tell: see core/base/anchor.h. Such a caller goes on to glibc.
inline Fiber* calling_fiber() {
  if (!doors::are_open()) return nullptr;
  Anchor* anchor = read_anchor_word();
  return anchor != nullptr && anchor->in_program() ? static_cast<Fiber*>(anchor) : nullptr;
}

// The same, for an export that would answer without the next definition of its function.
inline Fiber* fiber_to_serve() { return locks_are_wrapped ? nullptr : calling_fiber(); }

// No handler can run for a fault inside weft. So if the thread has a stack for one, this touches
// the deepest place that an export can reach: scripts/stack-budgets.toml.
[[gnu::noinline]] inline void overflow_stack_now(Fiber& fiber) {
  constexpr ptrdiff_t kDepth = 3968;
  if (task_of(fiber).signals.alternate_stack.ss_size == 0) return;
  static_cast<void>(*(static_cast<const volatile char*>(__builtin_frame_address(0)) - kDepth));
}

// For what calling_fiber() has given. False, and not inside weft, if a signal handler has forked
// since and this is the child, or weft has withdrawn.
[[nodiscard]] inline bool enter_weft(Fiber& fiber) {
  if (signals::has_alternate_stacks.load(relaxed)) [[unlikely]] {
    overflow_stack_now(fiber);
  }
  fiber.enter_weft();
  if (read_anchor_word() != &fiber) [[unlikely]] {
    return false;
  }
  fiber.set_live_vectors(LiveVectors::none);
  fiber.clear_foreign_block();
  return true;
}

// Signal handlers may run in here, and may never return.
inline void leave_weft(Fiber& fiber) {
  ranks::assert_none_held();
  fiber.enter_program();
  if (fiber.needs(~0U)) [[unlikely]] {
    weft_attend_from_export();
  }
}

// Runs `work` inside weft. False, with nothing done, if there is no calling_fiber().
template <class Work>
[[gnu::always_inline]] inline bool try_inside_weft(Work work) {
  Fiber* fiber = calling_fiber();
  if (fiber == nullptr || !enter_weft(*fiber)) [[unlikely]] {
    return false;
  }
  work();
  leave_weft(*fiber);
  return true;
}

// The same, by a trap if need be. Does nothing only if the caller is no fiber at all.
template <class Work>
void inside_weft(Work work) {
  if (try_inside_weft(work) || !is_active()) return;
  run_by_trap([](void* same) { (*static_cast<Work*>(same))(); }, &work);
}

}  // namespace weft
