// One system call of the program's, as a shim sees it.
//
// A shim returns what the kernel would: a value, minus an errno, or one of the restart codes of
// core/sched/blocking.h. It runs inside weft, so it is never preempted; it may park, and then goes
// on on another M. It uses no libc function, no errno, no TLS and no floating point. A HOT shim may
// be on the program's stack and must stay within 1 KiB of it; SideArea::scratch has room for more.
#pragma once

#include <cerrno>

#include "core/arch/x86_64/frame.h"
#include "core/sched/blocking.h"
#include "shims/call/numbers.h"
#include "shims/call/user_memory.h"

namespace weft {

struct Call : Frame {
  [[nodiscard]] long number() const { return static_cast<int>(rax); }

  template <class T = long>
  [[nodiscard]] T arg(size_t index) const {
    const long value = index == 0   ? rdi
                       : index == 1 ? rsi
                       : index == 2 ? rdx
                       : index == 3 ? r10
                       : index == 4 ? r8
                                    : r9;
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<T>(value);
    } else {
      return static_cast<T>(value);
    }
  }

  // A copy to edit: the program's own registers must come back unchanged.
  [[nodiscard]] SystemCall system_call() const { return {number(), {rdi, rsi, rdx, r10, r8, r9}}; }
};

// For a HOT shim that has done nothing yet: run me again as if I were COLD.
inline constexpr long kRedoCold = -600;

// Lets the kernel answer, however long it takes. This is the shim of every call with no row.
inline long pass(const Call& call, Pace pace = Pace::unknown) {
  return call_blocking(call.system_call(), pace);
}

// Lets the kernel answer a call that never waits.
inline long pass_quick(const SystemCall& call) {
  const auto& [a, b, c, d, e, f] = call.args;
  return sys::raw(call.number, a, b, c, d, e, f);
}

// The shims, declared from the table.
#define HOT(name, shim) long shim(Call& call);
#define COLD HOT
#include "shims/call/calls.def"
#undef HOT
#undef COLD

}  // namespace weft
