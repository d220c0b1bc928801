// When to look at a process again, so that looking takes little of the CPU from it.
#pragma once

#include <algorithm>
#include <random>
#include <utility>

#include "core/base/clock.h"

namespace weft::command {

class Pace {
 public:
  // A thrifty one slows down so as to use a twenty-fifth of one core at most.
  enum class Thrift : bool { none, thrifty };

  Pace(Nanos period, Thrift thrift) : period_(period), thrift_(thrift) {}

  // After each look. The rests vary, or they might keep step with a timer of the program's.
  Nanos rest() {
    constexpr int kRestForWork = 24;
    const Nanos used = now(CLOCK_THREAD_CPUTIME_ID);
    const Nanos work = used - std::exchange(used_, used);
    const Nanos mean =
        std::max(period_ - work, thrift_ == Thrift::thrifty ? work * kRestForWork : 0);
    return std::uniform_int_distribution<Nanos>(mean / 2, mean + mean / 2)(random_);
  }

 private:
  Nanos period_;
  Thrift thrift_;
  Nanos used_ = now(CLOCK_THREAD_CPUTIME_ID);
  std::minstd_rand random_{std::random_device()()};
};

inline void sleep_for(Nanos length) {
  const timespec time = to_timespec(std::max<Nanos>(length, 0));
  nanosleep(&time, nullptr);
}

inline double in_seconds(Nanos time) { return static_cast<double>(time) / kSecond; }

}  // namespace weft::command
