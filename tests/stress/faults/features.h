// The kernel features that weft uses and that a sandbox may refuse.
#pragma once

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cerrno>

inline constexpr unsigned kNoCall = ~0U;

struct Feature {
  const char* name;
  unsigned calls[2];
  int error;                  // as from a kernel without it, or from a policy against it
  bool libc_may_die = false;  // glibc uses it too, and may not survive losing it after start-up
  // The calls are refused when this argument, masked, has the value: by default, always.
  unsigned argument = 0;
  unsigned mask = 0;
  unsigned value = 0;
};

inline constexpr unsigned kMadviseGuardInstall = 102;  // Linux 6.13

inline constexpr Feature kFeatures[] = {
    {"user_dispatch", {SYS_prctl, kNoCall}, EINVAL, false, 0, ~0U, PR_SET_SYSCALL_USER_DISPATCH},
    {"membarrier", {SYS_membarrier, kNoCall}, ENOSYS},
    {"epoll", {SYS_epoll_create1, SYS_epoll_create}, EPERM},
    {"eventfd", {SYS_eventfd2, SYS_eventfd}, EPERM},
    {"timerfd", {SYS_timerfd_create, kNoCall}, EPERM},
    {"signalfd", {SYS_signalfd4, SYS_signalfd}, EPERM},
    {"preadv2", {SYS_preadv2, SYS_pwritev2}, EPERM},
    {"guard_install", {SYS_madvise, kNoCall}, EINVAL, true, 2, ~0U, kMadviseGuardInstall},
    {"rseq", {SYS_rseq, kNoCall}, ENOSYS, true},
    {"clone3", {SYS_clone3, kNoCall}, ENOSYS, true},
    {"close_range", {SYS_close_range, kNoCall}, ENOSYS},
    {"executable_mprotect",
     {SYS_mprotect, SYS_pkey_mprotect},
     EPERM,
     false,
     2,
     PROT_EXEC,
     PROT_EXEC},
};
