#include "scripts/command/status/effect.h"

#include <fmt/format.h>

namespace weft::command {

namespace {

// Orders of magnitude, against what kernel threads would have spent.
constexpr Nanos kSavedBySwitch = 2 * kMicrosecond;

struct Cost {
  const char* events;
  uint64_t stats::Totals::* count;
  Nanos each;
};

// A wait in the netpoller undoes the saving of the switch that follows it, and adds to it.
constexpr std::array kCosts{
    Cost{"trapped calls", &stats::Totals::traps, 3 * kMicrosecond},
    Cost{"hand-offs", &stats::Totals::handoffs, 8 * kMicrosecond},
    Cost{"preemptions", &stats::Totals::preemptions, 5 * kMicrosecond},
    Cost{"steals", &stats::Totals::steals, 3 * kMicrosecond},
    Cost{"waits in the netpoller", &stats::Totals::netpoll_waits, 3 * kMicrosecond},
};

// A process is idle below this share of a core, and an effect below the second is not worth naming.
constexpr int kIdlePercent = 1;
constexpr int kNotablePercent = 5;

}  // namespace

Effect estimate_effect(const stats::Totals& before, const stats::Totals& after, Nanos cpu_time,
                       Nanos length) {
  if (cpu_time * 100 < length * kIdlePercent)
    return {"idle", "The process is idle, so weft is neither helping nor costing."};
  const auto rise = [&](uint64_t stats::Totals::* count) {
    return static_cast<int64_t>(after.*count - before.*count);
  };
  const auto rate = [&](uint64_t stats::Totals::* count) {
    return fmt::group_digits(static_cast<int64_t>(1.0 * kSecond * rise(count) / length));
  };
  const auto time_of = [&](const Cost& cost) { return rise(cost.count) * cost.each; };

  Nanos saved = rise(&stats::Totals::switches) * kSavedBySwitch;
  for (const Cost& cost : kCosts) saved -= time_of(cost);
  if (saved * 100 >= cpu_time * kNotablePercent) {
    return {"helping",
            fmt::format("weft is probably helping: {} switches a second stay out of the kernel.",
                        rate(&stats::Totals::switches))};
  }
  if (-saved * 100 >= cpu_time * kNotablePercent) {
    const Cost worst = std::ranges::max(kCosts, {}, time_of);
    return {"costing",
            fmt::format("weft is probably costing: {} {} a second outweigh what switches save.",
                        rate(worst.count), worst.events)};
  }
  return {"neutral", "weft probably makes little difference here."};
}

}  // namespace weft::command
