// Runs a few threads of real code in every order of their atomic operations, up to a number of
// preemptions. The threads are coroutines, and memory is sequentially consistent.
#pragma once

#include <atomic>
#include <functional>
#include <vector>

namespace weft::test {

// A place where another thread may run. Does nothing outside Explorer::run().
void interleave();

// A depth-first search that replays: each schedule starts from fresh state.
class Explorer {
 public:
  explicit Explorer(int most_preemptions) : most_preemptions_(most_preemptions) {}

  // Runs the threads to their ends, under the current schedule.
  void run(const std::vector<std::function<void()>>& threads);
  // False when every schedule has been run.
  bool next_schedule();

 private:
  struct Choice {
    size_t taken;
    size_t options;
  };

  size_t choose(size_t options);

  int most_preemptions_;
  std::vector<Choice> schedule_;
  size_t position_ = 0;
};

// The part of std::atomic that RunQueue uses.
template <class T>
struct ExploredAtomic {
  T value{};

  T load(std::memory_order) const {
    interleave();
    return value;
  }

  void store(T desired, std::memory_order) {
    interleave();
    value = desired;
  }

  bool compare_exchange_strong(T& expected, T desired) {
    interleave();
    const bool equal = value == expected;
    equal ? value = desired : expected = value;
    return equal;
  }
};

}  // namespace weft::test
