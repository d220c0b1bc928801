// The program's buffers that a call has yet to fill or send.
#pragma once

#include <sys/uio.h>

#include <algorithm>
#include <span>

#include "shims/call/user_memory.h"

namespace weft {

inline constexpr size_t kLongestTransfer = 0x7ffff000;  // Linux's MAX_RW_COUNT

// The default has none.
class Buffers {
 public:
  Buffers() = default;

  Buffers(void* address, size_t size)
      : piece_{address, size}, left_(size <= kLongestTransfer ? size : 0) {}

  // Has none if the kernel would refuse or shorten the vector.
  Buffers(const iovec* vector, size_t count) : vector_(vector), count_(count) {
    if (count > UIO_MAXIOV) return;
    size_t total = 0;
    for (const iovec& element : std::span(vector, count)) {
      size_t size = 0;
      if (!read_user(size, &element.iov_len) || size > kLongestTransfer - total) return;
      total += size;
    }
    left_ = total;
  }

  [[nodiscard]] size_t left() const { return left_; }

  // What the next attempt should use: a lone or half-used buffer, or else the rest of the vector.
  [[nodiscard]] std::span<const iovec> next() const {
    return piece_.iov_len != 0 ? std::span(&piece_, 1) : std::span(vector_, count_);
  }
  [[nodiscard]] const iovec& piece() const { return piece_; }

  void advance(size_t size) {
    left_ -= std::min(size, left_);
    while (left_ != 0 && size > piece_.iov_len) {
      size -= piece_.iov_len;
      if (count_-- == 0 || !read_user(piece_, vector_++)) left_ = 0;
    }
    piece_ = {static_cast<std::byte*>(piece_.iov_base) + size, piece_.iov_len - size};
  }

 private:
  iovec piece_{};
  const iovec* vector_ = nullptr;
  size_t count_ = 0;
  size_t left_ = 0;
};

}  // namespace weft
