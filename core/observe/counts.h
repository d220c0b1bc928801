// What weft counts, and the keys under which it is reported. This is plain data, so `weft status`
// can apply it to copies that it has taken from another process.
#pragma once

#include <array>
#include <atomic>

#include "core/base/call_names.h"
#include "core/base/text.h"
#include "core/model/machine.h"

namespace weft::stats {

inline constexpr size_t kCallNumbers = 512;

// By Cause.
inline constexpr std::array kCauses{
    "", "computing", "sleeping_in_kernel", "waiting_alone", "has_rivals", "chaos"};

// What turns a fast path off: see docs/stats.md.
enum class Hindrance : uint8_t {
  own_stack,
  changed_stack,
  wrapped_locks,
  no_rseq,
  write_protection,
  shared_thread_block,
  shared_memory_child,
  shared_descriptors,
};
inline constexpr std::array kHindrances{
    "own_stack",        "changed_stack",       "wrapped_locks",       "no_rseq",
    "write_protection", "shared_thread_block", "shared_memory_child", "shared_descriptors"};

struct Totals {
  uint64_t procs, fibers_started, kernel_threads_peak, switches, steals, preemptions, handoffs,
      netpoll_waits, traps, bound_fibers, placements, placed_peak;

  void add(const Machine& machine) {
    fibers_started += machine.counters.fibers_started.get();
    steals += machine.counters.steals.get();
    preemptions += machine.counters.preemptions.get();
    netpoll_waits += machine.counters.netpoll_waits.get();
    traps += machine.counters.traps.get();
  }
  void add(const Processor& processor) { switches += processor.switches.get(); }
  void note_activation(uint64_t processor_count, uint64_t most_machines) {
    procs = processor_count;
    kernel_threads_peak = std::max(kernel_threads_peak, most_machines);
  }

  // Calls `visit(key, count)`.
  template <class Visit>
  void for_each(Visit visit) const {
#define MEMBER(name) visit(#name, name)
    MEMBER(procs);
    MEMBER(fibers_started);
    MEMBER(kernel_threads_peak);
    MEMBER(switches);
    MEMBER(steals);
    MEMBER(preemptions);
    MEMBER(handoffs);
    MEMBER(netpoll_waits);
    MEMBER(traps);
    MEMBER(bound_fibers);
    MEMBER(placements);
    MEMBER(placed_peak);
#undef MEMBER
  }
};

struct BindingTally {
  std::atomic<const char*> why{nullptr};
  std::atomic<uint64_t> count{0};
};

// The rare events, which any thread counts here.
struct Tallies {
  std::array<std::atomic<uint64_t>, kCauses.size()> placements{};
  std::atomic<uint32_t> placed_peak{0};
  std::array<std::atomic<uint64_t>, kCallNumbers + 1> handoffs{};  // page faults come first
  std::array<BindingTally, 64> bindings{};
  std::array<std::atomic<uint64_t>, kHindrances.size()> hindrances{};
  Totals earlier{};  // what the Ms and Ps of earlier activations have counted
  long pid = 0;      // of the process that all this is about
  bool is_active = false;

  [[nodiscard]] Totals added_to(Totals sum) const {
    sum.placed_peak = placed_peak.load(relaxed);
    for (const auto& count : placements) sum.placements += count.load(relaxed);
    for (const auto& count : handoffs) sum.handoffs += count.load(relaxed);
    for (const BindingTally& binding : bindings) sum.bound_fibers += binding.count.load(relaxed);
    return sum;
  }

  // Calls `begin(key)` for each breakdown, and then `visit(name, count)` for its rows above zero.
  template <class Begin, class Visit>
  void for_each_breakdown(Begin begin, Visit visit) const {
    begin("handoff_calls");
    for (long number = -1; number < static_cast<long>(kCallNumbers); ++number) {
      const uint64_t count = handoffs[number + 1].load(relaxed);
      if (count == 0) continue;
      const char* known = number < 0 ? "page_fault" : name_of_call(number);
      Text<32> name;
      known != nullptr ? name << known : name << "syscall_" << number;
      visit(name.view(), count);
    }
    begin("bound_because");
    for (const BindingTally& binding : bindings) {
      if (const uint64_t count = binding.count.load(acquire)) visit(binding.why.load(), count);
    }
    const auto list = [&](const char* key, const auto& names, const auto& counts) {
      begin(key);
      for (size_t row = 0; row < names.size(); ++row) {
        if (const uint64_t count = counts[row].load(relaxed)) visit(names[row], count);
      }
    };
    list("placed_because", kCauses, placements);
    list("fast_path_off_because", kHindrances, hindrances);
  }
};

}  // namespace weft::stats
