// The counts are only advice, so every access is relaxed and a race may lose a few.
#include "interpose/patch_counts.h"

#include <atomic>

#include "core/spin_lock.h"
#include "interpose/patch.h"
#include "interpose/patch_hash.h"

namespace weft::patch {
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
std::array<Bucket, 128> buckets;
std::atomic<uint64_t> evictions;

Counter& counter_for(uintptr_t site) {
  Bucket& bucket = bucket_for(buckets, site);
  for (Counter& counter : bucket) {
    uintptr_t owner = counter.site.load(relaxed);
    if (owner == 0 && counter.site.compare_exchange_strong(owner, site, relaxed)) return counter;
    if (owner == site) return counter;
  }
  // The victim is as good as random. In any fixed order, sites that take turns could each evict
  // the next one for ever.
  const uint64_t turn = evictions.fetch_add(1, relaxed);
  Counter& victim = bucket_for(bucket, turn * turn);
  victim.site.store(site, relaxed);
  victim.traps.store(0, relaxed);
  return victim;
}

}  // namespace

bool count_trap(uintptr_t site) {
  const uint64_t traps = counter_for(site).traps.fetch_add(1, relaxed) + 1;
  return (traps & (traps - 1)) == 0 && std::countr_zero(traps) % kBackoffBits == kFirstOfferBits;
}

void forget_traps(uintptr_t site) { counter_for(site).traps.store(0, relaxed); }

}  // namespace weft::patch
