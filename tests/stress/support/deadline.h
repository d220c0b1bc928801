// One moment, in each of the forms that timed calls take.
#pragma once

#include <algorithm>
#include <ctime>

class Deadline {
 public:
  explicit Deadline(long microseconds, clockid_t clock = CLOCK_MONOTONIC)
      : clock_(clock), at_(now() + microseconds * 1000) {}

  [[nodiscard]] clockid_t clock() const { return clock_; }
  [[nodiscard]] bool passed() const { return now() >= at_; }
  [[nodiscard]] timespec absolute() const { return split(at_); }
  [[nodiscard]] timespec remaining() const { return split(nanoseconds_left()); }
  [[nodiscard]] int remaining_ms() const { return (nanoseconds_left() + 999'999) / 1'000'000; }

 private:
  static constexpr long kSecond = 1'000'000'000;

  static timespec split(long nanoseconds) { return {nanoseconds / kSecond, nanoseconds % kSecond}; }
  [[nodiscard]] long nanoseconds_left() const { return std::max(at_ - now(), 0L); }
  [[nodiscard]] long now() const {
    timespec time{};
    clock_gettime(clock_, &time);
    return time.tv_sec * kSecond + time.tv_nsec;
  }

  clockid_t clock_;
  long at_;
};
