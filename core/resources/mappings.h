// The memory of one activation. It stays mapped for as long as that lasts, so a stale pointer into
// it is safe to follow.
#pragma once

#include <cstddef>
#include "core/base/range.h"

namespace weft::mappings {

// Zeroed memory that costs nothing until it is touched. Null when address space has run out.
void* make(size_t size);

// The process locks its memory within a limit. Unlocks all of this, now and as it is made.
void stay_unlocked();

// The lowest of these mappings that overlaps the range. Empty if none does.
Range first_in(Range range);

// Visits the parts of the range that are not this memory.
template <class Visit>
void for_each_gap(Range range, Visit visit) {
  while (range.begin < range.end) {
    const Range own = first_in(range);
    if (own.empty()) return visit(range);
    if (range.begin < own.begin) visit(Range{range.begin, own.begin});
    range.begin = own.end;
  }
}

// For an activation that follows another, in this process or its parent: unmaps what that one made.
void release_all();

// The thread may still hold a pointer to this record, so release_all() is to leave its pages
// mapped. They go once several more have been kept, as no handler outlasts that many activations.
void keep(const void* record, size_t size);

}  // namespace weft::mappings
