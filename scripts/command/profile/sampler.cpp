#include "scripts/command/profile/sampler.h"

#include "scripts/command/process/mutex.h"

namespace weft::command {

namespace {

constexpr size_t kChosenOfAKind = 4;
constexpr size_t kChosenOnCpu = 16;  // many only where they are short of cores, and looks are rare

}  // namespace

Sampler::Sampler(Attached& process)
    : process_(process),
      reader_(process.tracee, process.layout),
      unwinder_(process.tracee, process.modules),
      cpu_time_at_start_(process.tracee.cpu_time()) {
  account_all(reader_.look());
  for (auto& [inner_id, thread] : samples_.threads) thread.times = {};
}

bool Sampler::is_on_cpu(const FiberView& fiber) {
  if (fiber.state != FiberState::in_call) return fiber.state == FiberState::running;
  return process_.tracee.state_of(process_.tracee.thread_known_as(fiber.machine_tid)) == 'R';
}

ThreadUse& Sampler::use_of(const FiberView& fiber) {
  ThreadUse& thread = samples_.threads[fiber.inner_id];
  thread.id = fiber.id;
  thread.name = fiber.name;
  return thread;
}

void Sampler::account(const FiberView& fiber) {
  const ThreadTimes times = reader_.times_of(fiber);
  if (times.on_core == 0) return;  // as for most of a crowd
  const auto [entry, is_new] = readings_.try_emplace(fiber.inner_id);
  Reading& last = entry->second;
  ThreadUse& thread = use_of(fiber);
  thread.is_lasting = !is_new;
  thread.times.on_core += std::max<Nanos>(times.on_core - last.times.on_core, 0);
  const uint64_t own_machine = fiber.place != Place::shared ? fiber.machine : 0;
  if (own_machine == last.own_machine) {
    thread.times.waiting_for_core +=
        std::max<Nanos>(times.waiting_for_core - last.times.waiting_for_core, 0);
  }
  last = {{std::max(times.on_core, last.times.on_core), times.waiting_for_core}, own_machine};
}

void Sampler::account_all(const std::vector<FiberView>& fibers) {
  for (const FiberView& fiber : fibers) account(fiber);
  samples_.process_cpu_time =
      std::max(samples_.process_cpu_time, process_.tracee.cpu_time() - cpu_time_at_start_);
}

WaitUse& Sampler::add_wait(const FiberView& fiber, const std::string& reason, Nanos time) {
  const Spent spent = fiber.state == FiberState::runnable ? Spent::queued : Spent::waiting;
  WaitUse& wait = samples_.waits[{fiber.inner_id, spent, reason}];
  wait.id = fiber.id;
  wait.name = fiber.name;
  wait.time += time;
  return wait;
}

// Counts `time` for each that waits. The kinds whose fibers move on soonest come first.
Sampler::Kind Sampler::choose(const std::vector<FiberView>& fibers, Nanos time) {
  std::array<Kind, 5> kinds;
  auto& [at_mutex, runnable, on_cpu, never_caught, waiting] = kinds;
  for (const FiberView& fiber : fibers) {
    if (is_on_cpu(fiber)) {
      on_cpu.push_back({&fiber, nullptr});
    } else if (const int32_t holder_id = mutex_holder_awaited_by(fiber, process_.tracee)) {
      at_mutex.push_back({&fiber, &add_wait(fiber, std::string(kMutex), time), holder_id});
    } else if (fiber.state == FiberState::runnable) {
      runnable.push_back({&fiber, &add_wait(fiber, "", time)});
    } else {
      WaitUse& wait = add_wait(fiber, fiber.detail, time);
      (wait.caught.empty() ? never_caught : waiting).push_back({&fiber, &wait});
    }
  }
  Kind chosen;
  for (const Kind& kind : kinds) {
    std::ranges::sample(kind, std::back_inserter(chosen),
                        &kind == &on_cpu ? kChosenOnCpu : kChosenOfAKind, random_);
  }
  return chosen;
}

// On a CPU, whichever fiber its M runs by then will do.
Wanted Sampler::want(const Seen& seen) {
  if (seen.wait == nullptr) return [this, &seen] { return reader_.look_on(seen.fiber->machine); };
  return [this, &before = *seen.fiber] {
    std::optional<FiberView> fiber = reader_.look_at(before.record);
    if (fiber && (fiber->state != before.state || fiber->detail != before.detail ||
                  fiber->wait_object != before.wait_object)) {
      fiber.reset();
    }
    return fiber;
  };
}

Wanted Sampler::want_holder(const Seen& seen, const std::vector<FiberView>& all) {
  const FiberView& waiter = *seen.fiber;
  const int32_t id = seen.holder_id;
  const auto holder = id == 0 ? all.end() : std::ranges::find_if(all, [id](const FiberView& fiber) {
    return fiber.id == id || fiber.inner_id == id;
  });
  const uint64_t record = holder != all.end() ? holder->record : 0;
  return [this, &waiter, id, record] {
    const bool holds = record != 0 && mutex_holder_awaited_by(waiter, process_.tracee) == id;
    return holds ? reader_.look_at(record) : std::nullopt;
  };
}

// A stack that ends outside every file may be in a library that is new.
Trace Sampler::trace_of(const Capture& capture) {
  Stack stack = unwinder_.unwind(capture.top);
  const bool is_known = std::ranges::all_of(
      stack, [this](uint64_t code) { return process_.modules.holding(code) != nullptr; });
  if (!is_known && looked_at_ - modules_read_at_ > kSecond) {
    modules_read_at_ = looked_at_;
    process_.modules.update(process_.tracee);
    stack = unwinder_.unwind(capture.top);
  }
  return {capture.fiber.id, capture.fiber.name, std::move(stack)};
}

void Sampler::record(const Seen& seen, const Capture& capture,
                     const std::optional<Capture>& holder) {
  if (seen.wait != nullptr) {
    ++seen.wait->caught[{trace_of(capture).stack,
                         holder.transform([this](const Capture& each) { return trace_of(each); })}];
  } else if (is_on_cpu(capture.fiber)) {
    ++use_of(capture.fiber).caught[trace_of(capture).stack];
  }
}

// Unwinding waits until all is copied, as the fibers move on.
void Sampler::look() {
  const Nanos before = std::exchange(looked_at_, now());
  const std::vector<FiberView> fibers = reader_.look();
  const Kind chosen = choose(fibers, looked_at_ - before);
  std::vector<Wanted> wanted;
  for (const Seen& seen : chosen) {
    wanted.push_back(want(seen));
    wanted.push_back(want_holder(seen, fibers));
  }
  const auto captures = capture_all(process_, reader_, wanted);
  process_.require_fibers();
  ++looks_;
  for (size_t index = 0; index < chosen.size(); ++index) {
    if (const auto& own = captures[2 * index]) record(chosen[index], *own, captures[2 * index + 1]);
  }
  account_all(fibers);
}

ProfileEntries Sampler::finish() { return entries_of(samples_, process_.modules); }

}  // namespace weft::command
