// What weft did in this process, for WEFT_STATS.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "core/base/clock.h"
#include "core/base/text.h"

namespace weft::report {

enum class State : uint8_t { dormant, active, aside, given_back };

inline std::string_view name_of(State state) {
  constexpr std::array<std::string_view, 4> kNames{"dormant", "active", "aside", "given_back"};
  return kNames[static_cast<size_t>(state)];
}

// Changed only while the process has one thread, or all are stopped.
extern constinit State state;
extern constinit const char* reason;  // for standing aside, or for the last withdrawal

// Changed likewise. `weft status` copies it from outside.
struct History {
  Nanos started_at = 0;  // both on the wall clock
  Nanos withdrawn_at = 0;
  uint64_t times_dormant = 0;
  const char* dormant_because = nullptr;

  // Visits each key of the stats file that it has, with its number or text.
  template <class Visit>
  void for_each(Visit visit) const {
    if (withdrawn_at == 0) return;
    visit("withdrawn_at_ms", (withdrawn_at - started_at) / kMillisecond);
    if (times_dormant == 0) return;
    visit("times_dormant", times_dormant);
    visit("dormant_because", Quoted{dormant_because});
  }
};
extern constinit History history;

// The process is new: at load, and in a forked child.
void begin(const char* program);

// At a first activation. Nothing tells weft of a fork while it is dormant.
void forget_withdrawals();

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
