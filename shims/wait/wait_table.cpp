#include "shims/wait/wait_table.h"

#include <algorithm>

#include "core/resources/mappings.h"

namespace weft::wait_table {
namespace {

[[gnu::cold]] int wake_in_kernel(Key key, int limit, uint32_t bitset) {
  const int scope = kind_of(key) == KeyKind::private_futex ? FUTEX_PRIVATE_FLAG : 0;
  return std::max<long>(sys::call(SYS_futex, word_of(key), FUTEX_WAKE_BITSET | scope, limit,
                                  nullptr, nullptr, bitset),
                        0);
}

long requeue_locked(Key from, Key to, const Requeue& request, Wakes& woken) {
  if (request.word != nullptr) {
    if (const long error = compare(request.word, request.expected)) return error;
  }
  long count = bucket_of(from).wake(from, request.to_wake, kAnyBit, woken);
  List<Waiter> moving;
  count += bucket_of(from).take_if(
      from, request.to_move, [](const Waiter&) { return true; },
      [&moving](Waiter& waiter) { moving.push_back(waiter); });
  while (Waiter* waiter = moving.pop_front()) {
    waiter->key.store(to, relaxed);
    bucket_of(to).add(*waiter);
  }
  return count;
}

}  // namespace

bool prepare() {
  buckets = static_cast<Buckets*>(mappings::make(sizeof(Buckets)));
  return buckets != nullptr;
}

long join(Waiter& waiter, const uint32_t* word, uint32_t expected) {
  const LockedBucket bucket(bucket_of(waiter.key.load(relaxed)));
  const long error = compare(word, expected);
  waiter.expected = expected;
  error == 0 ? bucket->add(waiter) : note_contention();
  return error;
}

bool leave(Waiter& waiter) {
  for (;;) {
    const Key key = waiter.key.load(relaxed);
    const LockedBucket bucket(bucket_of(key));
    if (waiter.is_woken()) return false;
    if (waiter.key.load(relaxed) != key) continue;  // requeued meanwhile
    bucket->remove(waiter);
    return true;
  }
}

int wake(Key key, int limit, uint32_t bitset) {
  Wakes woken;
  const int count = LockedBucket(bucket_of(key))->wake(key, limit, bitset, woken);
  woken.deliver();
  if (count < limit && kernel_takes_part.load(relaxed) != 0) [[unlikely]] {
    return count + wake_in_kernel(key, limit - count, bitset);
  }
  return count;
}

void wake_outdated() {
  const bool conds_too = cond_wake_is_owed.exchange(false);
  for (Bucket& bucket : *buckets) {
    if (bucket.is_idle()) continue;
    Wakes woken;
    LockedBucket(bucket)->wake_outdated(conds_too, woken);
    woken.deliver();
  }
}

long requeue(Key from, Key to, const Requeue& request) {
  Bucket* first = std::min(&bucket_of(from), &bucket_of(to));
  Bucket* second = std::max(&bucket_of(from), &bucket_of(to));
  Wakes woken;
  first->lock();
  if (second != first) second->lock_beside(*first);
  const long result = requeue_locked(from, to, request, woken);
  if (second != first) second->unlock_beside();
  first->unlock();
  woken.deliver();
  return result;
}

}  // namespace weft::wait_table
