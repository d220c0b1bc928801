#include "core/observe/stats.h"

#include <algorithm>
#include <memory>
#include "core/base/call_names.h"
#include "core/base/lasting.h"
#include "core/threads/machines.h"

namespace weft::stats {
namespace {

struct BindingTally {
  std::atomic<const char*> why{nullptr};
  std::atomic<uint64_t> count{0};
};

// By Cause.
constexpr std::array kCauses{"",           "computing", "sleeping_in_kernel", "waiting_alone",
                             "has_rivals", "chaos"};

struct Tallies {
  std::array<std::atomic<uint64_t>, kCauses.size()> placements{};
  std::atomic<uint32_t> placed_peak{0};
  std::array<std::atomic<uint64_t>, kCallNumbers + 1> handoffs{};  // page faults come first
  std::array<BindingTally, 64> bindings{};
  Totals earlier{};  // what the Ms and Ps of earlier activations have counted
  long pid = 0;      // of the process that all this is about
  bool is_active = false;
};

WEFT_LASTING Tallies tallies;

Totals counted_by_records() {
  Totals sum = tallies.earlier;
  if (!tallies.is_active) return sum;
  sum.procs = processors.configured();
  sum.kernel_threads_peak = std::max<uint64_t>(sum.kernel_threads_peak, machines.peak());
  for (const Machine& machine : machines) {
    sum.fibers_started += machine.counters.fibers_started.get();
    sum.steals += machine.counters.steals.get();
    sum.preemptions += machine.counters.preemptions.get();
    sum.netpoll_waits += machine.counters.netpoll_waits.get();
    sum.traps += machine.counters.traps.get();
  }
  for (const Processor& processor : processors) sum.switches += processor.switches.get();
  return sum;
}

}  // namespace

void count_handoff(long call_number) {
  tallies.handoffs[static_cast<size_t>(call_number + 1) % tallies.handoffs.size()].fetch_add(
      1, relaxed);
}

void count_binding(const char* why) {
  for (BindingTally& binding : tallies.bindings) {
    const char* known = nullptr;
    if (binding.why.compare_exchange_strong(known, why) || std::string_view(known) == why) {
      ++binding.count;
      return;
    }
  }
}

void count_placement(Cause cause, uint32_t placed_now) {
  ++tallies.placements[static_cast<size_t>(cause)];
  uint32_t peak = tallies.placed_peak.load(relaxed);
  while (peak < placed_now && !tallies.placed_peak.compare_exchange_weak(peak, placed_now)) {
  }
}

bool has_been_active() { return tallies.pid == sys::call(SYS_getpid); }

void begin_activation() {
  if (!has_been_active()) std::construct_at(&tallies)->pid = sys::call(SYS_getpid);
  tallies.is_active = true;
}

void end_activation() {
  tallies.earlier = counted_by_records();
  tallies.is_active = false;
}

Totals totals() {
  Totals sum = counted_by_records();
  sum.placed_peak = tallies.placed_peak.load(relaxed);
  for (const auto& count : tallies.placements) sum.placements += count.load(relaxed);
  for (const auto& count : tallies.handoffs) sum.handoffs += count.load(relaxed);
  for (const BindingTally& binding : tallies.bindings)
    sum.bound_fibers += binding.count.load(relaxed);
  return sum;
}

void write_members(TextWriter& out) {
  const bool is_active = has_been_active();
  const Totals sum = is_active ? totals() : Totals{};
  out << "\"procs\": " << sum.procs;
#define MEMBER(name) out << ", \"" #name "\": " << sum.name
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
  std::string_view separator;
  out << ", \"handoff_calls\": {";
  for (long number = -1; is_active && number < static_cast<long>(kCallNumbers); ++number) {
    const uint64_t count = tallies.handoffs[number + 1].load(relaxed);
    if (count == 0) continue;
    const char* name = number < 0 ? "page_fault" : name_of_call(number);
    out << separator << '"';
    name != nullptr ? out << name : out << "syscall_" << number;
    out << "\": " << count;
    separator = ", ";
  }
  separator = "";
  out << "}, \"bound_because\": {";
  for (const BindingTally& binding : tallies.bindings) {
    if (!is_active || binding.count.load(relaxed) == 0) continue;
    out << separator << Quoted{binding.why.load()} << ": " << binding.count.load(relaxed);
    separator = ", ";
  }
  separator = "";
  out << "}, \"placed_because\": {";
  for (size_t cause = 0; is_active && cause < kCauses.size(); ++cause) {
    const uint64_t count = tallies.placements[cause].load(relaxed);
    if (count == 0) continue;
    out << separator << Quoted{kCauses[cause]} << ": " << count;
    separator = ", ";
  }
  out << '}';
}

}  // namespace weft::stats
