// What weft did in this process, for WEFT_STATS.
#pragma once

#include <atomic>
#include <cstdint>

namespace weft::report {

enum class State : uint8_t { dormant, active, aside };

// Changed only while the process has one thread.
extern constinit State state;
extern constinit const char* reason;  // for standing aside

// The process is new: at load, and in a forked child.
void begin(const char* program);

// Writes the file if it is wanted and not yet written. Runs anywhere, also as the process dies.
enum class Chance : bool { last, not_last };  // a failure is reported only at the last
void write_stats(Chance chance = Chance::last);

// An active process is about to end. Writes the stats; after a failure, WEFT_HOLD then stops it.
void at_end(bool failed);

}  // namespace weft::report
