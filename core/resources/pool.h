// Small records without malloc. The caller provides the locking.
#pragma once

#include <new>
#include <span>

#include "core/base/list.h"
#include "core/resources/mappings.h"

namespace weft {

template <class T>  // derived from Link<T>
class Pool {
 public:
  // A new record, or a recycled one as it was left. Null without memory.
  T* take() {
    if (T* record = free_.pop_front()) return record;
    if (fresh_.empty()) {
      auto* slab = static_cast<T*>(mappings::make(kSlabBytes));
      if (slab == nullptr) return nullptr;
      fresh_ = {slab, kSlabBytes / sizeof(T)};
    }
    auto* record = new (fresh_.data()) T();
    fresh_ = fresh_.subspan(1);
    return record;
  }

  void recycle(T& record) { free_.push_front(record); }

 private:
  static constexpr size_t kSlabBytes = 64 << 10;
  List<T> free_;
  std::span<T> fresh_;
};

}  // namespace weft
