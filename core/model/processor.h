// P: the right to run fibers, with the queue and the timers that go with it.
#pragma once

#include <algorithm>
#include <new>
#include <span>

#include "core/model/chores.h"
#include "core/model/fiber_table.h"
#include "core/model/inbox.h"
#include "core/model/run_queue.h"
#include "core/model/shared_queue.h"
#include "core/model/timers.h"
#include "core/model/turn.h"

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

struct Processor;

// For thieves and core/sched/steal_ledger.cpp, on any M: the last time that work was split between
// this P and `partner`.
struct Split {
  std::atomic<Nanos> since{0};  // 0 once it is judged
  std::atomic<Processor*> partner{nullptr};
  std::atomic<Nanos> cost{0};  // if this P runs dry first
  // Its holder then, with that M's counts.
  std::atomic<const Machine*> holder{nullptr};
  std::atomic<Nanos> cpu_time{0};
  std::atomic<uint64_t> contentions{0};

  std::atomic<Nanos> alone_since{0};
};

// For the holder and core/sched/steal_ledger.cpp: the last fiber that the P was handed.
struct Gift {
  const Machine* taker = nullptr;  // null once it is judged
  Nanos pays_from = 0;
  uint64_t contentions = 0;
};

// For sysmon: what it saw in its last round.
struct alignas(64) LastRound {
  uint64_t switches = 0;
  Nanos quick_at = 0;  // when it last switched often, or kept nobody waiting
  uint64_t switches_at_tick = 0;
  uint64_t yields = 0;  // at the last tick
  Nanos storm_at = 0;   // when it last had a whole turn of them in a tick
  uint64_t call = 0;
  Nanos running_since = 0;
  Nanos call_since = 0;
  const Machine* holder = nullptr;  // at the last tick, if its CPU time was read then
  Nanos cpu_time = 0;
  Nanos lost = 0;  // of the time since `running_since`, what that M has spent off the cores
};

// The Link is for the list of idle Ps.
struct alignas(64) Processor : Link<Processor> {
  static constexpr uint32_t kQueueSlots = 256;

  solo::Atomic<Fiber*> run_next{nullptr};  // filled by the holder; emptied by anyone, atomically
  Counter switches;
  Chores chores;
  Counter yields;
  Turn turn;
  RunQueue<Fiber, kQueueSlots, solo::Atomic> queue;
  SharedQueue backlog;  // what comes after a full `queue`

  FiberCache spare_fibers;                     // the holder's
  std::atomic<Machine*> machine{nullptr};      // the holder; changes under the idle lock
  std::atomic<bool> is_in_service{false};      // likewise
  std::atomic<bool> is_in_yield_storm{false};  // sysmon's judgement
  RunTimer run_timer;
  std::atomic<uint64_t> switches_when_searched{0};
  Split split;
  Gift gift;
  Timers timers;
  Inbox inbox;
  LastRound seen;

  // For thieves.
  bool has_switched_since_last_look() {
    const uint64_t count = switches.get();
    if (count == switches_when_searched.load(relaxed)) return false;
    switches_when_searched.store(count, relaxed);
    return true;
  }

  // Not counting run_next.
  [[nodiscard]] uint32_t queued() const { return queue.size() + backlog.size(); }
  [[nodiscard]] bool has_work() const { return run_next.load(relaxed) != nullptr || queued() != 0; }
};

// Every P that there has been since activation. Only sysmon adds to them, and not all are in
// service.
class Processors {
 public:
  static constexpr size_t kMostLent = 1024;
  static constexpr size_t kMost = 1024 + kMostLent;

  constexpr Processors() = default;
  // There is none yet. Each P starts with the `standing` chores.
  Processors(std::span<Processor> room, size_t configured, uint32_t standing = 0)
      : room_(room), configured_(configured), standing_(standing) {}

  // Null if there is no room.
  Processor* grow() {
    const size_t count = size();
    if (count == room_.size()) return nullptr;
    auto* added = new (end()) Processor();
    added->chores.add(standing_ | kTickPassed);
    std::atomic_ref(size_).store(count + 1, release);
    return added;
  }

  [[nodiscard]] size_t size() const { return std::atomic_ref(size_).load(acquire); }
  [[nodiscard]] size_t configured() const { return configured_; }
  [[nodiscard]] bool are_many() const { return configured_ >= tuning::kManyProcessors; }
  [[nodiscard]] Processor* data() const { return room_.data(); }
  [[nodiscard]] Processor* begin() const { return data(); }
  [[nodiscard]] Processor* end() const { return data() + size(); }
  Processor& operator[](size_t index) const { return room_[index]; }

  // Its own iterator. Rejected: <ranges>, which with <memory> doubles the time to compile a file.
  struct Round {
    std::span<Processor> all;
    size_t at;

    [[nodiscard]] Round begin() const { return *this; }
    [[nodiscard]] size_t end() const { return at + all.size(); }
    Processor& operator*() const { return all[at % all.size()]; }
    void operator++() { ++at; }
    bool operator==(size_t end) const { return at == end; }
  };
  // All that there are now, going round from that index.
  [[nodiscard]] Round starting_at(size_t first) const { return {room_.first(size()), first}; }
  [[nodiscard]] size_t index_of(const Processor& processor) const { return &processor - data(); }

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
