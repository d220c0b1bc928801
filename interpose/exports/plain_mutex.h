// Private mutexes that do not check their owner. The word is glibc's, and its waiters are futex
// waiters, so glibc's own code may work on the same mutex.
#pragma once

#include "interpose/exports/lock_streak.h"
#include "interpose/exports/shared_lock.h"
#include "interpose/exports/word.h"
#include "interpose/libc/owner_field.h"
#include "shims/futex/futex.h"

namespace weft {

class PlainMutex {
 public:
  static bool is_plain(const pthread_mutex_t* mutex) { return OwnerField::is_plain(mutex->__data); }

  explicit PlainMutex(pthread_mutex_t* mutex) : mutex_(mutex) {}

  // These four run outside weft.
  void lock() const {
    lock_word();
    owner_field.set(mutex_);
  }

  // Leaves the owner field to the caller.
  void lock_word() const {
    if (!try_lock_word()) [[unlikely]] {
      wait_for_word();
    }
  }

  [[nodiscard]] bool try_lock() const {
    if (!try_lock_word()) [[unlikely]] {
      return false;
    }
    owner_field.set(mutex_);
    return true;
  }

  void lock_contended() const {
    wait_for_word();
    owner_field.set(mutex_);
  }

  // True if the caller must now wake a waiter. The mutex may be destroyed by then.
  [[nodiscard]] bool unlock() const {
    mutex_->__data.__owner = 0;
    return solo::exchange(*futex().word, kFree) > kHeld;
  }

  // The whole of an unlock, from inside weft. False, with the mutex still held, if its page faults.
  [[nodiscard]] bool try_unlock_inside_weft() const {
    uint32_t before = 0;
    solo::assert_is_player();
    if (!write_user(&mutex_->__data.__owner, 0) ||
        !exchange_user(solo::on, futex().word, kFree, before)) {
      return false;
    }
    if (before > kHeld) wait_table::wake(futex().key(), 1);
    return true;
  }

  // Outside weft, for the holder: causes that fault again, now for the program's handler to serve.
  void touch() const {
    std::atomic_ref(mutex_->__data.__owner).store(own_tid(), relaxed);
    std::atomic_ref(*futex().word).fetch_or(kFree);
  }

  [[nodiscard]] futex::Futex futex() const {
    return {reinterpret_cast<uint32_t*>(&mutex_->__data.__lock), false};
  }

 private:
  static constexpr uint32_t kFree = 0;
  static constexpr uint32_t kHeld = 1;
  static constexpr uint32_t kContended = 2;

  [[nodiscard]] bool try_lock_word() const {
    uint32_t seen = kFree;
    if (!solo::on.load(relaxed)) lock_streak.count(mutex_);
    return solo::compare_exchange(*futex().word, seen, kHeld);
  }

  [[gnu::noinline]] void wait_for_word() const {
    while (solo::exchange(*futex().word, kContended) != kFree) {
      for (uint32_t moves = lock_streak.end(); moves != 0; --moves) note_contention();
      wait_on_word(futex().word, kContended);
    }
  }

  pthread_mutex_t* mutex_;
};

}  // namespace weft
