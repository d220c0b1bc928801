#include "core/monitor/sysmon.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <memory>

#include "core/model/above.h"
#include "core/monitor/round.h"
#include "core/monitor/schedtrace.h"
#include "core/monitor/stuck_processors.h"
#include "core/poll/netpoll.h"
#include "core/resources/own_descriptors.h"
#include "core/sched/blocking.h"
#include "core/sched/idle.h"
#include "core/sched/park.h"
#include "core/sched/queues.h"

namespace weft::sysmon {
namespace {

constexpr Nanos kTrimInterval = kSecond;

struct Request {
  void (*function)(void*);
  void* argument;
  Machine* from;
  std::atomic<bool> done{false};
};

struct State {
  alignas(64) std::atomic<bool> asleep{false};
  alignas(64) std::atomic<bool> signals_due{false};
  std::atomic<bool> polls_for_signals{false};
  std::atomic<bool> garbage{false};
  std::atomic<Request*> request{nullptr};
  Machine* first_thread = nullptr;
  std::atomic<Machine*> machine{nullptr};
  // The rest is sysmon's own.
  bool vacating = false;
  Nanos trim_at = kNever;
  Relief relief;
};
constinit State state;

void drain(int fd) {
  uint64_t count = 0;
  sys::call(SYS_read, fd, &count, sizeof count);
}

// A timer that never expires, but is cancelled when the wall clock is set.
void watch_clock_steps(int fd) {
  const itimerspec far_off{.it_interval = {}, .it_value = to_timespec(kNever)};
  sys::call(SYS_timerfd_settime, fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &far_off, 0);
}

void serve_request() {
  // Taken first: the function may start the next sysmon, which must not find it too.
  Request* request = state.request.exchange(nullptr);
  if (request == nullptr) return;
  const solo::Player player;
  request->function(request->argument);
  Machine& from = *request->from;
  request->done.store(true, release);
  from.ring();
}

void trim_when_due(Nanos time) {
  if (time >= state.trim_at) {
    const solo::Player player;
    state.trim_at = kNever;
    state.garbage.store(false);
    fibers.trim();
    roster::trim();
    if (hooks.trim()) state.garbage.store(true);
    if (state.relief.recall()) state.garbage.store(true);
  }
  if (state.trim_at == kNever && (state.garbage.load() || fibers.worth_trimming())) {
    state.trim_at = time + kTrimInterval;
  }
}

// Mirrors notice_activity() and notice_garbage(): each side writes, and then reads what the other
// wrote.
bool fall_asleep() {
  state.asleep.store(true);
  ++global.epoch;  // take_next() keeps it stale from here on
  if (idle::demand.processors.load() == 0 || (state.trim_at == kNever && state.garbage.load())) {
    state.asleep.store(false);
    return false;
  }
  if (!idle::all_idle()) fence_all_threads();  // for a work_queued() that saw sysmon awake
  idle::cover();
  return true;
}

// The kernel has refused a worker, so nobody searches. Any M that runs looks at the global queue.
// A call that is broken off starts its timeout over, so that is the last resort.
void make_do_without_a_worker() {
  if (!any_work_queued()) return;
  idle::share_idle_queues();
  if (idle::all_idle()) borrow_blocked_machine();
}

void wait_for_events(Machine& machine, Nanos until, bool watch_network) {
  // While a P is idle, its poller sees the alarm, unless the kernel has refused that thread.
  const bool watch_alarm = idle::worker_wanted() ||
                           (!idle::someone_polls() && idle::demand.searching.load(relaxed) == 0);
  const bool polls = state.polls_for_signals.load();
  if (polls) until = std::min(until, now() + Patrol::kTick);
  List<Fiber> woken;
  std::array<pollfd, 5> set{};
  auto& [bell, signals, clock_steps, alarm, network] = set;
  {
    const own::Pinned fds;
    bell = {fds[Own::monitor_bell], POLLIN, 0};
    signals = {polls ? -1 : fds[Own::signals], POLLIN, 0};
    clock_steps = {fds[Own::clock_steps], POLLIN, 0};
    alarm = {watch_alarm ? fds[Own::alarm] : -1, POLLIN, 0};
    network = {watch_alarm && watch_network ? fds[Own::epoll] : -1, POLLIN, 0};
    timespec timeout = to_timespec(Deadline{until}.remaining());
    sys::call(SYS_ppoll, set.data(), set.size(), until == kNever ? nullptr : &timeout, nullptr, 0);
    for (const pollfd& each : {bell, clock_steps, alarm}) {
      if (each.revents != 0) drain(each.fd);
    }
    if (clock_steps.revents != 0) watch_clock_steps(clock_steps.fd);
  }
  const bool signalled = state.signals_due.exchange(false) || signals.revents != 0 || polls;
  if (!signalled && (clock_steps.revents | alarm.revents | network.revents) == 0) return;
  const solo::Player player;
  if (clock_steps.revents != 0) {
    fibers.find_if([&](Fiber& fiber) {
      if (fiber.on_wall_clock.load()) notify(fiber, woken);
      return false;
    });
  }
  if (alarm.revents != 0) fire_timers(woken);
  if (network.revents != 0) netpoll::poll(machine, false, woken);
  submit(woken);
  if (signalled) hooks.signals_arrived();
}

}  // namespace

bool prepare(Machine& first_thread) {
  std::construct_at(&state);
  state.machine = state.first_thread = &first_thread;
  constexpr int kFlags = EFD_CLOEXEC | EFD_NONBLOCK;
  if (!own::adopt(Own::monitor_bell, sys::call(SYS_eventfd2, 0, kFlags)) ||
      !own::adopt(Own::clock_steps, sys::call(SYS_timerfd_create, CLOCK_REALTIME, kFlags))) {
    return false;
  }
  watch_clock_steps(own::Pinned()[Own::clock_steps]);
  return true;
}

void run_until_vacated(Machine& machine) {
  Patrol patrol;

  for (;;) {
    roster::run_due_errand(machine);
    serve_request();
    if (state.vacating && &machine == state.first_thread) return;
    const bool short_of_workers = idle::worker_wanted() && !idle::start_worker();
    if (short_of_workers) make_do_without_a_worker();
    const Nanos time = now();
    const Patrol::Report report = patrol.make_round(time);
    state.relief.watch(time);
    trim_when_due(time);
    const Nanos next_line = schedtrace::print_when_due(time);
    const bool asleep = !report.active && !short_of_workers && fall_asleep();
    const Nanos next_round = asleep ? state.trim_at : report.next_round;
    wait_for_events(machine, std::min(next_round, next_line),
                    report.long_runner || short_of_workers);
    if (asleep && !state.asleep.exchange(false)) patrol.note_activity(now());
  }
}

int32_t tid() { return state.machine.load()->tid.load(); }

void wake() {
  const uint64_t one = 1;
  sys::call(SYS_write, own::Pinned()[Own::monitor_bell], &one, sizeof one);
}

void look_for_signals() {
  state.signals_due.store(true);
  wake();
}

void poll_for_signals() {
  state.polls_for_signals.store(true);
  wake();
}

bool is_asleep() { return state.asleep.load(); }

void notice_activity() {
  if (state.asleep.load() && state.asleep.exchange(false)) wake();
}

void notice_garbage() {
  if (!state.garbage.load(relaxed) && !state.garbage.exchange(true)) notice_activity();
}

void run(void (*function)(void*), void* argument) {
  Request request{function, argument, &this_machine()};
  spin_until([&] {
    Request* none = nullptr;
    return state.request.compare_exchange_strong(none, &request);
  });
  wake();
  while (!request.done.load(acquire)) request.from->sleep();
}

Machine* vacate_first_thread() {
  const auto start_successor = [](void*) {
    Machine* successor = state.vacating ? nullptr : roster::start(Role::monitor);
    if (successor == nullptr) return;
    state.machine.store(successor);
    state.vacating = true;
  };
  run(start_successor, nullptr);
  return state.vacating ? state.first_thread : nullptr;
}

}  // namespace weft::sysmon
