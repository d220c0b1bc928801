// What a fiber has been seen to do lately. This decides its slice, its queue and its place.
#pragma once

#include <algorithm>

#include "core/base/anchor.h"
#include "core/model/tuning.h"

namespace weft {

// Why a fiber is better off on a kernel thread. See core/sched/places.h.
enum class Cause : uint8_t { none, computing, sleeping_in_kernel, waiting_alone, chaos };

// One byte, as every park writes it. Whoever owns the fiber writes: its M, or the waker that has
// taken it out of its park. sysmon reads.
class Habits {
 public:
  // Since the fiber last waited.
  [[nodiscard]] bool was_preempted() const { return preemptions() != 0; }
  [[nodiscard]] bool is_hog() const { return preemptions() >= kForHog; }
  void count_preemption() { set(is_hog() ? kForHog : preemptions() + 1, evidence()); }

  // The evidence that a kernel thread would serve it better.
  [[nodiscard]] bool is_convincing() const { return evidence() >= tuning::kConvincing; }
  void add_evidence(unsigned weight) {
    set(preemptions(), std::min<unsigned>(evidence() + weight, tuning::kMostEvidence));
  }
  void halve_evidence() { set(preemptions(), evidence() / 2); }
  void forget_evidence() { set(preemptions(), 0); }

  void note_wait() { set(0, evidence() / 2); }
  void forget() { set(0, 0); }

 private:
  // One preemption may only mean that the kernel had descheduled its M.
  static constexpr unsigned kForHog = 2;
  static constexpr unsigned kOnePreemption = tuning::kMostEvidence + 1;

  [[nodiscard]] unsigned preemptions() const { return both_.load(relaxed) / kOnePreemption; }
  [[nodiscard]] unsigned evidence() const { return both_.load(relaxed) % kOnePreemption; }
  void set(unsigned preemptions, unsigned evidence) {
    both_.store(preemptions * kOnePreemption + evidence, relaxed);
  }

  std::atomic<uint8_t> both_{0};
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
    if (sight == Sight::clock) next = std::max(halvings(), tuning::kHalvingsForClock);
    if (sight == Sight::spin) next = halvings() + tuning::kHalvingsForSpin;
    halvings_.store(std::clamp<int>(next, 0, tuning::kMostHalvings), relaxed);
  }
  void renew() { halvings_.store(0, relaxed); }

 private:
  [[nodiscard]] uint8_t halvings() const { return halvings_.load(relaxed); }

  std::atomic<uint8_t> halvings_{0};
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
