#include "scripts/command/status/queue_delay.h"

#include <sys/prctl.h>

#include <cmath>

#include "scripts/command/process/pace.h"

namespace weft::command {

namespace {

constexpr Nanos kProbePeriod = 2 * kMillisecond;
constexpr Nanos kShortestSleep = 20 * kMicrosecond;

struct Probe {
  Nanos delay;
  Nanos stands_for;  // until the next one, so that a long delay is not undercounted
};

// Each look waits as long again as the probe has taken, so a long delay costs few of them.
Nanos time_queue(const SchedulerReader& scheduler, Nanos deadline) {
  const Queues first = scheduler.queues();
  if (first.queued == 0) return 0;
  const Nanos start = now();
  Nanos elapsed = 0;
  uint64_t served = 0;
  for (;;) {
    const uint64_t served_before =
        std::exchange(served, scheduler.queues().switches - first.switches);
    const Nanos elapsed_before = std::exchange(elapsed, now() - start);
    if (served >= first.queued) {
      const double part = static_cast<double>(first.queued - served_before) /
                          static_cast<double>(served - served_before);
      return std::llround(std::lerp(elapsed_before, elapsed, part));
    }
    if (start + elapsed >= deadline) return elapsed;
    sleep_for(std::min(std::max(elapsed, kShortestSleep), deadline - start - elapsed));
  }
}

// They are in order of delay.
Nanos percentile(const std::vector<Probe>& probes, int percent) {
  Nanos total = 0;
  for (const Probe& probe : probes) total += probe.stands_for;
  Nanos so_far = 0;
  for (const Probe& probe : probes) {
    so_far += probe.stands_for;
    if (so_far * 100 >= total * percent) return probe.delay;
  }
  return 0;
}

}  // namespace

QueueDelay measure_queue_delay(const SchedulerReader& scheduler, Nanos length) {
  prctl(PR_SET_TIMERSLACK, 1);
  std::vector<Probe> probes;
  Pace pace(kProbePeriod, Pace::Thrift::thrifty);
  const Nanos end = now() + length;
  do {
    const Nanos delay = time_queue(scheduler, end + length);
    const Nanos rest = pace.rest();
    probes.push_back({delay, delay + rest});
    sleep_for(std::min(rest, end - now()));
  } while (now() < end);
  std::ranges::sort(probes, {}, &Probe::delay);
  return {percentile(probes, 50), percentile(probes, 99)};
}

}  // namespace weft::command
