#include "scripts/command/top/watch.h"

namespace weft::command {

Watch::Watch(Attached& process)
    : process_(process),
      reader_(process.tracee, process.layout),
      pace_(10 * kMillisecond, Pace::Thrift::thrifty) {
  finish_interval();
}

std::vector<FiberView> Watch::count_runnable() {
  std::vector<FiberView> fibers = reader_.look();
  process_.require_fibers();
  ++looks_;
  for (const FiberView& fiber : fibers) {
    if (fiber.state == FiberState::runnable) ++times_runnable_[fiber.inner_id];
  }
  return fibers;
}

void Watch::look() { count_runnable(); }

std::vector<ThreadRow> Watch::finish_interval() {
  const Nanos time = now();
  const auto share = [length = time - std::exchange(started_at_, time)](Nanos part) {
    return std::clamp(static_cast<double>(part) / static_cast<double>(length), 0.0, 1.0);
  };
  std::vector<FiberView> fibers = count_runnable();
  std::vector<ThreadRow> rows;
  rows.reserve(fibers.size());
  // Only those that have run, as most of a crowd has not.
  std::unordered_map<int32_t, Start> ends;
  for (FiberView& fiber : fibers) {
    const Start end{reader_.times_of(fiber), fiber.machine, fiber.place};
    if (end.times.on_core != 0) ends[fiber.inner_id] = end;
    const auto known = starts_.find(fiber.inner_id);
    const Start start = known != starts_.end() ? known->second : Start{};
    const auto runnable = times_runnable_.find(fiber.inner_id);
    double delay = runnable != times_runnable_.end() ? 1.0 * runnable->second / looks_ : 0;
    if (start.place != Place::shared && start.machine == end.machine)
      delay += share(end.times.waiting_for_core - start.times.waiting_for_core);
    rows.push_back({fiber.id, std::move(fiber.name), fiber.state, std::move(fiber.detail),
                    fiber.place, share(end.times.on_core - start.times.on_core),
                    std::min(delay, 1.0)});
  }
  starts_ = std::move(ends);
  times_runnable_.clear();
  looks_ = 0;
  return rows;
}

}  // namespace weft::command
