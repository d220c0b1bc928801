// Small records without malloc. The caller provides the locking; the memory is never unmapped.
#pragma once

#include <memory>
#include <span>

#include "core/base/list.h"
#include "core/base/sys.h"

namespace weft {

template <class T>  // derived from Link<T>
class Pool {
 public:
  // Null without memory.
  T* make() {
    T* record = free_.pop_front();
    if (record == nullptr) {
      if (fresh_.empty()) {
        auto* slab = static_cast<T*>(sys::map(kSlabBytes));
        if (slab == nullptr) return nullptr;
        fresh_ = {slab, kSlabBytes / sizeof(T)};
      }
      record = fresh_.data();
      fresh_ = fresh_.subspan(1);
    }
    return std::construct_at(record);
  }

  void recycle(T& record) { free_.push_front(record); }

 private:
  static constexpr size_t kSlabBytes = 64 << 10;
  List<T> free_;
  std::span<T> fresh_;
};

}  // namespace weft
