// The system call instruction, and a call as a value.
#pragma once

#include <array>

namespace weft {

struct SystemCall {
  long number = 0;
  std::array<long, 6> args{};
};

// What an interrupted call returns inside weft, as inside Linux. Only the exit turns it into EINTR
// or a restart, once it knows whether a handler runs.
inline constexpr long kRestartIfAsked = -512;      // after a handler, only with SA_RESTART
inline constexpr long kRestartAlways = -513;       // the call had not begun
inline constexpr long kRestartIfNoHandler = -514;  // EINTR after any handler

inline bool is_restart(long result) {
  return result <= kRestartIfAsked && result >= kRestartIfNoHandler;
}

namespace sys {

inline long raw(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0,
                long f = 0) {
  register long r10 asm("r10") = d;
  register long r8 asm("r8") = e;
  register long r9 asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

}  // namespace sys
}  // namespace weft
