// The counts are only advice, so every access is relaxed and a race may lose a few.
#include "interpose/patch/counts.h"

#include <atomic>

#include "core/base/hash.h"
#include "core/base/spin_lock.h"

namespace weft::patch::counts {
namespace {

// Most sites run once or twice. One that still traps is offered at 4, 64, 1024... traps, so the
// attempts on a site that cannot be patched cost ever less.
constexpr int kFirstOfferBits = 2;
constexpr int kBackoffBits = 4;

struct Counter {
  std::atomic<uintptr_t> site;
  std::atomic<uint64_t> traps;
};

using Bucket = std::array<Counter, 8>;
constinit std::array<Bucket, 128> buckets{};
constinit std::atomic<uint64_t> misses{0};

// Null if the site has to wait for one.
Counter* counter_for(uintptr_t site) {
  Bucket& bucket = bucket_for(buckets, site);
  for (Counter& counter : bucket) {
    uintptr_t owner = counter.site.load(relaxed);
    if (owner == 0 && counter.site.compare_exchange_strong(owner, site, relaxed)) return &counter;
    if (owner == site) return &counter;
  }
  // One miss in eight takes a counter over, as good as at random. If each did, or in a fixed order,
  // sites that take turns could evict one another before any of them is offered.
  const uint64_t miss = misses.fetch_add(1, relaxed);
  const size_t index = hash_below<8 * std::tuple_size_v<Bucket>>(miss * miss);
  if (index >= bucket.size()) return nullptr;
  bucket[index].site.store(site, relaxed);
  bucket[index].traps.store(0, relaxed);
  return &bucket[index];
}

}  // namespace

bool add_trap(uintptr_t site) {
  Counter* counter = counter_for(site);
  if (!counter) return false;
  const uint64_t traps = counter->traps.fetch_add(1, relaxed) + 1;
  return (traps & (traps - 1)) == 0 && std::countr_zero(traps) % kBackoffBits == kFirstOfferBits;
}

void forget_traps(uintptr_t site) {
  if (Counter* counter = counter_for(site)) counter->traps.store(0, relaxed);
}

}  // namespace weft::patch::counts
