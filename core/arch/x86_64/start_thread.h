// Starting a kernel thread or a process on a stack of weft's choosing.
#pragma once

#include <linux/sched.h>
#include <sys/syscall.h>

#include <cstddef>
#include <cstdint>

#include "core/arch/x86_64/syscall.h"

extern "C" long weft_clone(long number, long a, long b, long c, long d, long e, uintptr_t stack);

namespace weft {

// The stack pointer with which a child runs entry(argument), which must not return.
template <class T>
uintptr_t prepare_stack(void* top, void (*entry)(T*), T* argument) {
  struct Start {
    void (*entry)(T*);
    T* argument;
  };
  auto* start = reinterpret_cast<Start*>(reinterpret_cast<uintptr_t>(top) & -16UL) - 1;
  *start = {entry, argument};
  return reinterpret_cast<uintptr_t>(start);
}

// These take such a stack pointer, and not the stack of `args`.

inline long start_by_clone(const clone_args& args, uintptr_t stack) {
  return weft_clone(SYS_clone, args.flags | args.exit_signal, stack, args.parent_tid,
                    args.child_tid, args.tls, stack);
}

// For fork and vfork.
inline long start_by_fork(long number, uintptr_t stack) {
  return weft_clone(number, 0, 0, 0, 0, 0, stack);
}

inline long start_by_clone3(clone_args args, uintptr_t stack) {
  args.stack_size = 16;
  args.stack = stack - args.stack_size;
  return weft_clone(SYS_clone3, reinterpret_cast<long>(&args), sizeof args, 0, 0, 0, stack);
}

// The arguments of clone, whose order differs between architectures. `stack` is the stack's top.
inline clone_args arguments_of_clone(const SystemCall& call) {
  const auto flags = static_cast<uint32_t>(call.args[0]);
  clone_args args{};
  args.flags = flags & ~CSIGNAL;
  args.exit_signal = flags & CSIGNAL;
  args.stack = call.args[1];
  args.parent_tid = call.args[2];
  args.child_tid = call.args[3];
  args.tls = call.args[4];
  return args;
}

}  // namespace weft
