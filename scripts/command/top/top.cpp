// `weft top`: a live table of a process's threads.
#include <fmt/ranges.h>
#include <unistd.h>

#include <iostream>

#include "scripts/command/subcommands.h"
#include "scripts/command/top/screen.h"

namespace weft::command {

const Usage kTopUsage{
    .name = "top",
    .operands = "PID",
    .summary = "Show a live table of a running process's threads.",
    .description =
        "Lists each thread with the tid that the program knows it by, its state, wait reason and "
        "place, its share of one core, and the share of its time for which it was ready and had to "
        "wait. The keys c, d, t, n and s sort, g groups by name, the arrows scroll and q quits. It "
        "only reads the process's memory, which takes the right to trace it.",
    .options = {{"once", "", "Print one plain table, as it does anyway without a terminal."},
                {"sort", "KEY", "Sort by cpu (the default), delay, tid, name or state."},
                {"group", "", "Show one line for all the threads of a name."},
                {"interval", "MS", "Measure over so many milliseconds (default 1000)."}},
    .example = "weft top --once \"$(pidof java)\" | head",
};

namespace {

Arrangement arrangement_in(const Arguments& arguments) {
  const std::string key = arguments.text("sort").value_or("cpu");
  const auto* order = std::ranges::find(kOrders, key);
  if (order == kOrders.end())
    throw Failure(
        fmt::format("--sort takes one of {}, not {}", fmt::join(kOrders, ", "), quote(key)));
  return {static_cast<Order>(order - kOrders.begin()), arguments.has("group")};
}

// False if `rest(length)` has said so.
template <class Rest>
bool look_for(Nanos interval, Watch& watch, Rest rest) {
  const Deadline end = Deadline::after(interval);
  while (rest(std::min(watch.rest(), end.remaining()))) {
    if (end.remaining() == 0) return true;
    watch.look();
  }
  return false;
}

void print_once(Watch& watch, Nanos interval, const std::string& title, Arrangement arrangement) {
  look_for(interval, watch, [](Nanos length) {
    sleep_for(length);
    return true;
  });
  const std::vector<ThreadRow> threads = watch.finish_interval();
  const Table table(threads, arrangement);
  std::cout << title << '\n' << table.summary() << '\n' << table.heading() << '\n';
  for (size_t index = 0; index < table.size(); ++index) std::cout << table.line(index) << '\n';
}

}  // namespace

int top_command(const Arguments& arguments) {
  const Arrangement arrangement = arrangement_in(arguments);
  const Nanos interval = arguments.number("interval", 1000, 10, 3'600'000) * kMillisecond;
  Attached process(pid_in(arguments, kTopUsage));
  process.require_fibers();
  const std::string title =
      fmt::format("Process {} {}", process.tracee.pid(), quote(process.tracee.program()));
  Watch watch(process);
  if (arguments.has("once") || isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0) {
    print_once(watch, interval, title, arrangement);
    return 0;
  }
  Screen screen(title, arrangement);
  while (look_for(interval, watch, [&](Nanos length) { return screen.serve_keys(length); }))
    screen.show(watch.finish_interval());
  return 0;
}

}  // namespace weft::command
