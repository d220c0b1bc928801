// What a fiber has been seen to do lately. This decides its slice, its queue and its place.
#pragma once

#include <algorithm>
#include <bit>

#include "core/base/anchor.h"
#include "core/model/tuning.h"

namespace weft {

// Why a fiber is better off on a kernel thread. See core/sched/places.h.
enum class Cause : uint8_t {
  none,
  computing,
  sleeping_in_kernel,
  waiting_alone,
  has_rivals,
  chaos
};

// One byte, as every park writes it. Whoever owns the fiber writes: its M, or the waker that has
// taken it out of its park. sysmon reads.
class Habits {
 public:
  static constexpr unsigned kMostEvidence = 63;
  // Since the fiber last waited.
  [[nodiscard]] bool was_preempted() const { return preemptions() != 0; }
  [[nodiscard]] bool is_hog() const { return preemptions() >= kForHog; }
  void count_preemption() { set(is_hog() ? kForHog : preemptions() + 1, evidence()); }

  // The evidence that a kernel thread would serve it better.
  [[nodiscard]] bool is_convincing() const { return evidence() >= kMostEvidence - 1; }
  void add_evidence(unsigned weight) {
    set(preemptions(), std::min<unsigned>(evidence() + weight, kMostEvidence));
  }
  void halve_evidence() { set(preemptions(), evidence() / 2); }
  void forget_evidence() { set(preemptions(), 0); }

  void note_wait() { set(0, evidence() / 2); }
  void forget() { set(0, 0); }

 private:
  // One preemption may only mean that the kernel had descheduled its M.
  static constexpr unsigned kForHog = 2;
  static constexpr unsigned kOnePreemption = kMostEvidence + 1;

  [[nodiscard]] unsigned preemptions() const { return both_.load(relaxed) / kOnePreemption; }
  [[nodiscard]] unsigned evidence() const { return both_.load(relaxed) % kOnePreemption; }
  void set(unsigned preemptions, unsigned evidence) {
    both_.store(preemptions * kOnePreemption + evidence, relaxed);
  }

  std::atomic<uint8_t> both_{0};
};

// The length of the fiber's last run that was timed, to a power of two. Its owner writes and reads.
class RunLength {
 public:
  void set(Nanos length) { bits_ = bits_of(length); }
  void forget() { bits_ = 0; }

  // The other fiber would wait for this one for long, and hold it up for much less.
  [[nodiscard]] bool dwarfs(RunLength other) const {
    return other.bits_ != 0 && bits_ >= std::max<int>(bits_of(tuning::kLongRun), other.bits_ + 2);
  }

 private:
  static constexpr uint8_t bits_of(Nanos length) { return std::bit_width<uint64_t>(length | 1); }

  uint8_t bits_ = 0;  // 0 if no run has been timed
};

// What a signal has found the program doing.
enum class Sight : uint8_t { work, clock, spin };

// A fiber that spins is waiting for another, which may need its P. So each time that a preemption
// finds it in a spin its slice gets shorter, and otherwise longer. Its M writes, and sysmon reads.
class Slice {
 public:
  [[nodiscard]] bool is_short() const { return halvings() != 0; }
  [[nodiscard]] Nanos length() const {
    return halvings() == tuning::kMostHalvings ? 0 : tuning::kSlice >> halvings();
  }

  void adapt(Sight sight) {
    int next = halvings() - 1;
    // A loop that reads the clock may be a spin or a computation, so it is soon looked at again.
    if (sight == Sight::clock) next = std::max<int>(halvings(), tuning::kHalvingsForSpin - 1);
    if (sight == Sight::spin) next = halvings() + tuning::kHalvingsForSpin;
    halvings_.store(std::clamp<int>(next, 0, tuning::kMostHalvings), relaxed);
  }
  void renew() { halvings_.store(0, relaxed); }

 private:
  [[nodiscard]] uint8_t halvings() const { return halvings_.load(relaxed); }

  std::atomic<uint8_t> halvings_{0};
};

// What the evidence in the fiber's habits is for, and how its earlier stays went. For its owner.
class Case {
 public:
  [[nodiscard]] Cause cause() const { return cause_; }
  void set_cause(Cause cause) { cause_ = cause; }

  // After each stay that has not paid, the fiber is placed half as readily.
  void note_stay(bool has_paid) {
    failures_ = has_paid ? 0 : std::min(failures_ + 1, kMostFailures);
  }
  [[nodiscard]] uint32_t odds_against() const { return 1U << failures_; }

 private:
  static constexpr int kMostFailures = 7;
  Cause cause_ : 4 = Cause::none;
  uint8_t failures_ : 4 = 0;
};

// The time for which a fiber is placed on one worker. For core/sched/places.cpp on that M, but
// anyone may read the atomic members.
struct Stay {
  std::atomic<Cause> cause{Cause::none};
  std::atomic<bool> is_sampled{false};
  bool is_over = false;
  uint32_t calls = 0;
  uint32_t waits = 0;  // for other fibers, since the last review

  long sleeps_at_review = 0;
  Nanos cpu_time_at_review = 0;
};

}  // namespace weft
