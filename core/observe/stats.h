// The counters behind WEFT_STATS and WEFT_SCHEDTRACE. Frequent events are counted per M.
#pragma once

#include <array>
#include <atomic>

#include "core/base/text.h"

namespace weft::stats {

inline constexpr size_t kCallNumbers = 512;

struct Totals {
  uint64_t fibers_started, kernel_threads_peak, switches, steals, preemptions, handoffs,
      netpoll_waits, traps, bound_fibers;
};

void reset();
// In a process that is not active: its memory may hold the counters of one that was.
void forget_parent();
Totals totals();

void count_handoff(long call_number);  // -1 for a page fault
void count_binding(const char* why);   // a string that lives for good

// Appends the counters as JSON members, with no braces around them.
void write_members(TextWriter& out, const char* (*name_of_call)(long));

}  // namespace weft::stats
