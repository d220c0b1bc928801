// The memory of one activation. It stays mapped for as long as that lasts, so a stale pointer into
// it is safe to follow.
#pragma once

#include <cstddef>

namespace weft::mappings {

// Zeroed memory that costs nothing until it is touched. Null when address space has run out.
void* make(size_t size);

// In a forked child that is about to activate: unmaps what the parent had made.
void release_all();

// In a forked child that may still hold pointers into that memory: leaves it mapped for good.
void keep_all();

}  // namespace weft::mappings
