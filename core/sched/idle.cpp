#include "core/sched/idle.h"

#include <algorithm>

#include "core/config/settings.h"
#include "core/model/global_queue.h"

#include "core/sched/places.h"
#include "core/sched/steal_ledger.h"
#include "core/threads/cores.h"
#include "core/threads/machines.h"

namespace weft::idle {
namespace {

struct alignas(64) State {
  SpinLock<Rank::idle> lock;                 // guards every write here, and to `demand`
  std::atomic<bool> searcher_wanted{false};  // the next worker to pass by becomes it
  std::atomic<uint32_t> pollers{0};
  List<Processor> processors;
  List<Processor> out_of_service;
  List<Machine> sleepers;               // the latest first, so that spare ones grow old
  std::atomic<uint32_t> in_service{0};  // Ps
  std::atomic<uint32_t> wanted_in_service{0};
  std::atomic<Nanos> withheld_until{0};  // until then, `wanted_in_service` is not sysmon's to raise

  uint32_t workers = 0;
  uint32_t starting = 0;  // workers that have yet to pass by
};
constinit State state;

bool search_if_wanted(Machine& machine) {
  state.lock.assert_held();
  if (!state.searcher_wanted.load(relaxed)) return false;
  state.searcher_wanted.store(false, relaxed);
  if (machine.idle.is_searching()) --demand.searching;
  machine.idle.set_searching(true);
  return true;
}

void start_searching(Machine& machine) {
  state.lock.assert_held();
  machine.idle.set_searching(true);
  ++demand.searching;
}

void stop_searching(Machine& machine) {
  state.lock.assert_held();

  if (machine.idle.is_searching()) --demand.searching;
  machine.idle.set_searching(false);
}

// With many Ps it takes too long to find out, and with lent ones there is none.
bool may_have_free_core() {
  return !processors.are_many() && state.in_service.load(relaxed) <= processors.configured();
}

// Makes it a searcher. The caller wakes it once the lock is released.
Machine* take_sleeper() {
  state.lock.assert_held();
  Machine* sleeper = may_have_free_core() ? cores::find_on_free_core(state.sleepers) : nullptr;
  if (sleeper == nullptr) sleeper = state.sleepers.front();
  if (sleeper == nullptr) return nullptr;
  state.sleepers.remove(*sleeper);
  start_searching(*sleeper);
  return sleeper;
}

// As a searcher. False if no worker sleeps.
bool wake_sleeper() {
  state.lock.lock();
  Machine* sleeper = take_sleeper();
  state.lock.unlock();
  if (sleeper != nullptr) sleeper->sleeper.wake();
  return sleeper != nullptr;
}

void push_processor(Processor& processor) {
  state.lock.assert_held();
  processor.machine.store(nullptr, relaxed);
  const bool stays =
      state.in_service.load(relaxed) <= state.wanted_in_service || processor.has_work();
  processor.is_in_service.store(stays, relaxed);
  (stays ? state.processors : state.out_of_service).push_front(processor);
  stays ? ++demand.processors : --state.in_service;
}

// Returns how many Ps too many are in service, all of them busy.
uint32_t change_service(uint32_t wanted) {
  state.lock.assert_held();
  if (state.withheld_until != 0) wanted = std::min<uint32_t>(wanted, state.wanted_in_service);
  state.wanted_in_service = wanted;
  while (state.in_service < wanted) {
    Processor* added =
        state.out_of_service.empty() ? processors.grow() : state.out_of_service.pop_front();
    if (added == nullptr) return 0;
    ++state.in_service;
    added->chores.take(kStandDown);
    push_processor(*added);
  }
  while (state.in_service > wanted && !state.processors.empty() &&
         !state.processors.front()->has_work()) {
    --demand.processors;
    push_processor(*state.processors.pop_front());
  }
  return state.in_service - wanted;
}

uint32_t workers_to_keep() { return std::max<uint32_t>(state.in_service, processors.configured()); }

void sleep_in_netpoller(Machine& machine, List<Fiber>& woken) {
  netpoll::poll(machine, netpoll::Look::until_ready, woken);
  places::note_wake_ups(woken);
  const Locked locked(state.lock);
  --state.pollers;
  search_if_wanted(machine);
}

[[noreturn]] void end_worker(Machine& machine) {
  {
    const Locked locked(state.lock);
    stop_searching(machine);
    --state.workers;
  }
  machines.retire(machine);
}

// Whoever takes the M off the list of sleepers has made it a searcher or a recruit.
void sleep_until_needed(Machine& machine, bool spare) {
  const auto retires = [&machine] {
    if (state.workers <= workers_to_keep() || machine.thread.kernel_state() != 0) return false;
    --state.workers;
    return true;
  };
  const Nanos deadline = spare ? now() + tuning::kSpareLifetime : kNever;
  if (!wait_as_spare(machine, state.sleepers, state.lock, deadline, retires)) {
    machines.retire(machine);
  }
}

// Null unless it has been recruited.
Fiber* take_up_assignment(Machine& machine) {
  const auto [processor, fiber, helpers] = machine.idle.take_assignment();
  if (fiber == nullptr) return nullptr;
  for (Machine* helper : helpers) {
    if (helper != nullptr) helper->sleeper.wake();
  }
  solo::join();
  machine.hold(*processor);
  return fiber;
}

}  // namespace

void recruit(List<Fiber>& woken) {
  if (processor_count() == 0) return;
  Machine* first = nullptr;
  {
    const Locked locked(state.lock);
    List<Machine> parents;  // recruits that have fewer than two helpers
    uint32_t count = 0;
    for (; !woken.empty() && !state.processors.empty() && !state.sleepers.empty(); ++count) {
      Machine& recruit = *state.sleepers.pop_front();
      Processor& processor = *state.processors.pop_front();
      processor.machine.store(&recruit, relaxed);
      recruit.idle.assign({&processor, woken.pop_front(), {}});
      if (count == 0) {
        first = &recruit;
      } else {
        parents.front()->idle.add_helper(count % 2, recruit);
        if (count % 2 == 0) parents.pop_front();
      }
      parents.push_back(recruit);
    }
    while (parents.pop_front() != nullptr) {
    }
    demand.processors -= count;
  }
  if (first == nullptr) return;
  first->sleeper.wake();
  if (demand.processors.load() == 0) sysmon::notice_activity();
}

bool move_to_free_core(Machine& machine, Fiber& fiber) {
  constexpr uint32_t kOddsOfChaos = 32;
  const bool by_chaos = settings.chaos >= 0 && machine.random.below(kOddsOfChaos) == 0;
  if (!by_chaos && !(may_have_free_core() && cores::is_shared(machine))) return false;
  Machine* recruit = nullptr;
  {
    const Locked locked(state.lock);
    recruit = by_chaos ? state.sleepers.front() : cores::find_on_free_core(state.sleepers);
    if (recruit == nullptr) return false;
    state.sleepers.remove(*recruit);
    Processor* processor = machine.let_go_of_processor();
    solo::leave();
    processor->machine.store(recruit, relaxed);
    processor->split.since.store(0, relaxed);  // it is timed by this M's clock
    recruit->idle.assign({processor, &fiber, {}});
  }
  recruit->sleeper.wake();
  return true;
}

void wake_searcher() {
  Machine* sleeper = nullptr;
  {
    const Locked locked(state.lock);
    if (processor_count() == 0 || demand.searching.load(relaxed) != 0) return;
    sleeper = take_sleeper();
    if (sleeper == nullptr) {
      ++demand.searching;
      state.searcher_wanted.store(true);
    }
  }
  if (sleeper != nullptr) return sleeper->sleeper.wake();
  state.pollers.load() != 0 ? netpoll::wake_poller() : sysmon::wake();
}

void wake_thief() {
  steal_ledger::note_wake_up();
  wake_searcher();
}

void cover() {
  if (processor_count() == 0 || demand.searching.load() != 0) return;
  if (state.pollers.load() == 0 || any_work_queued()) wake_searcher();
}

bool acquire_processor(Machine& machine) {
  WEFT_ASSERT(machine.processor() == nullptr && machine.role() == Role::worker,
              "an M takes a P that it may not have");
  Processor* processor = nullptr;
  {
    const Locked locked(state.lock);
    processor = state.processors.pop_front();
    if (processor == nullptr) return false;
    processor->machine.store(&machine, relaxed);
    --demand.processors;
  }
  solo::join();
  machine.hold(*processor);
  if (demand.processors.load() == 0) sysmon::notice_activity();
  return true;
}

void release_processor(Processor& processor) {
  solo::leave();
  const Locked locked(state.lock);
  push_processor(processor);
}

bool may_linger() {
  if (!processors.are_many() || state.withheld_until.load(relaxed) != 0) return false;
  const uint32_t serving = state.in_service.load(relaxed);
  return serving <= state.wanted_in_service.load(relaxed) &&
         serving >= processor_count() + tuning::kManyProcessors;
}

void run_dry(Machine& machine) {
  if (Processor* processor = machine.let_go_of_processor()) {
    solo::leave();
    const Locked locked(state.lock);
    push_processor(*processor);
    // More searchers than half the busy Ps would only get in each other's way.
    const uint32_t searching = demand.searching.load(relaxed);
    if (2 * searching <= state.in_service - processor_count() &&
        searching < tuning::kFewProcessors) {
      start_searching(machine);
    }
  } else if (machine.idle.take_first_look()) {
    const Locked locked(state.lock);
    --state.starting;
    if (!search_if_wanted(machine)) start_searching(machine);
  }
}

Fiber* rest(Machine& machine, List<Fiber>& woken) {
  if (machines.is_dismissing_helpers() && !any_work_queued()) end_worker(machine);
  bool polls = false;
  bool spare = false;
  {
    const Locked locked(state.lock);
    if (search_if_wanted(machine)) return nullptr;
    stop_searching(machine);
    polls = state.pollers.load(relaxed) < std::min(tuning::kMostPollers, processor_count());
    spare = state.workers > workers_to_keep();
    if (polls) {
      ++state.pollers;
    } else {
      state.sleepers.push_front(machine);
    }
  }
  cover();  // the last look; it may wake this very M
  if (all_idle() && !any_work_queued() && sysmon::call_off_alarm() && !all_idle()) {
    sysmon::notice_activity();
  }
  polls ? sleep_in_netpoller(machine, woken) : sleep_until_needed(machine, spare);
  return take_up_assignment(machine);
}

void found_work(Machine& machine) {
  if (machine.idle.is_searching()) {
    const Locked locked(state.lock);
    stop_searching(machine);
  }
  cover();
}

void withhold_processors(Nanos length) {
  {
    const Locked locked(state.lock);

    state.withheld_until = now() + length;
    change_service(std::max(state.in_service - processor_count(), 1U));
  }
  solo::begin_if_alone();
  sysmon::wake();
}

Nanos withheld_until() {
  const Nanos until = state.withheld_until.load(relaxed);
  return until != 0 ? until : kNever;
}

void stop_withholding() {
  if (state.withheld_until.load(relaxed) == 0) return;
  const Locked locked(state.lock);
  state.withheld_until = 0;
}

bool someone_polls() { return state.pollers.load(relaxed) != 0; }

void poll_now(Machine& machine, netpoll::Look look, List<Fiber>& woken, bool has_run_dry) {
  const bool took_wake_up = netpoll::poll(machine, look, woken);
  places::note_wake_ups(woken, has_run_dry);
  if (took_wake_up && state.searcher_wanted.load() && someone_polls()) netpoll::wake_poller();
}

uint32_t in_service() { return state.in_service.load(); }

bool all_idle() { return demand.processors.load() == state.in_service; }

void keep_in_service(size_t count) {
  const uint32_t wanted = state.wanted_in_service;
  const bool is_settled = count == wanted || (count > wanted && state.withheld_until != 0);
  if (is_settled && wanted == state.in_service) return;
  state.lock.lock();
  uint32_t surplus = change_service(count);
  state.lock.unlock();
  for (Processor& processor : processors) {
    if (surplus == 0 || processor.machine.load() == nullptr) continue;
    processor.chores.add(kStandDown);
    --surplus;
  }
  cover();
}

void staff(size_t searchers) {
  if (searchers <= demand.searching.load(relaxed)) return;
  state.lock.lock();
  const size_t coming = demand.searching.load(relaxed) + state.starting;
  state.lock.unlock();
  for (size_t count = coming; count < searchers; ++count) {
    if (!wake_sleeper() && !start_worker()) return;
  }
}

bool worker_wanted() {
  if (!state.searcher_wanted.load()) return false;
  const Locked locked(state.lock);
  return state.searcher_wanted.load(relaxed) && !someone_polls() && state.starting == 0;
}

bool start_worker() {
  const auto count = [](int change) {
    const Locked locked(state.lock);
    state.workers += change;
    state.starting += change;
  };
  count(1);
  if (machines.start(Role::worker) != nullptr) return true;
  count(-1);
  return false;
}

void wake_all() {
  while (wake_sleeper()) {
  }
  netpoll::wake_poller();
}

}  // namespace weft::idle
