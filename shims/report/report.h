// What weft did in this process, for WEFT_STATS.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

namespace weft::report {

enum class State : uint8_t { dormant, active, aside, given_back };

inline std::string_view name_of(State state) {
  constexpr std::array<std::string_view, 4> kNames{"dormant", "active", "aside", "given_back"};
  return kNames[static_cast<size_t>(state)];
}

// Changed only while the process has one thread, or all are stopped.
extern constinit State state;
extern constinit const char* reason;  // for standing aside, or for the last withdrawal

// The process is new: at load, and in a forked child.
void begin(const char* program);

// weft has gone dormant again, or has given the threads back. Writes the file, as it will not see
// the process end.
void note_withdrawal(const char* why, bool is_dormant);

// From then until the next activation resets the records.
bool has_withdrawn();

// Writes the file if it is wanted and not yet written. Runs anywhere, also as the process dies.
enum class Chance : bool { last, not_last };  // a failure is reported only at the last
void write_stats(Chance chance = Chance::last);

// An active process is about to end. Writes the stats; after a failure, WEFT_HOLD then stops it.
void at_end(bool failed);

}  // namespace weft::report
