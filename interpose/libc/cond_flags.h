// The word of a pthread_cond_t in which glibc keeps its attributes and counts its own waiters.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>

#include "interpose/objects/symbols.h"

namespace weft {

class CondFlags {
 public:
  // At activation: finds the word, which moved in glibc 2.41. False if it cannot.
  static bool learn_layout() {
    pthread_condattr_t attributes;
    WEFT_GLIBCS(pthread_condattr_init)(&attributes);
    WEFT_GLIBCS(pthread_condattr_setpshared)(&attributes, PTHREAD_PROCESS_SHARED);
    WEFT_GLIBCS(pthread_condattr_setclock)(&attributes, CLOCK_MONOTONIC);
    pthread_cond_t cond{};
    WEFT_GLIBCS(pthread_cond_init)(&cond, &attributes);
    const std::span<uint32_t> words = words_of(&cond);
    index = std::ranges::find(words, kShared | kMonotonic) - words.begin();
    return index < words.size();
  }

  explicit CondFlags(pthread_cond_t* cond)
      : word_(std::atomic_ref(words_of(cond)[index]).load(std::memory_order_relaxed)) {}

  [[nodiscard]] bool is_shared() const { return (word_ & kShared) != 0; }
  [[nodiscard]] bool has_waiters() const { return word_ >= kOneWaiter; }
  [[nodiscard]] clockid_t clock() const {
    return (word_ & kMonotonic) != 0 ? CLOCK_MONOTONIC : CLOCK_REALTIME;
  }

 private:
  static constexpr uint32_t kShared = 1;
  static constexpr uint32_t kMonotonic = 2;
  static constexpr uint32_t kOneWaiter = 8;
  static inline constinit size_t index = 0;

  static std::span<uint32_t> words_of(pthread_cond_t* cond) {
    return {reinterpret_cast<uint32_t*>(cond), sizeof(pthread_cond_t) / sizeof(uint32_t)};
  }

  uint32_t word_;
};

}  // namespace weft
