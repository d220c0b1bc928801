#include "core/sched/idle.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "core/monitor/sysmon.h"
#include "core/observe/cpu_time.h"
#include "core/poll/netpoll.h"
#include "core/sched/queues.h"
#include "core/sched/steal.h"

namespace weft::idle {
namespace {

// With two, the one that leaves with work need not wake a successor.
constexpr uint32_t kMostPollers = 2;
constexpr uint32_t kReserve = 64;  // so many fibers can block in the kernel while every P runs

struct alignas(64) State {
  SpinLock lock;  // guards every write here, and to `demand`
  List<Processor> processors;
  List<Machine> sleepers;  // the latest first, so that spare ones grow old
  std::atomic<uint32_t> pollers{0};
  std::atomic<Machine*> napper{nullptr};
  std::atomic<bool> summons{false};  // the next M to pass by becomes the searcher
  uint32_t in_service = 0;           // Ps; only sysmon changes it
  uint32_t workers = 0;
  uint32_t starting = 0;  // workers that have yet to pass by
};
constinit State state;

// These three need the lock.

bool answer_summons(Machine& machine) {
  if (!state.summons.load(relaxed)) return false;
  state.summons.store(false, relaxed);
  if (machine.searching) --demand.searching;
  machine.searching = true;
  return true;
}

void stop_searching(Machine& machine) {
  if (state.napper.load(relaxed) == &machine) state.napper.store(nullptr, relaxed);
  if (machine.searching) --demand.searching;
  machine.searching = false;
}

void push_processor(Processor& processor) {
  processor.machine.store(nullptr, relaxed);
  state.processors.push_front(processor);
  ++demand.processors;
}

Fiber& leave_with(Machine& machine, Fiber& fiber) {
  if (machine.searching) {
    const Locked locked(state.lock);
    stop_searching(machine);
  }
  cover();
  return fiber;
}

Fiber* sleep_in_netpoller(Machine& machine) {
  List<Fiber> woken;
  netpoll::poll(machine, true, woken);
  {
    const Locked locked(state.lock);
    --state.pollers;
    answer_summons(machine);
  }
  return start_on(machine, woken);
}

// Whoever takes the M off the list has made it the searcher.
void sleep_on_doorbell(Machine& machine, bool spare) {
  const auto retires = [&machine] {
    if (state.workers <= state.in_service || machine.has_children || roster::is_closed()) {
      return false;
    }
    --state.workers;
    return true;
  };
  const Nanos deadline = spare ? now() + kSpareLifetime : kNever;
  if (!machine.wait_as_spare(state.sleepers, state.lock, deadline, retires)) {
    roster::retire(machine);
  }
}

Fiber* rest(Machine& machine) {
  bool polls = false;
  bool spare = false;
  {
    const Locked locked(state.lock);
    if (answer_summons(machine)) return nullptr;
    stop_searching(machine);
    polls = state.pollers.load(relaxed) < std::min(kMostPollers, processor_count()) &&
            state.napper.load(relaxed) == nullptr;
    spare = state.workers > state.in_service;
    if (polls) {
      ++state.pollers;
    } else {
      state.sleepers.push_front(machine);
    }
  }
  cover();  // the last look; it may wake this very M
  if (polls) return sleep_in_netpoller(machine);
  sleep_on_doorbell(machine, spare);
  return nullptr;
}

}  // namespace

void reset() {
  std::construct_at(&state);
  std::construct_at(&demand);
  for (Processor& processor : processors) push_processor(processor);
  state.in_service = processors.size();
}

void wake_searcher() {
  Machine* sleeper = nullptr;
  {
    const Locked locked(state.lock);
    if (processor_count() == 0 || demand.searching.load(relaxed) != 0) return;
    ++demand.searching;
    sleeper = state.sleepers.pop_front();
    (sleeper != nullptr ? sleeper->searching = true : state.summons = true);
  }
  if (sleeper != nullptr) return sleeper->ring();
  state.pollers.load() != 0 ? netpoll::ring() : sysmon::wake();
}

void global_work_queued() {
  work_queued();
  if (Machine* napper = state.napper.load()) napper->ring();
}

void cover() {
  if (processor_count() == 0 || demand.searching.load() != 0) return;
  if (state.pollers.load() == 0 || any_work_queued()) wake_searcher();
}

bool acquire_processor(Machine& machine) {
  {
    const Locked locked(state.lock);
    machine.processor = state.processors.pop_front();
    if (machine.processor == nullptr) return false;
    machine.processor->machine.store(&machine, relaxed);
    --demand.processors;
  }
  solo::join();
  if (demand.processors.load() == 0) sysmon::notice_activity();
  return true;
}

void release_processor(Processor& processor) {
  solo::leave();
  const Locked locked(state.lock);
  push_processor(processor);
}

bool all_idle() { return demand.processors.load() == state.in_service; }

void add_processor(Processor& processor) {
  {
    const Locked locked(state.lock);
    ++state.in_service;
    push_processor(processor);
  }
  cover();
}

Processor* remove_processor() {
  const Locked locked(state.lock);
  if (state.processors.empty() || state.processors.front()->has_work()) return nullptr;
  --state.in_service;
  --demand.processors;
  return state.processors.pop_front();
}

Fiber& wait_for_work(Machine& machine) {
  if (Processor* processor = std::exchange(machine.processor, nullptr)) {
    note_running_dry(*processor);
    solo::leave();
    const Locked locked(state.lock);
    push_processor(*processor);
    // More searchers than half the busy Ps would only get in each other's way.
    machine.searching = 2 * demand.searching.load(relaxed) <= state.in_service - processor_count();
    if (machine.searching) ++demand.searching;
  } else if (!std::exchange(machine.has_reported, true)) {
    const Locked locked(state.lock);
    --state.starting;
    answer_summons(machine);
  }
  for (;;) {
    Fiber* fiber = machine.searching ? search(machine) : nullptr;
    if (state.napper.load(relaxed) == &machine) charge_cpu_time(machine, nullptr);
    if (fiber == nullptr) fiber = rest(machine);
    if (fiber != nullptr) return leave_with(machine, *fiber);
  }
}

bool nap(Machine& machine, Nanos until) {
  if (state.napper.load(relaxed) != &machine) {
    const Locked locked(state.lock);
    if (state.napper.load(relaxed) != nullptr) return false;
    state.napper.store(&machine);  // before the look below; pairs with global_work_queued()
  }
  if (state.pollers.load(relaxed) != 0) netpoll::ring();
  solo::begin_if_alone();
  if (global.empty()) machine.sleep(until);
  return true;
}

bool someone_polls() { return state.pollers.load(relaxed) != 0; }

void pass_bell_on() {
  if (state.summons.load() && someone_polls()) netpoll::ring();
}

bool worker_wanted() {
  if (!state.summons.load()) return false;
  const Locked locked(state.lock);
  return state.summons.load(relaxed) && state.pollers.load(relaxed) == 0 && state.starting == 0;
}

bool start_worker() {
  const auto count = [](int change) {
    const Locked locked(state.lock);
    state.workers += change;
    state.starting += change;
  };
  count(1);
  if (roster::start(Role::worker) != nullptr) return true;
  count(-1);
  return false;
}

void share_idle_queues() {
  const solo::Player player;
  List<Fiber> stranded;
  {
    const Locked locked(state.lock);
    for (Processor* each = state.processors.front(); each != nullptr;
         each = state.processors.after(*each)) {
      while (Fiber* fiber = take_local(*each)) stranded.push_back(*fiber);
    }
  }
  submit(stranded);
}

void start_last_workers() {
  const auto start_and_close = [](void*) {
    for (size_t left = processors.size() + kReserve; left != 0 && start_worker();) --left;
    roster::close();
  };
  sysmon::run(start_and_close, nullptr);
  spin_until([] {
    const Locked locked(state.lock);
    return state.starting == 0;
  });
}

}  // namespace weft::idle
