// Waiting for any of several futexes, of which some may be in the table and some in the kernel.
#pragma once

#include <span>

#include "shims/call/call.h"
#include "shims/futex/futex.h"

namespace weft::futex {

inline constexpr size_t kMostFutexes = 128;

// The kernel's struct futex_waitv.
struct VectorEntry {
  static constexpr uint32_t kSize32 = 2;

  uint64_t value;
  uint32_t* word;
  uint32_t flags;
  uint32_t reserved;

  [[nodiscard]] bool is_valid() const {
    return (flags & ~FUTEX_PRIVATE_FLAG) == kSize32 && reserved == 0 && value <= UINT32_MAX;
  }
  [[nodiscard]] Futex futex() const { return {word, (flags & FUTEX_PRIVATE_FLAG) == 0}; }
};

// Copies the program's entries and checks them. Returns 0 or minus an errno.
long read_entries(std::span<VectorEntry> entries, const VectorEntry* source);

// futex_waitv, for one to kMostFutexes entries in the program's memory.
long wait_for_any(const Call& call, std::span<const VectorEntry> entries, Deadline deadline);

}  // namespace weft::futex
