// For weft's tables, which are fixed arrays of buckets.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace weft {

// Fibonacci hashing: the top bits of the product depend on every bit of the key.
constexpr uint64_t scramble(uint64_t key) { return key * 0x9e3779b97f4a7c15; }

template <size_t Limit>
size_t hash_below(uint64_t key) {
  static_assert(std::has_single_bit(Limit) && Limit > 1);
  return scramble(key) >> (64 - std::countr_zero(Limit));
}

template <class Bucket, size_t Count>
Bucket& bucket_for(std::array<Bucket, Count>& buckets, uint64_t key) {
  return buckets[hash_below<Count>(key)];
}

}  // namespace weft
