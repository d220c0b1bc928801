#include "scripts/command/status/scheduler.h"

#include <deque>

#include "core/model/global_queue.h"
#include "core/threads/machines.h"

namespace weft::command {

namespace {

// The pointers in it are the other process's. All zeros if it is not mapped.
template <class T>
class Copy {
 public:
  Copy(const Target& target, uint64_t address, size_t size = sizeof(T)) {
    target.read_now(address, bytes_.data(), std::min(size, sizeof(T)));
  }
  T& operator*() { return *reinterpret_cast<T*>(bytes_.data()); }
  T* operator->() { return &**this; }

 private:
  alignas(T) std::array<std::byte, sizeof(T)> bytes_{};
};

uint64_t address_of(const void* remote) { return reinterpret_cast<uint64_t>(remote); }

template <class Visit>
void for_each_processor(const Target& target, const Processors& all, Visit visit) {
  constexpr size_t kInOneRead = 16;
  const size_t count = std::min(all.size(), Processors::kMost);
  for (size_t first = 0; first < count; first += kInOneRead) {
    const size_t here = std::min(kInOneRead, count - first);
    Copy<std::array<Processor, kInOneRead>> some(
        target, address_of(all.data()) + first * sizeof(Processor), here * sizeof(Processor));
    std::ranges::for_each(std::span(*some).first(here), visit);
  }
}

void add_records(stats::Totals& sum, const Target& target, const DebugDescriptor& layout) {
  Copy<Processors> all(target, layout.processors);
  Copy<MachineList> list(target, layout.machines);
  sum.note_activation(all->configured(), list->peak());
  for_each_processor(target, *all, [&](const Processor& processor) { sum.add(processor); });
  MachineList::Iterator next = list->begin();
  for (size_t seen = 0; next != MachineList::end() && seen < kMostMachines; ++seen) {
    // Most of an M lies behind its link, and its counters lie before.
    Copy<Machine> machine(target, address_of(&*next), layout.machine_next + sizeof(uint64_t));
    sum.add(*machine);
    next = MachineList::Iterator(&*machine);
    ++next;
  }
}

void add_withdrawals(Counters& counters, Target& target, const DebugDescriptor& layout) {
  auto history = target.read_now<report::History>(layout.history);
  const std::string cause = target.read_string(address_of(history.dormant_because));
  history.dormant_because = cause.c_str();
  counters.times_dormant = history.times_dormant;
  history.for_each([&](const char* key, auto value) {
    Text<2048> json;
    counters.withdrawals.emplace_back(key, (json << value).view());
  });
}

}  // namespace

SchedulerReader::SchedulerReader(Attached& process)
    : tracee_(process.tracee), layout_(process.layout) {
  const std::string release = tracee_.read_string(layout_.release);
  if (release != WEFT_VERSION ||
      layout_.record_sizes != sizeof(stats::Tallies) + sizeof(Processor) + sizeof(Machine)) {
    throw tracee_.failure("runs another release or build of weft: " + quote(release));
  }
}

Counters SchedulerReader::counters() {
  Copy<stats::Tallies> tallies(tracee_, layout_.tallies);
  // A forked child has its parent's until it activates.
  const bool has_been_active = tallies->pid == tracee_.inner_pid();
  if (!has_been_active) std::construct_at(&*tallies);
  std::deque<std::string> causes;
  for (stats::BindingTally& binding : tallies->bindings) {
    if (binding.count == 0) continue;
    binding.why = causes.emplace_back(tracee_.read_string(address_of(binding.why))).c_str();
  }

  Counters counters;
  counters.totals = tallies->earlier;
  if (has_been_active) add_withdrawals(counters, tracee_, layout_);
  if (tallies->is_active) add_records(counters.totals, tracee_, layout_);
  counters.totals = tallies->added_to(counters.totals);
  Breakdown* rows = nullptr;
  tallies->for_each_breakdown(
      [&](const char* key) { rows = &counters.breakdowns[key]; },
      [&](std::string_view name, uint64_t count) { rows->emplace(name, count); });
  return counters;
}

Queues SchedulerReader::queues() const {
  read_standing(tracee_, layout_);  // fails if the process has ended
  Copy<GlobalQueues> shared(tracee_, layout_.global_queues);
  Queues queues{.queued = uint64_t{shared->ready.size()} + shared->hogs.size()};
  Copy<Processors> all(tracee_, layout_.processors);
  for_each_processor(tracee_, *all, [&](const Processor& processor) {
    queues.in_service += processor.is_in_service ? 1 : 0;
    queues.switches += processor.switches.get();
    // A copy may have a queue's two ends from different moments.
    if (processor.queued() <= kMostFibers) queues.queued += processor.queued();
    if (processor.run_next.load(relaxed) != nullptr) ++queues.queued;
  });
  return queues;
}

}  // namespace weft::command
