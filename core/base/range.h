// A range of addresses, as integers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/arch/x86_64/cpu.h"

namespace weft {

constexpr uintptr_t round_up_to_page(uintptr_t size) { return (size + kPageSize - 1) & -kPageSize; }

struct Range {
  uintptr_t begin = 0;
  uintptr_t end = 0;

  size_t size() const { return end - begin; }
  bool empty() const { return begin == end; }
  bool contains(uintptr_t address) const { return begin <= address && address < end; }
  bool contains(Range inner) const { return begin <= inner.begin && inner.end <= end; }
  Range pages() const { return {begin & -kPageSize, round_up_to_page(end)}; }
};

// Reads a value that need not be aligned.
template <class T>
T peek(uintptr_t address) {
  T value;
  __builtin_memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
  return value;
}

}  // namespace weft
