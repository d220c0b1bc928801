// Seeded choices that are the same with every compiler and C++ library.
#pragma once

#include <sched.h>
#include <unistd.h>

#include <cstdint>
#include <initializer_list>
#include <iterator>

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  // Steele, Lea and Flood's SplitMix64.
  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  int below(int limit) { return static_cast<int>(next() % limit); }
  int between(int lowest, int highest) { return lowest + below(highest - lowest + 1); }
  bool one_in(int count) { return below(count) == 0; }

  // From 1 to `highest`, with small sizes as likely as large ones.
  int size(int highest) { return 1 + (below(highest) >> below(12)); }

  template <class Range>
  auto& pick(Range& range) {
    return std::data(range)[below(std::size(range))];
  }
  template <class T>
  T one_of(std::initializer_list<T> values) {
    return pick(values);
  }

  // Goes straight on, yields or sleeps, so that either side of a race wins at times.
  void dawdle(int longest_us = 200) {
    const int choice = below(4);
    if (choice == 0) usleep(below(longest_us));
    if (choice == 1) sched_yield();
  }

 private:
  uint64_t state_;
};
