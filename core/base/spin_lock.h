// weft's only lock. Its holder never parks and is never preempted by weft, so waits are short.
// Signal handlers never take one.
#pragma once

#include <atomic>
#include <ctime>

#include "core/base/sys.h"

namespace weft {

inline constexpr auto relaxed = std::memory_order_relaxed;
inline constexpr auto acquire = std::memory_order_acquire;
inline constexpr auto release = std::memory_order_release;

// Waits for another kernel thread that is a few instructions from making `done` true. The kernel
// may have descheduled that thread, and only a sleep lets it run if its priority is lower.
template <class Done>
void spin_until(Done done) {
  constexpr int kPauses = 128;
  constexpr int kYields = 32;
  static constexpr timespec kSleep{0, 50'000};
  for (long round = 0; !done(); ++round) {
    if (round < kPauses) {
      __builtin_ia32_pause();
    } else if (round < kPauses + kYields) {
      sys::call(SYS_sched_yield);
    } else {
      sys::call(SYS_nanosleep, &kSleep, nullptr);
    }
  }
}

template <template <class> class Atomic>
class BasicSpinLock {
 public:
  // A full fence, which callers may rely on; for a solo::Lock, only towards other players.
  void lock() {
    if (held_.exchange(true)) [[unlikely]] {
      lock_contended();
    }
  }
  bool try_lock() { return !held_.load(relaxed) && !held_.exchange(true); }
  [[nodiscard]] bool held() const { return held_.load(acquire); }
  void unlock() { held_.store(false, release); }

 private:
  [[gnu::noinline]] void lock_contended() {
    spin_until([this] { return try_lock(); });
  }

  Atomic<bool> held_{false};
};

using SpinLock = BasicSpinLock<std::atomic>;

template <class Lock>
class Locked {
 public:
  explicit Locked(Lock& lock) : lock_(lock) { lock_.lock(); }
  ~Locked() { lock_.unlock(); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

 private:
  Lock& lock_;
};

}  // namespace weft
