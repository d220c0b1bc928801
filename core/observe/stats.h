// The counters behind WEFT_STATS and WEFT_SCHEDTRACE. Frequent events are counted per M.
#pragma once

#include <array>
#include <atomic>

#include "core/base/text.h"
#include "core/model/habits.h"

namespace weft::stats {

inline constexpr size_t kCallNumbers = 512;

struct Totals {
  uint64_t fibers_started, kernel_threads_peak, switches, steals, preemptions, handoffs,
      netpoll_waits, traps, bound_fibers, placements, placed_peak;
};

Totals totals();

void count_handoff(long call_number);  // -1 for a page fault
void count_binding(const char* why);   // a string that lives for good

void count_placement(Cause cause, uint32_t placed_now);

// Appends the counters as JSON members, with no braces around them. All are zero unless weft is
// active, since a forked child's memory still holds its parent's.
void write_members(TextWriter& out, bool is_active);

}  // namespace weft::stats
