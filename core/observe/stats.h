// The counters behind WEFT_STATS and WEFT_SCHEDTRACE. Frequent events are counted per M.
#pragma once

#include "core/observe/counts.h"

namespace weft::stats {

// Only stats.cpp writes it.
extern constinit Tallies tallies;

Totals totals();

void count_handoff(long call_number);  // -1 for a page fault
void count_binding(const char* why);   // a string that lives for good

void count_placement(Cause cause, uint32_t placed_now);
void count_hindrance(Hindrance hindrance);

// The counts go on from one activation of a process to the next. A forked child starts from zero.
void begin_activation();
void end_activation();

// Whether this process has had one.
bool has_been_active();

// Appends the counters as JSON members, with no braces around them.
void write_members(TextWriter& out);

}  // namespace weft::stats
