// Addresses of code, which the patcher handles as integers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/base/sys.h"

namespace weft::patch {

struct Range {
  uintptr_t begin = 0;
  uintptr_t end = 0;

  size_t size() const { return end - begin; }
  bool empty() const { return begin == end; }
  bool contains(uintptr_t address) const { return begin <= address && address < end; }
  bool contains(Range inner) const { return begin <= inner.begin && inner.end <= end; }
  Range pages() const {
    return {begin & -sys::kPageSize, (end + sys::kPageSize - 1) & -sys::kPageSize};
  }
};

// Reads a value that need not be aligned.
template <class T>
T peek(uintptr_t address) {
  T value;
  __builtin_memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
  return value;
}

}  // namespace weft::patch
