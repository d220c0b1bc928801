// weft's only kind of lock. Its holder never parks and is never preempted by weft. Most are held
// for a few instructions; lock_rank.h names those that are held across system calls.
#pragma once

#include <algorithm>
#include <atomic>
#include <ctime>

#include "core/base/anchor.h"
#include "core/base/lock_rank.h"
#include "core/base/sys.h"

namespace weft {

// The most pauses between two looks of a long wait. Activation sets it by the number of Ps, so that
// all of them together look seldom enough.
alignas(64) inline constinit std::atomic<uint32_t> longest_gap{0};

// Waits for another kernel thread that will soon make `done` true. The kernel may have descheduled
// that thread, and only a sleep lets it run if its priority is lower. Each look takes a cache line
// away from that thread, so the looks get rarer. Returns the number of pauses.
template <class Done>
long spin_until(Done done) {
  constexpr long kDoublings = 6;
  constexpr long kYields = 32;
  static constexpr timespec kSleep{0, 50'000};
  long pauses = 0;
  for (long round = 0; !done(); ++round) {
    uint32_t gap = 1U << std::min(round, 2 * kDoublings);
    if (round >= kDoublings) gap = std::min(gap, longest_gap.load(relaxed));
    for (pauses += gap; gap > 0; --gap) pause_cpu();
    if (round >= kDoublings + kYields) {
      sys::call(SYS_nanosleep, &kSleep, nullptr);
    } else if (round >= kDoublings) {
      sys::call(SYS_sched_yield);
    }
  }
  return pauses;
}

// The checked build's record of the locks that the running code holds.
namespace ranks {

constexpr uint32_t bit_of(Rank rank) { return 1U << static_cast<unsigned>(rank); }

inline void assert_may_take(Rank rank) {
  assert_inside_weft();
  WEFT_ASSERT(this_anchor().held_ranks() < bit_of(rank), "locks are taken out of order");
}

inline void note_taken(Rank rank) {
  if (kChecked) this_anchor().held_ranks() |= bit_of(rank);
}

inline void note_released(Rank rank) {
  if (kChecked) this_anchor().held_ranks() &= ~bit_of(rank);
}

inline void assert_held(Rank rank) {
  WEFT_ASSERT((this_anchor().held_ranks() & bit_of(rank)) != 0,
              "a lock that is needed is not held");
}

inline void assert_none_held() {
  WEFT_ASSERT(this_anchor().held_ranks() == 0, "a fiber waits or switches with a lock held");
}

}  // namespace ranks

template <Rank kRank, template <class> class Atomic = std::atomic>
class SpinLock {
 public:
  // A full fence, which callers may rely on; for a solo::Lock, only towards other players.
  void lock() {
    ranks::assert_may_take(kRank);
    if (held_.exchange(true)) [[unlikely]] {
      lock_contended();
    }
    ranks::note_taken(kRank);
  }

  // For the holder of `first`, which has the same rank and a lower address.
  void lock_beside(const SpinLock& first) {
    first.assert_held();
    WEFT_ASSERT(&first < this, "locks are taken out of order");
    ranks::note_released(kRank);
    lock();
  }
  void unlock_beside() { held_.store(false, release); }

  bool try_lock() {
    ranks::assert_may_take(kRank);
    if (!try_to_take()) return false;
    ranks::note_taken(kRank);
    return true;
  }

  void unlock() {
    assert_held();
    ranks::note_released(kRank);
    held_.store(false, release);
  }

  // By anyone.
  [[nodiscard]] bool held() const { return held_.load(acquire); }

  // By the caller.
  void assert_held() const {
    ranks::assert_held(kRank);
    WEFT_ASSERT(held(), "a lock that is needed is not held");
  }

 private:
  bool try_to_take() { return !held_.load(relaxed) && !held_.exchange(true); }

  [[gnu::noinline]] void lock_contended() {
    const long pauses = spin_until([this] { return try_to_take(); });
    auto& total = this_anchor().machine_base()->pauses_at_locks;
    total.store(total.load(relaxed) + pauses, relaxed);
  }

  Atomic<bool> held_{false};
};

// std::lock_guard, without the run-time library that <mutex> brings in.
template <class Lock>
class Locked {
 public:
  explicit Locked(Lock& lock) : lock_(lock) { lock_.lock(); }
  ~Locked() { lock_.unlock(); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

  Lock* operator->() const { return &lock_; }

 private:
  Lock& lock_;
};

}  // namespace weft
