// Who waits on which address: the kernel's futex hash table, for fibers.
//
// Waiters live on their own stacks. Those with one key form a FIFO, and a bucket chains only the
// front of each FIFO, so a crowd on one address does not slow another that collides with it.
//
// No lost wakeups: a waiter checks its word and joins under the bucket's lock, and a waker changes
// the word before it takes that lock.
#pragma once

#include <cerrno>
#include <climits>

#include "core/base/hash.h"
#include "core/sched/wake.h"
#include "shims/call/user_memory.h"
#include "shims/wait/wait.h"

namespace weft::wait_table {

// As in Linux, a wake of one kind does not reach waiters of another on the same address.
enum class KeyKind : uint8_t { private_futex, shared_futex, cond };

enum class Key : uintptr_t {};

inline Key key_of(const void* address, KeyKind kind) {
  return Key{reinterpret_cast<uintptr_t>(address) << 2 | static_cast<uintptr_t>(kind)};
}

inline KeyKind kind_of(Key key) { return static_cast<KeyKind>(static_cast<uintptr_t>(key) & 3); }
inline const uint32_t* word_of(Key key) {
  return reinterpret_cast<const uint32_t*>(static_cast<uintptr_t>(key) >> 2);
}

inline constexpr uint32_t kAnyBit = FUTEX_BITSET_MATCH_ANY;
inline constexpr int kEveryone = INT_MAX;

// Guarded by the lock of the bucket that `key` leads to. A waker on another core fetches one line.
struct alignas(64) Waiter : Link<Waiter> {
  Waiter(Fiber& waiting, Key awaited, uint32_t bits = kAnyBit)
      : fiber(&waiting), key(awaited), bitset(bits) {}

  [[nodiscard]] bool is_woken() const { return woken.load(acquire); }

  Fiber* fiber;
  std::atomic<Key> key;  // a requeue changes it, under both locks
  uint32_t bitset;
  uint32_t expected = 0;           // in the word, as it joined
  std::atomic<bool> woken{false};  // the waker's last access: the waiter may be gone at once
  Waiter* next_front = nullptr;    // valid at the front of a FIFO
  List<Waiter> queue;              // likewise
};

inline auto waker_for(Wakes& woken) {
  return [&woken](Waiter& waiter) {
    Fiber& fiber = *waiter.fiber;
    waiter.woken.store(true, release);
    woken.add(fiber);
  };
}

// All but lock() and is_idle() need the lock.
class Bucket {
 public:
  void lock() { lock_.lock(); }
  void unlock() {
    note_whether_busy();
    lock_.unlock();
  }
  // For a requeue, which holds `first` already.
  void lock_beside(const Bucket& first) { lock_.lock_beside(first.lock_); }
  void unlock_beside() {
    note_whether_busy();
    lock_.unlock_beside();
  }

  // True if nobody waits or watches. Only as fresh as the caller's own synchronisation makes it.
  [[nodiscard]] bool is_idle() const { return !busy_.load(relaxed); }

  void add(Waiter& waiter) {
    List<Waiter> queue = detach(waiter.key.load(relaxed));
    queue.push_back(waiter);
    attach(queue);
  }

  void remove(Waiter& waiter) {
    List<Waiter> queue = detach(waiter.key.load(relaxed));
    queue.remove(waiter);
    attach(queue);
  }

  // Removes up to `limit` waiters that are wanted, and gives each to `receive`.
  template <class Wanted, class Receive>
  int take_if(Key key, int limit, Wanted wanted, Receive receive) {
    List<Waiter> queue = detach(key);
    int count = 0;
    for (Waiter* next = queue.front(); next != nullptr && count < limit;) {
      Waiter& waiter = *next;
      next = queue.after(waiter);
      if (!wanted(waiter)) continue;
      queue.remove(waiter);
      receive(waiter);
      ++count;
    }
    attach(queue);
    return count;
  }

  int wake(Key key, int limit, uint32_t bitset, Wakes& woken) {
    return take_if(
        key, limit, [bitset](const Waiter& waiter) { return (waiter.bitset & bitset) != 0; },
        waker_for(woken));
  }

  bool has_waiter(Key key) {
    const List<Waiter> queue = detach(key);
    attach(queue);
    return !queue.empty();
  }

  // Wakes those whose word no longer holds what it did when they joined.
  void wake_outdated(bool conds_too, Wakes& woken) {
    for (Waiter* front = fronts_; front != nullptr;) {
      const Key key = front->key.load(relaxed);
      front = front->next_front;
      uint32_t value = 0;
      if (kind_of(key) == KeyKind::cond && conds_too) wake(key, kEveryone, kAnyBit, woken);
      if (kind_of(key) == KeyKind::cond || !read_user(value, word_of(key))) continue;
      take_if(
          key, kEveryone, [value](const Waiter& waiter) { return waiter.expected != value; },
          waker_for(woken));
    }
  }

  // A cond has no word to check again. So its waiter, when it steps out to run a signal handler,
  // watches the bucket: misses() changes if a wake meanwhile found too few waiters.
  void watch() { watched_ = true; }
  [[nodiscard]] uint32_t misses() const { return misses_; }
  void count_miss() {
    misses_ += watched_ ? 1 : 0;
    watched_ = false;
  }

  // Once weft has withdrawn, such waiters sleep on that count in the kernel, and no lock is needed.
  [[nodiscard]] uint32_t* word_of_misses() { return &misses_; }
  bool count_last_miss() {
    return !is_idle() && busy_.exchange(false) && ++std::atomic_ref(misses_) != 0;
  }

 private:
  void note_whether_busy() { busy_.store(fronts_ != nullptr || watched_, relaxed); }

  List<Waiter> detach(Key key) {
    lock_.assert_held();
    for (Waiter** link = &fronts_; *link != nullptr; link = &(*link)->next_front) {
      const Waiter& front = **link;
      if (front.key.load(relaxed) != key) continue;
      *link = front.next_front;
      return front.queue;
    }
    return {};
  }

  void attach(List<Waiter> queue) {
    Waiter* front = queue.front();
    if (front == nullptr) return;
    front->queue = queue;
    front->next_front = fronts_;
    fronts_ = front;
  }

  solo::Lock<Rank::wait_bucket> lock_;
  std::atomic<bool> busy_{false};
  bool watched_ = false;
  uint32_t misses_ = 0;
  Waiter* fronts_ = nullptr;
};

using LockedBucket = Locked<Bucket>;

// A megabyte, of which only the pages in use cost memory.
using Buckets = std::array<Bucket, 1 << 16>;
inline constinit Buckets* buckets = nullptr;

inline Bucket& bucket_of(Key key) { return bucket_for(*buckets, static_cast<uint64_t>(key)); }

// At activation. False without memory.
bool prepare();

// Queues the waiter if the word holds `expected`. Returns 0, -EAGAIN or -EFAULT.
long join(Waiter& waiter, const uint32_t* word, uint32_t expected);

// Takes a waiter out of the table. False if a waker did so first.
bool leave(Waiter& waiter);

// For a waiter that has joined. It is out of the table afterwards, and took a wake only if `ready`.
inline Wake await(Waiter& waiter, WaitReason reason, const void* object, Deadline deadline = {},
                  Cancellation cancellation = {}) {
  const Wake wake =
      wait_until([&] { return waiter.is_woken(); }, reason, object, deadline, cancellation);
  return wake == Wake::ready || !leave(waiter) ? Wake::ready : wake;
}

// How many reasons there are to think that the kernel has waiters on private memory too: a child in
// the same memory, or an io_uring. A wake that the table cannot satisfy then goes on to the kernel.
alignas(64) inline constinit std::atomic<uint32_t> kernel_takes_part{0};

// Such a child's own wakes reach only the kernel. This wakes the fibers whose futex has changed.
void wake_outdated();

// A child in the same memory has signalled a cond, and cannot wake. So the next wake_outdated()
// wakes the waiters of every cond, which may wake for no reason.
inline constinit std::atomic<bool> cond_wake_is_owed{false};

// Returns how many it woke.
int wake(Key key, int limit, uint32_t bitset = kAnyBit);

struct Requeue {
  int to_wake = 0;
  int to_move = 0;
  const uint32_t* word = nullptr;  // unless null, it must hold `expected`
  uint32_t expected = 0;
};

// Returns how many it woke or moved, -EAGAIN or -EFAULT.
long requeue(Key from, Key to, const Requeue& request);

// Returns 0 if the word holds `expected`, or else -EAGAIN or -EFAULT.
inline long compare(const uint32_t* word, uint32_t expected) {
  uint32_t value = 0;
  if (!read_user(value, word)) return -EFAULT;
  return value == expected ? 0 : -EAGAIN;
}

}  // namespace weft::wait_table
