// Samples a process. Each look sorts all its fibers into a few kinds, and takes the stacks of a few
// of each kind, chosen at random. So idle threads do not crowd out the few that wait for a mutex.
#pragma once

#include <random>

#include "scripts/command/process/attached.h"
#include "scripts/command/profile/capture.h"
#include "scripts/command/profile/samples.h"

namespace weft::command {

class Sampler {
 public:
  explicit Sampler(Attached& process);

  // Fails if the process has ended, or has no fibers any more.
  void look();
  [[nodiscard]] uint64_t looks() const { return looks_; }

  ProfileEntries finish();

 private:
  struct Seen {
    const FiberView* fiber;
    WaitUse* wait;  // null if it is on a CPU
    int32_t holder_id = 0;
  };
  using Kind = std::vector<Seen>;

  struct Reading {
    ThreadTimes times;
    uint64_t own_machine = 0;
  };

  bool is_on_cpu(const FiberView& fiber);
  WaitUse& add_wait(const FiberView& fiber, const std::string& reason, Nanos time);
  Kind choose(const std::vector<FiberView>& fibers, Nanos time);
  Wanted want(const Seen& seen);
  Wanted want_holder(const Seen& seen, const std::vector<FiberView>& all);
  void record(const Seen& seen, const Capture& capture, const std::optional<Capture>& holder);
  ThreadUse& use_of(const FiberView& fiber);
  void account(const FiberView& fiber);
  void account_all(const std::vector<FiberView>& fibers);
  Trace trace_of(const Capture& capture);

  Attached& process_;
  FiberReader reader_;
  Unwinder unwinder_;
  std::minstd_rand random_{std::random_device()()};
  StackSamples samples_;
  std::unordered_map<int32_t, Reading> readings_;  // the latest, by inner id
  Nanos cpu_time_at_start_;
  Nanos looked_at_ = now();
  Nanos modules_read_at_ = 0;
  uint64_t looks_ = 0;
};

}  // namespace weft::command
