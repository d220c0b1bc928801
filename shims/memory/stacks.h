// Thread stacks. glibc asks for each with mmap and mprotect, and caches only 40 MiB of them, so
// weft answers those calls from a pool. A stack that the program has changed is never reused.
#pragma once

#include "shims/task/task.h"

namespace weft::stacks {

void reset();

// glibc's mmap of a stack. Returns its address, or minus an errno.
long map(Task& creator, size_t size, int protection);

// True if this is glibc's mprotect of the stack that it has just mapped; then `result` is its
// result.
bool protect(Task& creator, uintptr_t address, size_t size, int protection, long& result);

// A thread starts on the stack at `base`. If weft knows its bounds, the gate may stay on it.
void assign(Task& creator, Fiber& fiber, uintptr_t base, uintptr_t thread_block);

// True if this is glibc's madvise at the end of a thread, and not worth making.
bool can_skip_discard(Fiber& fiber, uintptr_t address);

// True if the range is a stack, and has gone into the pool.
bool keep(uintptr_t address, size_t size);

// The program is changing this range.
void taint(uintptr_t address, size_t size);

// Unmaps the pool. False if it was empty.
bool release_all();
// Unmaps what has been in the pool since the last call. True if some stacks remain.
bool trim();

}  // namespace weft::stacks
