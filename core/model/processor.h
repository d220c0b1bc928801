// P: the right to run fibers, with the queue and the timers that go with it.
#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "core/model/chores.h"
#include "core/model/fiber_table.h"
#include "core/model/run_queue.h"
#include "core/model/shared_queue.h"
#include "core/model/timers.h"

namespace weft {

// A counter with one writer at a time, that anyone may read.
class Counter {
 public:
  void operator+=(uint64_t amount) { value_.store(value_.load(relaxed) + amount, relaxed); }
  void operator++() { *this += 1; }
  [[nodiscard]] uint64_t get() const { return value_.load(relaxed); }

 private:
  std::atomic<uint64_t> value_{0};
};

// For core/sched/queues.h, on the M that holds the P.
struct Turns {
  uint32_t streak = 0;         // picks from run_next in a row
  uint32_t shared_streak = 0;  // looks at the global queues since the P's own had a turn
  Nanos hogs_wait_until = 0;   // while lighter fibers are runnable
};

struct Processor;

// For core/sched/steal.cpp, on any M: the last time that work was split between this P and
// `partner`.
struct LastSteal {
  std::atomic<Nanos> pays_off_at{0};
  std::atomic<Processor*> partner{nullptr};
  std::atomic<uint64_t> contentions{0};
  std::atomic<uint64_t> switches_when_searched{0};
};

// For sysmon: what it saw in its last round.
struct alignas(64) LastRound {
  uint64_t switches = 0;
  uint64_t call = 0;
  Nanos running_since = 0;
  Nanos call_since = 0;
  Nanos cpu_time = 0;
};

// The Link is for the list of idle Ps.
struct alignas(64) Processor : Link<Processor> {
  solo::Atomic<Fiber*> run_next{nullptr};  // filled by the holder; emptied by anyone, atomically
  Counter switches;
  Chores chores;
  Turns turns;
  RunQueue<Fiber, 256, solo::Atomic> queue;
  SharedQueue backlog;  // what comes after a full `queue`, and what other Ps send

  FiberCache spare_fibers;                 // the holder's
  std::atomic<Machine*> machine{nullptr};  // the holder; changes under the idle lock
  std::atomic<bool> is_in_service{false};  // likewise
  LastSteal last_steal;
  Timers timers;
  LastRound seen;

  // Not counting run_next.
  [[nodiscard]] uint32_t queued() const { return queue.size() + backlog.size(); }
  [[nodiscard]] bool has_work() const { return run_next.load(relaxed) != nullptr || queued() != 0; }
};

// Every P that there has been since activation. Only sysmon adds to them, and not all are in
// service.
class Processors {
 public:
  static constexpr size_t kMostLent = 1024;

  constexpr Processors() = default;
  // There is none yet. Each P starts with the `standing` chores.
  Processors(std::span<Processor> room, size_t configured, uint32_t standing = 0)
      : room_(room), configured_(configured), standing_(standing) {}

  // Null if there is no room.
  Processor* grow() {
    const size_t count = size();
    if (count == room_.size()) return nullptr;
    Processor* added = std::construct_at(end());
    added->chores.add(standing_ | kTickPassed);
    std::atomic_ref(size_).store(count + 1, release);
    return added;
  }

  [[nodiscard]] size_t size() const { return std::atomic_ref(size_).load(acquire); }
  [[nodiscard]] size_t configured() const { return configured_; }
  [[nodiscard]] Processor* data() const { return room_.data(); }
  [[nodiscard]] Processor* begin() const { return data(); }
  [[nodiscard]] Processor* end() const { return data() + size(); }
  Processor& operator[](size_t index) const { return room_[index]; }

  [[nodiscard]] bool have_work() const { return std::ranges::any_of(*this, &Processor::has_work); }

  void give_chores(uint32_t chores) const {
    for (Processor& processor : *this) processor.chores.add(chores);
  }

 private:
  std::span<Processor> room_;
  size_t configured_ = 0;
  uint32_t standing_ = 0;
  mutable size_t size_ = 0;
};

inline constinit Processors processors;

}  // namespace weft
