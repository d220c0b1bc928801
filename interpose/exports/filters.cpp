// The functions through which a program, or libseccomp, installs a seccomp filter or turns on its
// own dispatch. An active weft sees the system call itself; these let a dormant one see it too.
#include <sys/syscall.h>

#include "interpose/arch/x86_64/glibc.h"
#include "interpose/libc/libc.h"
#include "interpose/load/load.h"
#include "interpose/load/obstacles.h"
#include "shims/report/report.h"
#include "shims/seccomp/filters.h"

namespace {

using weft::libc;

bool is_watched(int option) {
  return option == PR_SET_SECCOMP || option == PR_SET_SYSCALL_USER_DISPATCH;
}

// Out of line, so that every other call costs a comparison and a jump.
template <class Make>
[[gnu::noinline]] long call_and_watch(long number, long a, long b, long c, Make make) {
  weft::ensure_configured();  // it makes calls that the filter may forbid
  const long result = make();
  if (result < 0 || weft::report::state == weft::report::State::active) return result;
  if (number == SYS_prctl && a == PR_SET_SYSCALL_USER_DISPATCH && b != PR_SYS_DISPATCH_OFF) {
    weft::note_own_dispatch();
  } else if (const auto judgement = weft::filters::judge(number, {a, b, c})) {
    weft::filters::remember(*judgement);
  }
  return result;
}

long watch_if_filter(long number, long a, long b, long c, long d, long e) {
  if (static_cast<int>(number) == SYS_prctl && !is_watched(static_cast<int>(a))) {
    return libc.syscall(number, a, b, c, d, e);
  }
  return call_and_watch(static_cast<int>(number), a, b, c,
                        [=] { return libc.syscall(number, a, b, c, d, e, 0L); });
}

}  // namespace

// Variadic integers arrive where named ones would.
WEFT_EXPORT(int, prctl, (int option, long a, long b, long c, long d)) {
  if (!is_watched(option)) return libc.prctl(option, a, b, c, d);
  return static_cast<int>(
      call_and_watch(SYS_prctl, option, a, b, [=] { return libc.prctl(option, a, b, c, d); }));
}

WEFT_EXPORT(WEFT_NO_PROLOGUE long, syscall, ()) {
  WEFT_JUMP_BY_CALL_NUMBER(SYS_seccomp, SYS_prctl, watch_if_filter, libc.syscall);
}
