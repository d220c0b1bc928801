// One system call of the program's, as a shim sees it.
//
// A shim returns what the kernel would: a value, minus an errno, or a restart code. It runs inside
// weft, so it is never preempted; it may park, and then goes on on another M. It uses no libc
// function, no errno and no floating point. It runs on the fiber's side stack, and
// SideArea::scratch has room for large buffers.
#pragma once

#include <cerrno>

#include "core/sched/blocking.h"
#include "shims/call/numbers.h"
#include "shims/call/user_memory.h"

namespace weft {

struct Call : Frame {
  template <class T = long>
  [[nodiscard]] T arg(size_t index) const {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<T>(argument(index));
    } else {
      return static_cast<T>(argument(index));
    }
  }
};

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
#define CALL(name, shim) long shim(Call& call);
#include "shims/call/calls.def"
#undef CALL

}  // namespace weft
