// The functions through which a program, or libseccomp, installs a seccomp filter. An active weft
// sees the system call itself; these let a dormant one see it too.
#include "shims/seccomp/filters.h"
#include "interpose/exports/door.h"
#include "interpose/libc/libc.h"
#include "interpose/load/load.h"
#include "shims/report/report.h"

namespace {

using weft::libc;

// Out of line, so that every other call costs a comparison and a jump.
[[gnu::noinline]] long call_and_watch(long number, long a, long b, long c, long d, long e) {
  weft::ensure_configured();  // it makes calls that the filter may forbid
  const long result = libc.syscall(number, a, b, c, d, e, 0L);
  if (result < 0 || weft::report::state == weft::report::State::active) return result;
  if (const auto judgement = weft::filters::judge(number, {a, b, c})) {
    weft::filters::remember(*judgement);
  }
  return result;
}

long watch_if_filter(long number, long a, long b, long c, long d, long e) {
  if (static_cast<int>(number) == SYS_prctl && static_cast<int>(a) != PR_SET_SECCOMP) {
    return libc.syscall(number, a, b, c, d, e);
  }
  return call_and_watch(static_cast<int>(number), a, b, c, d, e);
}

}  // namespace

// On x86-64, variadic integers arrive where named ones would.
WEFT_EXPORT(int, prctl, (int option, long a, long b, long c, long d)) {
  if (option != PR_SET_SECCOMP) return libc.prctl(option, a, b, c, d);
  return static_cast<int>(call_and_watch(SYS_prctl, option, a, b, c, d));
}

// The last argument is on the stack if there is one. A compiler's tail call would write that word
// back, though it may be a variable of the caller's that another thread is changing.
WEFT_EXPORT([[gnu::naked]] long, syscall, ()) {
  asm("cmp %0, %%edi; je %P2; cmp %1, %%edi; je %P2; jmp *%3"
      :
      : "i"(SYS_seccomp), "i"(SYS_prctl), "X"(watch_if_filter), "m"(libc.syscall));
}
