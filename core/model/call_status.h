// The races between an M that makes the program's system calls, sysmon, and whoever kicks the M.
#pragma once

#include <array>
#include <utility>

#include "core/base/spin_lock.h"

namespace weft {

// `weft dump` and `weft profile` stop Ms by ptrace, which would cut a transfer short as a signal
// does.
//   the command:  set the M's hold     read its status; stop it only if in no call, or held back
//   the M:        set kInCall          read its hold; while that is set, be held back
// At least one sees the other. The command clears the hold once the M has stopped. The holds are
// not in the Ms, whose memory may have become the program's by the time that the command writes.
struct CallHolds {
  static constexpr size_t kCount = 251;  // a prime, as the Ms lie at even distances

  // By the address of an M's CallStatus.
  static constexpr size_t index_for(uintptr_t status) { return status % kCount; }

  alignas(64) std::array<std::atomic<bool>, kCount> flags{};
};
inline constinit CallHolds call_holds;

// One word settles the races within the process:
//   kInCall   set by the M around a call, only while kKicked is clear, so that no signal meant for
//             earlier code can cause an EINTR or a short write
//   kKicked   set by whoever then sends SIGURG; cleared by its handler
//   kRetaken  set by sysmon during a call: the P is no longer the M's
//   kHeldBack set by the M while it waits for its hold, with the call yet to be made
//   the rest  counts calls, so that a CAS cannot mistake one call for the next
class CallStatus {
 public:
  class Snapshot {
   public:
    [[nodiscard]] bool in_call() const { return (word_ & kInCall) != 0; }
    [[nodiscard]] bool kicked() const { return (word_ & kKicked) != 0; }
    [[nodiscard]] bool retaken() const { return (word_ & kRetaken) != 0; }
    [[nodiscard]] uint64_t calls() const { return word_ / kOneCall; }

   private:
    friend class CallStatus;
    explicit Snapshot(uint64_t word) : word_(word) {}
    uint64_t word_;
  };

  [[nodiscard]] Snapshot read() const { return Snapshot(word_.load()); }
  // Of the latest call.
  [[nodiscard]] long number() const { return number_.load(relaxed); }

  // For the M. The second returns false if the P has been retaken.
  [[gnu::always_inline]] void begin_call(long number) {
    number_.store(number, relaxed);
    spin_until([this] {
      uint64_t word = word_.load(relaxed) & ~kKicked;
      return word_.compare_exchange_strong(word, word + kOneCall + kInCall);
    });
    std::atomic<bool>& hold = call_holds.flags[CallHolds::index_for(sys::word(this))];
    if (hold.load()) [[unlikely]] {
      wait_for(hold);
    }
  }
  [[gnu::always_inline]] bool end_call() {
    uint64_t word = word_.load(relaxed);
    while (!word_.compare_exchange_weak(word, word & ~(kInCall | kRetaken))) {
    }
    return (word & kRetaken) == 0;
  }

  // Between the M and its signal handler: weft's handler ran just as the call returned.
  void note_signal() { was_signalled_ = true; }
  bool take_signal() { return std::exchange(was_signalled_, false); }

  // True if the caller must now send the signal. The second form fails if anything has changed.
  bool claim_kick() { return (word_.fetch_or(kKicked) & kKicked) == 0; }
  bool claim_kick(Snapshot seen) {
    return !seen.kicked() && word_.compare_exchange_strong(seen.word_, seen.word_ | kKicked);
  }
  // For the handler. True if a kick was due.
  bool accept_kick() { return (word_.fetch_and(~kKicked) & kKicked) != 0; }

  // For sysmon. Fails unless the M is still in the call.
  bool retake(Snapshot seen) {
    return word_.compare_exchange_strong(seen.word_, seen.word_ | kRetaken);
  }

  // For a new thread on this record. The count goes on, so that a kick that was aimed at the last
  // thread fails its CAS.
  void renew() { word_.store((read().calls() + 1) * kOneCall); }

 private:
  template <class>
  friend struct Layout;

  static constexpr uint64_t kInCall = 1;
  static constexpr uint64_t kKicked = 2;
  static constexpr uint64_t kRetaken = 4;
  static constexpr uint64_t kHeldBack = 8;
  static constexpr uint64_t kOneCall = 16;

  // The command may have been killed, so the M clears the hold itself after some 0.2 s.
  [[gnu::cold, gnu::noinline]] void wait_for(std::atomic<bool>& hold) {
    constexpr int kMostNaps = 2000;
    static constexpr timespec kNap{0, 50'000};
    for (int naps = 1; hold.load(); ++naps) {
      word_.fetch_or(kHeldBack);
      sys::call(SYS_nanosleep, &kNap, nullptr);
      if (naps % kMostNaps == 0) hold.store(false);
      word_.fetch_and(~kHeldBack);
    }
  }

  std::atomic<uint64_t> word_{0};
  std::atomic<long> number_{0};
  bool was_signalled_ = false;
};

// sysmon may also take the P of an M that is asleep in the program's own code, in a page fault.
//   sysmon:   announce; kick the M; fence all threads; confirm
//   handler:  settle, before anything else
// After the fence, an M that runs at all has reached its handler, and then confirm() fails.
class Revocation {
 public:
  void announce() { state_.store(State::announced); }
  bool confirm() {
    State announced = State::announced;
    return state_.compare_exchange_strong(announced, State::confirmed);
  }
  // True if the M has lost its P.
  bool settle() { return state_.exchange(State::none) == State::confirmed; }

 private:
  enum class State : uint8_t { none, announced, confirmed };
  std::atomic<State> state_{State::none};
};

}  // namespace weft
