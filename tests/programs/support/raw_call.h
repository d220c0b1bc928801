// System calls that pass libc by, for code that has little stack or no thread block.
#pragma once

#include "tests/programs/support/program.h"

// The stack's canary lies in the thread block.
#define NEEDS_NO_THREAD_BLOCK __attribute__((no_stack_protector))

// Gives minus the error. It is one instruction for all its callers, so that any can make it hot.
NEEDS_NO_THREAD_BLOCK __attribute__((noinline)) inline long raw_call(long number, long first = 0,
                                                                     long second = 0,
                                                                     long third = 0) {
  asm volatile("syscall"
               : "+a"(number)
               : "D"(first), "S"(second), "d"(third)
               : "rcx", "r11", "memory");
  return number;
}

NEEDS_NO_THREAD_BLOCK inline long raw_nap() {
  static constexpr timespec kMoment{0, 20'000};
  return raw_call(SYS_nanosleep, reinterpret_cast<long>(&kMoment));
}
