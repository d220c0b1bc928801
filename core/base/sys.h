// System calls that go straight to the kernel: no libc, no errno, no interception.
// Results follow the kernel's convention: a value, or minus an errno.
#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/arch/x86_64/cpu.h"
#include "core/arch/x86_64/syscall.h"

namespace weft::sys {

inline constexpr int kGuardInstall = 102;  // MADV_GUARD_INSTALL, Linux 6.13
inline constexpr int kGuardRemove = 103;

template <class T>
long word(T value) {
  if constexpr (std::is_null_pointer_v<T>) {
    return 0;
  } else if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<long>(value);
  } else {
    return static_cast<long>(value);
  }
}

template <class... Args>
long call(long number, Args... args) {
  return raw(number, word(args)...);
}

inline bool failed(long result) { return result < 0 && result >= -4095; }

// Zeroed memory that costs nothing until it is touched. Null when address space has run out.
inline void* map(size_t size) {
  const long address = call(SYS_mmap, nullptr, size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  return failed(address) ? nullptr : reinterpret_cast<void*>(address);
}

inline void unmap(void* address, size_t size) { call(SYS_munmap, address, size); }

// With markers in the page tables if the kernel has them, as it limits the number of mappings.
inline long make_guard(uintptr_t address, size_t size) {
  return call(SYS_madvise, address, size, kGuardInstall) == 0
             ? 0
             : call(SYS_mprotect, address, size, PROT_NONE);
}

// Gives the pages back; they read as zeros afterwards.
inline void discard(void* address, size_t size) { call(SYS_madvise, address, size, MADV_DONTNEED); }

inline void set_signal_mask(int how, uint64_t set) {
  call(SYS_rt_sigprocmask, how, &set, nullptr, sizeof set);
}

// Blocks every signal on this kernel thread for a scope.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    const uint64_t all = ~0UL;
    call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before_, sizeof all);
  }
  ~SignalsBlocked() { set_signal_mask(SIG_SETMASK, before_); }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  uint64_t before_ = 0;
};

}  // namespace weft::sys
