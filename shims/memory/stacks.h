// Thread stacks. glibc asks for each with mmap, and guards it with mprotect or, from 2.42 on, with
// markers. It caches only 40 MiB of them, so weft answers those calls from a pool. A stack that the
// program has changed is never reused.
#pragma once

#include "shims/task/task.h"

namespace weft::stacks {

// At activation.
void prepare();

// glibc's mmap of a stack. Returns its address, or minus an errno.
long map(size_t size, int protection);

// True if this is glibc's mprotect of the stack that it has just mapped; then `result` is its
// result.
bool protect(uintptr_t address, size_t size, int protection, long& result);

// The same for its madvise that installs guard markers.
bool install_markers(uintptr_t address, size_t size, long& result);

// A new fiber starts on this stack. Returns its base for Entry::begin(), which is empty unless weft
// knows that there is room below.
Range assign(Fiber& fiber, Range memory, uintptr_t thread_block);

// True if this is the madvise with which glibc frees an ending thread's stack pages, and the thread
// has had no time to touch many. The call would take ten times as long as all else in its life.
bool can_skip_discard(uintptr_t address);

// True if the range is a stack, and has gone into the pool.
bool keep(uintptr_t address, size_t size);

// The program is changing this range.
void taint(uintptr_t address, size_t size);

// The program is protecting this range, which must undo a guard there as it would one of glibc's.
void before_protecting(uintptr_t address, size_t size);

// As weft withdraws: unmaps the pool, and leaves the other stacks as glibc would have made them.
void give_back();

// In a forked child: unmaps the pool, unless another thread was changing it.
void release_in_child();

// Unmaps the pool. False if it was empty.
bool release_all();
// Unmaps what has been in the pool since the last call. True if some stacks remain.
bool trim();

}  // namespace weft::stacks
