// The patcher's tables are fixed arrays of small buckets, so that they need no lock and no memory.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace weft::patch {

// Fibonacci hashing: the top bits of the product depend on every bit of the key.
template <size_t Limit>
size_t hash_below(uint64_t key) {
  static_assert(std::has_single_bit(Limit) && Limit > 1);
  return (key * 0x9e3779b97f4a7c15) >> (64 - std::countr_zero(Limit));
}

template <class Bucket, size_t Count>
Bucket& bucket_for(std::array<Bucket, Count>& buckets, uint64_t key) {
  return buckets[hash_below<Count>(key)];
}

}  // namespace weft::patch
