// The first door. An exported function is ordinary program code, preemptible anywhere, until it
// enters weft. Inside, it touches the program's memory only as shims/call/user_memory.h allows.
#pragma once

#include "core/model/fiber.h"
#include "interpose/arch/x86_64/gate.h"

namespace weft {

// The calling fiber. Null while dormant or standing aside, in a vfork child, and for a thread whose
// block is foreign: see core/base/anchor.h. Such a caller goes on to glibc.
inline Fiber* calling_fiber() {
  Anchor* anchor = read_anchor_word();
  return anchor != nullptr && anchor->in_program() ? static_cast<Fiber*>(anchor) : nullptr;
}

// For what calling_fiber() has given. False, and not inside weft, if a signal handler has forked
// since and this is the child.
[[nodiscard]] inline bool enter_weft(Fiber& fiber) {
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

// Runs `work` inside weft. False, with nothing done, if the caller is no fiber.
template <class Work>
[[gnu::always_inline]] inline bool inside_weft(Work work) {
  Fiber* fiber = calling_fiber();
  if (fiber == nullptr || !enter_weft(*fiber)) [[unlikely]] {
    return false;
  }
  work();
  leave_weft(*fiber);
  return true;
}

}  // namespace weft
