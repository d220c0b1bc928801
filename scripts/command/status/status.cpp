// `weft status`: what weft is doing in a running process.
#include <iostream>

#include "scripts/command/process/fibers.h"
#include "scripts/command/status/formats.h"
#include "scripts/command/subcommands.h"

namespace weft::command {

const Usage kStatusUsage{
    .name = "status",
    .operands = "PID",
    .summary = "Show weft's state and counters in a running process.",
    .description =
        "Says whether weft is active, and if not why. Counts the fibers by state, place and wait "
        "reason, prints the counters so far, and watches for a moment to measure the run-queue "
        "delay and to guess whether weft helps. It only reads the process's memory, which takes "
        "the right to trace it.",
    .options = {{"json", "", "Print one JSON object, with the keys of the stats file and more."},
                {"prometheus", "", "Print metrics in Prometheus's text format."},
                {"sample", "MS", "Watch for so many milliseconds (default 100)."}},
    .example = "weft status --prometheus \"$(pidof mariadbd)\" >weft.prom",
};

namespace {

void count_fibers(Attached& process, Activity& activity) {
  for (const std::string_view state : kFiberStates) activity.by_state.emplace(state, 0);
  for (const std::string_view place : kPlaces) activity.by_place.emplace(place, 0);
  for (const FiberView& fiber : FiberReader(process.tracee, process.layout).look()) {
    ++activity.fibers;
    ++activity.by_state.find(name_of(fiber.state))->second;
    ++activity.by_place.find(name_of(fiber.place))->second;
    if (fiber.state == FiberState::waiting) ++activity.by_wait_reason[fiber.detail];
    if (fiber.state == FiberState::in_call) ++activity.by_call[fiber.detail];
  }
}

// Brings `counters` up to the end of that time.
Activity watch(Attached& process, SchedulerReader& scheduler, Counters& counters, Nanos length) {
  Activity activity;
  const Nanos cpu_time_before = process.tracee.cpu_time();
  const Nanos start = now();
  activity.queue_delay = measure_queue_delay(scheduler, length);
  const Nanos cpu_time = process.tracee.cpu_time() - cpu_time_before;
  const Counters before = std::exchange(counters, scheduler.counters());
  activity.effect = estimate_effect(before.totals, counters.totals, cpu_time, now() - start);
  activity.procs_in_service = scheduler.queues().in_service;
  activity.kernel_threads = process.tracee.thread_count();
  count_fibers(process, activity);
  return activity;
}

// The state is read last, so that it vouches for all the rest.
Status read_status(Attached& process, Nanos length) {
  SchedulerReader scheduler(process);
  Status status{};
  status.pid = process.tracee.pid();
  status.program = process.tracee.program();
  status.counters = scheduler.counters();
  if (process.standing().state == report::State::active)
    status.activity = watch(process, scheduler, status.counters, length);
  status.standing = process.standing();
  if (status.standing.state != report::State::active) status.activity.reset();
  return status;
}

}  // namespace

int status_command(const Arguments& arguments) {
  if (arguments.has("json") && arguments.has("prometheus"))
    throw Failure("--json and --prometheus exclude each other");
  const Nanos length = arguments.number("sample", 100, 1, 60'000) * kMillisecond;
  Attached process(pid_in(arguments, kStatusUsage));
  const auto format = arguments.has("json")         ? as_json
                      : arguments.has("prometheus") ? as_prometheus
                                                    : as_text;
  std::cout << format(read_status(process, length));
  return 0;
}

}  // namespace weft::command
