// How an M with nothing to do sleeps, and is woken. One wake is remembered.
#pragma once

#include <cerrno>

#include "core/base/anchor.h"
#include "core/base/clock.h"
#include "core/resources/own_descriptors.h"

namespace weft {

class Sleeper {
 public:
  // Until wake() or the deadline. False if the deadline came.
  bool sleep(Nanos deadline = kNever) {
    if (State seen = state_.load(relaxed); seen != State::woken) {
      state_.compare_exchange_strong(seen, State::asleep);
    }
    while (state_.load(acquire) == State::asleep &&
           sleep_on_word(&state_, static_cast<uint32_t>(State::asleep), {deadline}) != -ETIMEDOUT) {
    }
    return state_.exchange(State::awake) == State::woken;
  }

  // The process's first thread sleeps in poll instead, with Own::wake_first_thread in its set.
  // It calls this before each poll. False once it has been woken.
  bool may_poll() {
    State seen = State::awake;
    if (state_.compare_exchange_strong(seen, State::polling) || seen == State::polling) return true;
    state_.exchange(State::awake);
    return false;
  }

  void wake() {
    const State before = state_.exchange(State::woken);
    if (before == State::asleep) wake_word_sleepers(&state_, 1);
    if (before == State::polling) own::post(Own::wake_first_thread);
  }

 private:
  enum class State : uint32_t { awake, woken, asleep, polling };
  std::atomic<State> state_{State::awake};
};

}  // namespace weft
