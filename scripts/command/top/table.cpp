#include "scripts/command/top/table.h"

#include <fmt/format.h>

namespace weft::command {

namespace {

// The name is last, as nobody knows how wide a terminal draws it.
constexpr std::string_view kColumns = "{:>9}  {:<8}  {:<15}  {:<6}  {:>6}  {:>7}  {}";

std::string percent(double share) { return fmt::format("{:.1f}", share * 100); }

}  // namespace

Table::Table(const std::vector<ThreadRow>& threads, Arrangement arrangement)
    : by_name_(arrangement.by_name) {
  std::array<size_t, kFiberStates.size()> by_state{};
  double cpu = 0;
  lines_.reserve(threads.size());
  for (const ThreadRow& thread : threads) {
    ++by_state[std::to_underlying(thread.state)];
    cpu += thread.cpu;
    lines_.push_back({&thread, 1, thread.cpu, thread.delay});
  }
  summary_ = fmt::format("{} threads:", threads.size());
  for (size_t state = 0; state < by_state.size(); ++state)
    summary_ += fmt::format(" {} {},", by_state[state], kFiberStates[state]);
  summary_ += fmt::format(" CPU {}%", percent(cpu));
  if (by_name_) group();
  sort(arrangement.order);
}

void Table::group() {
  std::unordered_map<std::string_view, size_t> places;
  std::vector<Line> groups;
  for (const Line& line : lines_) {
    const auto [place, is_new] = places.try_emplace(line.shown->name, groups.size());
    if (is_new) groups.push_back({line.shown, 0, 0, 0});
    Line& group = groups[place->second];
    if (line.shown->state < group.shown->state) group.shown = line.shown;
    ++group.threads;
    group.cpu += line.cpu;
    group.delay += line.delay;
  }
  lines_ = std::move(groups);
}

void Table::sort(Order order) {
  const auto sort_by = [this](auto key) {
    std::ranges::sort(lines_, {},
                      [&](const Line& line) { return std::pair(key(line), line.shown->id); });
  };
  switch (order) {
    case Order::cpu: return sort_by([](const Line& line) { return -line.cpu; });
    case Order::delay: return sort_by([](const Line& line) { return -line.delay; });
    case Order::tid:
      return sort_by([](const Line& line) { return -static_cast<int64_t>(line.threads); });
    case Order::name:
      return sort_by([](const Line& line) { return std::string_view(line.shown->name); });
    case Order::state:
      return sort_by(
          [](const Line& line) { return std::tie(line.shown->state, line.shown->detail); });
  }
}

std::string Table::heading() const {
  return fmt::format(kColumns, by_name_ ? "THREADS" : "TID", "STATE", "REASON", "PLACE", "CPU%",
                     "QUEUED%", "NAME");
}

std::string Table::line(size_t index) const {
  const Line& line = lines_[index];
  const ThreadRow& thread = *line.shown;
  return fmt::format(kColumns, by_name_ ? line.threads : thread.id, name_of(thread.state),
                     thread.detail.empty() ? "-" : printable(thread.detail), name_of(thread.place),
                     percent(line.cpu), percent(line.delay), printable(thread.name));
}

}  // namespace weft::command
