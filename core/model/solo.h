// Atomic operations without the lock prefix, while only one kernel thread can be using them.
//
// Fibers that hand a lock or a token to each other end up on one P, and locked instructions are
// then half of the cost of a hand-off. So in solo mode the words that only fibers and their wakers
// change (mutexes, semaphores, wait buckets, run queues, park states) are changed with plain
// instructions, each inside a restartable sequence that first tests the mode.
//
// Every thread that may change such a word is a player: the holder of a P, an M that runs one fiber
// with no P while that is awake, or anyone inside a Player scope. A second player ends the mode,
// and has the kernel restart any sequence in progress, before it touches anything. The kernel also
// restarts a sequence that a signal interrupts, so a preempted fiber never resumes in the middle of
// one.
#pragma once

#include <atomic>
#include <cstdint>

#include "core/base/spin_lock.h"

namespace weft::solo {

alignas(64) inline constinit std::atomic<bool> on{false};

// At activation.
void prepare();

// Each M, before it plays. If the kernel refuses, the mode never begins again.
void register_this_thread();
// An M that is to run as an ordinary thread must lose that, as the next activation unmaps the area.
// So must a forked child, which inherits the forking M's.
void unregister_this_thread();

// Begins the mode if there is one player at most. Ending it costs microseconds, so this is for
// those who have seen a single P stay busy for a while.
void begin_if_alone();

bool has_several_players();

// Ends the mode for good, as threads that are no players may change its words.
void rule_out();

// Count a player in and out. A P's holder may be counted out by whoever takes the P from it.
void join();
void leave();

// The same, for the calling thread itself.
inline void take_part() {
  join();
  if (kChecked) ++this_anchor().machine_base()->solo_roles;
}
inline void stop_taking_part() {
  if (kChecked) --this_anchor().machine_base()->solo_roles;
  leave();
}

class Player {
 public:
  Player() { take_part(); }
  ~Player() { stop_taking_part(); }
  Player(const Player&) = delete;
  Player& operator=(const Player&) = delete;
};

// For a player's sleep in the kernel, during which another may have the mode.
class Absence {
 public:
  Absence() { stop_taking_part(); }
  ~Absence() { take_part(); }
  Absence(const Absence&) = delete;
  Absence& operator=(const Absence&) = delete;
};

// The program's code always runs on a player, as does the child of a fork, which is alone.
inline void assert_is_player() {
  WEFT_ASSERT(this_anchor().in_program() || &this_anchor() == &no_fiber_anchor ||
                  this_anchor().machine_base()->solo_roles != 0,
              "a thread that is no solo player changes a word of solo mode");
}

template <class T>
[[gnu::always_inline]] inline bool compare_exchange(T& word, T& expected, T desired) {
  assert_is_player();
  if (!on.load(relaxed)) return std::atomic_ref(word).compare_exchange_strong(expected, desired);
  return sequences::compare_exchange(on, word, expected, desired);
}

template <class T>
[[gnu::always_inline]] inline T exchange(T& word, T value) {
  assert_is_player();
  if (!on.load(relaxed)) return std::atomic_ref(word).exchange(value);
  return sequences::exchange(on, word, value);
}

template <class T>
[[gnu::always_inline]] inline T fetch_add(T& word, T amount) {
  assert_is_player();
  if (!on.load(relaxed)) return std::atomic_ref(word).fetch_add(amount);
  return sequences::fetch_add(on, word, amount);
}

// A std::atomic that only players change. Towards other players its operations order as usual.
template <class T>
class Atomic {
 public:
  constexpr Atomic() = default;
  constexpr explicit Atomic(T value) : value_(value) {}

  [[nodiscard]] T load(std::memory_order order = std::memory_order_seq_cst) const {
    return std::atomic_ref(value_).load(order);
  }
  void store(T value, std::memory_order order = std::memory_order_seq_cst) {
    std::atomic_ref(value_).store(value, order);
  }
  T exchange(T value) { return solo::exchange(value_, value); }
  T fetch_add(T amount) { return solo::fetch_add(value_, amount); }
  bool compare_exchange_strong(T& expected, T desired) {
    return compare_exchange(value_, expected, desired);
  }
  // For one that is no player. A player's operation may undo this one.
  bool compare_exchange_from_outside(T& expected, T desired) {
    return std::atomic_ref(value_).compare_exchange_strong(expected, desired);
  }
  // Quicker just after a switch. `machine` is the caller's.
  bool compare_exchange_on(MachineBase& machine, T& expected, T desired) {
    assert_is_player();
    return sequences::compare_exchange(machine.sequences, on, value_, expected, desired);
  }

 private:
  mutable T value_{};
};

// A lock that only players take.
template <Rank kRank>
using Lock = SpinLock<kRank, Atomic>;

}  // namespace weft::solo
