// The scheduler's counters and queues in a live process. Its records are copied whole, and read
// through the library's own classes.
#pragma once

#include <map>

#include "core/observe/counts.h"
#include "scripts/command/process/attached.h"

namespace weft::command {

// Under the keys of the stats file.
using Breakdown = std::map<std::string, uint64_t, std::less<>>;
struct Counters {
  stats::Totals totals{};
  std::map<std::string, Breakdown, std::less<>> breakdowns;
  std::vector<std::pair<std::string, std::string>> withdrawals;  // each value is JSON
  uint64_t times_dormant = 0;
};

struct Queues {
  uint64_t in_service = 0;  // Ps
  uint64_t queued = 0;      // fibers that wait for one
  uint64_t switches = 0;
};

class SchedulerReader {
 public:
  // Fails unless the library is of our own release.
  explicit SchedulerReader(Attached& process);

  Counters counters();
  // Only while weft is active.
  [[nodiscard]] Queues queues() const;

 private:
  Tracee& tracee_;
  const DebugDescriptor& layout_;
};

}  // namespace weft::command
