#include "core/sched/switch.h"

#include <linux/membarrier.h>

#include <memory>

#include "core/arch/x86_64/context.h"
#include "core/base/check.h"
#include "core/model/above.h"
#include "core/monitor/schedtrace.h"
#include "core/monitor/sysmon.h"
#include "core/observe/cpu_time.h"
#include "core/observe/stats.h"
#include "core/observe/trace.h"
#include "core/poll/netpoll.h"
#include "core/sched/home.h"
#include "core/sched/idle.h"
#include "core/sched/park.h"
#include "core/sched/queues.h"

namespace weft {
namespace {

using boost::context::detail::make_fcontext;
using boost::context::detail::transfer_t;

FiberCache* spare_fibers(const Machine& machine) {
  return machine.processor != nullptr ? &machine.processor->spare_fibers : nullptr;
}

// Makes the fiber the M's current one, and returns the context to jump to.
[[gnu::always_inline]] inline void* enter(Machine& machine, Fiber& fiber) {
  if (machine.processor != nullptr) ++machine.processor->switches;
  machine.switched_since_charge.store(true, relaxed);
  fiber.machine.store(&machine, relaxed);
  machine.fiber.store(&fiber, release);
  set_thread_pointer(fiber.thread_pointer);
  return fiber.context;
}

[[gnu::noinline]] void carry_out_rare_fate(Machine& machine, Fiber& fiber) {
  switch (machine.fate) {
    case Fate::preempted:
      if (!fiber.is_hog()) ++fiber.strikes;
      if (!fiber.is_hog() && machine.processor != nullptr) {
        enqueue(*machine.processor, fiber);
        return idle::work_queued();
      }
      global.hogs.push(fiber);
      if (machine.processor != nullptr) hold_hogs_back(*machine.processor);
      return idle::global_work_queued();
    case Fate::end_turn: enqueue_evenly(machine, fiber); return idle::work_queued();
    case Fate::go_home: return deliver_home(fiber);
    case Fate::exit:
      hooks.fiber_ended(fiber);
      machine.departed = nullptr;  // its record may be another's by the time that it is charged
      return discard_fiber(fiber);
    default: return make_runnable(fiber);
  }
}

// The fiber's context is saved, so others may now be told of it.
[[gnu::always_inline]] inline void carry_out_fate(Machine& machine, Fiber& fiber) {
  if (machine.fate == Fate::park) {
    ParkState awake = ParkState::awake;
    if (fiber.park_state.compare_exchange_strong(awake, ParkState::parked)) [[likely]] {
      return;
    }
    fiber.park_state.store(ParkState::awake);
    make_runnable(fiber);
  } else if (machine.fate == Fate::yield) {
    enqueue(*machine.processor, fiber);
    idle::work_queued();
  } else {
    carry_out_rare_fate(machine, fiber);
  }
}

// The first thing that a fiber does on an M. `from` is the context that jumped to it.
[[gnu::always_inline]] inline Machine& arrive(void* from) {
  Machine& machine = this_machine();
  if (Fiber* departed = machine.departed) {
    departed->context = from;
    carry_out_fate(machine, *departed);
  } else {
    machine.context = from;
  }
  return machine;
}

// Switches to `next`, or to the M's own context if that is null.
[[gnu::always_inline]] inline void switch_out(Machine& machine, Fiber& fiber, Fate fate,
                                              Fiber* next) {
  SavedRegisters saved(fiber, machine);
  machine.departed = &fiber;
  machine.fate = fate;
  saved.restore(fiber, arrive(jump_to(next != nullptr ? enter(machine, *next) : machine.context)));
  if (fiber.exact_bursts != 0) begin_exact_burst(this_machine(), fiber);
}

// The first thing that an M's own context does when a fiber has left.
void take_over(Machine& machine, void* from) {
  Fiber& fiber = *machine.departed;
  fiber.context = from;
  trace::fiber_departed(machine);
  const Processor* processor = machine.processor;
  const bool tick_passed = processor == nullptr || processor->epoch != global.epoch.load(relaxed);
  if (tick_passed) charge_cpu_time(machine, &fiber);
  machine.fiber.store(nullptr, release);
  carry_out_fate(machine, fiber);
}

void fiber_main(transfer_t transfer) {
  const Machine& machine = arrive(transfer.fctx);
  Fiber& fiber = this_fiber();
  SavedRegisters::restore_status(fiber, machine);
  hooks.fiber_started(fiber);
}

void first_thread_main(transfer_t transfer) {
  take_over(this_machine(), transfer.fctx);
  run_machine(this_machine());
}

[[noreturn]] void run_worker(Machine& machine) {
  for (;;) {
    Fiber* fiber = machine.processor != nullptr ? take_next(machine) : nullptr;
    if (fiber != nullptr) sysmon::notice_activity();
    run_fiber(machine, fiber != nullptr ? *fiber : idle::wait_for_work(machine));
  }
}

[[gnu::noinline]] void sleep_at_home(Fiber& fiber, Deadline deadline) {
  ParkState awake = ParkState::awake;
  if (fiber.park_state.compare_exchange_strong(awake, ParkState::asleep_at_home)) {
    const timespec until = to_timespec(deadline.at);
    const int clock = deadline.clock == CLOCK_REALTIME ? FUTEX_CLOCK_REALTIME : 0;
    sys::call(SYS_futex, &fiber.park_state, FUTEX_WAIT_BITSET_PRIVATE | clock,
              ParkState::asleep_at_home, deadline.never() ? nullptr : &until, nullptr, -1);
  }
  fiber.park_state.store(ParkState::awake);
}

Timers* start_timer(Processor& processor, Fiber& fiber, Deadline deadline) {
  Nanos due = deadline.at;
  if (deadline.clock != CLOCK_MONOTONIC) {
    fiber.on_wall_clock.store(true);  // before we read the clock: see sysmon.cpp
    const Nanos left = deadline.remaining();
    due = sum(now(), left);
  }
  processor.timers.add(fiber, due);
  return &processor.timers;
}

}  // namespace

const char* prepare_scheduler(uint32_t procs) {
  if (!vectors::probe()) return "the processor has no usable xsave";
  if (sys::call(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) != 0) {
    return "the kernel refuses membarrier";
  }
  std::construct_at(&global);
  fibers.reset();
  roster::reset();
  stats::reset();
  reset_homes();
  solo::reset();
  const size_t room = procs + Processors::kMostLent;
  auto* memory = static_cast<Processor*>(sys::map(room * sizeof(Processor)));
  if (memory == nullptr || fibers.allocate(nullptr) == nullptr) return "out of memory";
  processors = {{memory, room}, procs};
  idle::reset();
  Machine* first_thread = roster::adopt_caller(Role::monitor);
  if (first_thread == nullptr) return "out of memory";
  const char* problem = nullptr;
  if (!netpoll::open() || !sysmon::prepare(*first_thread)) {
    problem = "the kernel refuses epoll, eventfd, timerfd or signalfd";
  } else if (!idle::start_worker()) {
    problem = "the kernel refuses another thread";
  }
  if (problem != nullptr) netpoll::close();
  return problem;
}

void start_scheduler() {
  trace::start();
  schedtrace::start();
  Machine& machine = this_machine();
  ++machine.counters.fibers_started;
  machine.fiber.store(fibers.main(), relaxed);
  machine.context =
      make_fcontext(std::to_address(machine.stack.end()), machine.stack.size(), first_thread_main);
  leave_machine(Fate::submit);
}

void run_machine(Machine& machine) {
  solo::enrol(machine);
  if (machine.role == Role::monitor) {
    hooks.machine_started(machine);
    sysmon::run_until_vacated(machine);
    machine.role = Role::home;
  }
  hooks.machine_started(machine);
  if (machine.role == Role::home) run_home(machine);
  run_worker(machine);
}

void run_fiber(Machine& machine, Fiber& fiber) {
  machine.departed = nullptr;
  trace::fiber_arrives(machine, fiber);
  take_over(machine, jump_to(enter(machine, fiber)));
}

Fiber* create_fiber() {
  Fiber* fiber = fibers.allocate(spare_fibers(this_machine()));
  if (fiber != nullptr) fiber->bound.store(false, relaxed);
  return fiber;
}

void discard_fiber(Fiber& fiber) {
  fiber.id.store(0, relaxed);
  dismiss_home(fiber);
  fibers.free(fiber, spare_fibers(this_machine()));
}

void launch(Fiber& fiber, void* stack_top, uintptr_t thread_pointer) {
  ++this_machine().counters.fibers_started;
  fiber.context = make_fcontext(stack_top, 0, fiber_main);
  fiber.thread_pointer = thread_pointer;
  fiber.x87_status = vectors::x87_exceptions();
  fiber.pkru =
      vectors::protection_keys_in_use.load(relaxed) ? vectors::read_pkru() : vectors::kDefaultPkru;
  fiber.bound.load(relaxed) ? deliver_home(fiber) : make_runnable(fiber);
}

void park(WaitReason reason, const void* object, Deadline deadline) {
  Machine& machine = this_machine();
  Fiber& fiber = this_fiber();
  fiber.wait_reason = reason;
  fiber.wait_object = object;
  fiber.strikes = fiber.steps = 0;
  if (Processor* processor = machine.processor) [[likely]] {
    Timers* timers = deadline.never() ? nullptr : start_timer(*processor, fiber, deadline);
    switch_out(machine, fiber, Fate::park, take_quickly(*processor));
    if (timers != nullptr) {
      timers->remove(fiber);
      fiber.on_wall_clock.store(false, relaxed);
    }
  } else {
    check(machine.role == Role::home, "a fiber parked with no P");
    sleep_at_home(fiber, deadline);
  }
  fiber.wait_reason = WaitReason::none;
}

bool yield() {
  Machine& machine = this_machine();
  Processor* processor = machine.processor;
  if (processor == nullptr) return false;
  Fiber* next = nullptr;
  if (global.hogs.size() != 0) {
    processor->hogs_wait_until = 0;  // the caller may be waiting for one of them
  } else if (next = take_quickly(*processor); next == nullptr) {
    if (global.ready.size() == 0 && processor->epoch == global.epoch.load(relaxed)) return false;
  }
  switch_out(machine, this_fiber(), Fate::yield, next);
  return true;
}

void end_turn() {
  Machine& machine = this_machine();
  Fiber& fiber = this_fiber();
  fiber.strikes = fiber.steps = 0;
  if (machine.processor == nullptr || !machine.processor->has_work()) return;
  switch_out(machine, fiber, Fate::end_turn, take_quickly(*machine.processor));
}

void preempt() {
  Machine& machine = this_machine();
  if (machine.role != Role::worker) return;
  ++machine.counters.preemptions;
  leave_machine(Fate::preempted);
}

void leave_machine(Fate fate) { switch_out(this_machine(), this_fiber(), fate, nullptr); }

void exit_fiber() {
  Machine& machine = this_machine();
  machine.departed = &this_fiber();
  machine.fate = Fate::exit;
  if (machine.departed->live_vectors == LiveVectors::all) asm volatile("fninit");
  machine.x87_status = vectors::x87_exceptions();
  Fiber* next = nullptr;
  if (Processor* processor = machine.processor) {
    // A joiner that runs after the rest of the queue has ended too need not wait for each.
    processor->streak = kLongestStreak;
    next = take_quickly(*processor);
  }
  jump_to(next != nullptr ? enter(machine, *next) : machine.context);
  __builtin_unreachable();
}

}  // namespace weft
