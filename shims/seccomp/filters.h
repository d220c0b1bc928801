// What the program's seccomp filters leave to weft. Each filter is judged once, as it is installed,
// against own_calls.def. Filters cannot be removed, so what is forbidden stays so.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace weft::filters {

// What weft makes a call for. An active weft cannot do without kScheduling and kEmulating.
enum Purpose : uint16_t {
  kStarting = 1 << 0,
  kScheduling = 1 << 1,
  kFencing = 1 << 2,
  kPatching = 1 << 3,
  kFiles = 1 << 4,
  kEmulating = 1 << 5,
  kReporting = 1 << 6,
  kGuarding = 1 << 7,
  kWatchingSignals = 1 << 8,
  kSpawning = 1 << 9,    // kernel threads
  kIfTracing = 1 << 10,  // beside a purpose: only with WEFT_TRACE or WEFT_SCHEDTRACE
};

struct Judgement {
  uint16_t forbidden = 0;        // the purposes that have a call which the filter may not allow
  const char* reason = nullptr;  // names the first such call

  [[nodiscard]] bool forbids(unsigned purposes) const { return (forbidden & purposes) != 0; }
};

// Empty unless the call is a prctl or seccomp that can install a filter. Makes no system call.
// While weft is not active a bad address is fatal, so the kernel must have accepted the call.
std::optional<Judgement> judge(long number, const std::array<long, 6>& args);

void remember(const Judgement& judgement);

// The sum of what was remembered, whichever threads it applies to, and the number of filters.
Judgement so_far();
int64_t count();

// An inherited filter cannot be read. This tries the calls that can be made to no effect, and
// returns a reason if one is refused.
const char* probe();

}  // namespace weft::filters
