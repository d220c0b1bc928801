#include "core/observe/stats.h"

#include <memory>
#include <utility>

#include "core/base/lasting.h"
#include "core/threads/machines.h"

namespace weft::stats {

WEFT_LASTING Tallies tallies;

namespace {

Totals counted_by_records() {
  Totals sum = tallies.earlier;
  if (!tallies.is_active) return sum;
  sum.note_activation(processors.configured(), machines.peak());
  for (const Machine& machine : machines) sum.add(machine);
  for (const Processor& processor : processors) sum.add(processor);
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

void count_hindrance(Hindrance hindrance) {
  tallies.hindrances[static_cast<size_t>(hindrance)].fetch_add(1, relaxed);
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

Totals totals() { return tallies.added_to(counted_by_records()); }

void write_members(TextWriter& out) {
  const bool is_own = has_been_active();
  std::string_view separator;
  (is_own ? totals() : Totals{}).for_each([&](std::string_view key, uint64_t count) {
    out << std::exchange(separator, ", ") << Quoted{key} << ": " << count;
  });
  std::string_view closing;
  tallies.for_each_breakdown(
      [&](std::string_view key) {
        out << std::exchange(closing, "}") << ", " << Quoted{key} << ": {";
        separator = "";
      },
      [&](std::string_view name, uint64_t count) {
        if (is_own) out << std::exchange(separator, ", ") << Quoted{name} << ": " << count;
      });
  out << closing;
}

}  // namespace weft::stats
