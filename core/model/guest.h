// Room in one of core's records for the layer above, whose types core does not know.
#pragma once

#include <array>
#include <cstddef>
#include <new>

namespace weft {

template <size_t Size, size_t Alignment = 8>
class Guest {
 public:
  // The room starts as zeros, and holds one type for good.
  template <class T>
  T& as() {
    static_assert(sizeof(T) <= Size && alignof(T) <= alignof(Guest));
    return *std::launder(reinterpret_cast<T*>(bytes_.data()));
  }

 private:
  alignas(Alignment) std::array<std::byte, Size> bytes_{};
};

}  // namespace weft
