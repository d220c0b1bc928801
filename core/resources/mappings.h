// The memory of one activation. It stays mapped for as long as that lasts, so a stale pointer into
// it is safe to follow.
#pragma once

#include <cstddef>

namespace weft::mappings {

// Zeroed memory that costs nothing until it is touched. Null when address space has run out.
void* make(size_t size);

// For an activation that follows another, in this process or its parent: unmaps what that one made.
void release_all();

// The thread may still hold a pointer to this record, so release_all() is to leave its pages
// mapped.
void keep(const void* record, size_t size);

}  // namespace weft::mappings
