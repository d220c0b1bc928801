// The first door. An exported function is ordinary program code, preemptible anywhere, until it
// enters weft.
#pragma once

#include "core/base/sys.h"
#include "core/model/machine.h"

extern "C" void weft_attend_from_export();

namespace weft {

// True in a process that has activated, and in what it forks until that resets it.
inline constinit bool gs_is_valid = false;

// The calling fiber. Null while dormant or standing aside, and in a vfork child.
inline Fiber* calling_fiber() { return gs_is_valid ? current_fiber() : nullptr; }

inline void enter_weft(Fiber& fiber) {
  asm volatile("movb $1, %%gs:%c0" : : "i"(MACHINE_IN_WEFT) : "memory");
  fiber.live_vectors = LiveVectors::none;
}

// Null, and not inside weft, if a signal handler has forked since the caller last had a fiber.
inline Fiber* enter_weft_unless_forked() {
  if (!gs_is_valid) return nullptr;
  asm volatile("movb $1, %%gs:%c0" : : "i"(MACHINE_IN_WEFT) : "memory");
  Fiber* fiber = current_fiber();
  if (fiber != nullptr) fiber->live_vectors = LiveVectors::none;
  return fiber;
}

// Signal handlers may run in here, and may never return.
inline void leave_weft(Fiber& fiber) {
  asm volatile("movb $0, %%gs:%c0" : : "i"(MACHINE_IN_WEFT) : "memory");
  if (fiber.needs(~0U)) [[unlikely]] {
    weft_attend_from_export();
  }
}

// Fills `libc`, once. The library's constructor calls it, but another
// library's constructor may call an export earlier.
void ensure_loaded();

// Activates weft, or stands aside, if this is the first thread.
void thread_is_coming();

// False while the process is dormant and too short of address space to activate. The thread will
// most likely fail too, and a later one may find room.
bool can_decide_now();

}  // namespace weft
