#include "core/sched/switch.h"

#include "core/model/above.h"
#include "core/observe/cpu_time.h"
#include "core/observe/trace.h"
#include "core/poll/alarm.h"
#include "core/sched/idle.h"
#include "core/sched/places.h"
#include "core/sched/queues.h"
#include "core/sched/wake.h"
#include "core/threads/homes.h"

namespace weft {
namespace {

FiberCache* spare_fibers(const Machine& machine) {
  return machine.processor() != nullptr ? &machine.processor()->spare_fibers : nullptr;
}

// Makes the fiber the M's current one, and returns the context to jump to.
[[gnu::always_inline]] inline void* enter(Machine& machine, Fiber& fiber) {
  if (machine.processor() != nullptr) ++machine.processor()->switches;
  machine.cpu_account.note_switch();
  fiber.move_to(machine);
  machine.running.set_fiber(&fiber);
  void* context = fiber.saved.context();
  set_thread_pointer(fiber.saved.thread_pointer());
  return context;
}

// The same for `next`, or for the M's own context if that is null.
[[gnu::always_inline]] inline void* enter(Machine& machine, Fiber* next) {
  if (next != nullptr) return enter(machine, *next);
  set_thread_pointer(machine.anchor.own_thread_pointer());
  return machine.running.own_context();
}

void requeue_preempted(Machine& machine, Fiber& fiber) {
  Processor* processor = machine.processor();
  fiber.habits.count_preemption();
  if (!fiber.habits.is_hog() && processor != nullptr) {
    enqueue(*processor, fiber);
    return idle::work_queued();
  }
  global.hogs.push(fiber);
  if (processor != nullptr) processor->turn.hold_hogs_back();
  idle::global_work_queued();
}

[[gnu::noinline]] void finish_rare_departure(Machine& machine, Fiber& fiber) {
  switch (machine.running.departure()) {
    case Departure::preempted: return requeue_preempted(machine, fiber);
    case Departure::give_way: enqueue_next(*machine.processor(), fiber); return idle::work_queued();
    case Departure::go_home: return homes::deliver(fiber);
    case Departure::exit:
      above::fiber_ended(fiber);
      machine.running.forget_departed();  // its record may be another's before it is charged
      return discard_fiber(fiber);
    default: return make_runnable(fiber);
  }
}

// The fiber's context is saved, so others may now be told of it.
[[gnu::always_inline]] inline void finish_departure(Machine& machine, Fiber& fiber) {
  if (machine.running.departure() == Departure::park) {
    if (!fiber.parking.commit(machine)) make_runnable(fiber);
  } else if (machine.running.departure() == Departure::yield) {
    enqueue(*machine.processor(), fiber);
    idle::work_queued();
  } else {
    finish_rare_departure(machine, fiber);
  }
}

// The first thing that a fiber does on an M. Each jump sends the M along, which saves a load.
[[gnu::always_inline]] inline void arrive(Fiber& fiber, Transfer from) {
  WEFT_ASSERT(&fiber == current_fiber(), "the thread pointer leads to another fiber");
  Machine& machine = *static_cast<Machine*>(from.data);
  if (Fiber* departed = machine.running.departed()) {
    departed->saved.save_context(from.fctx);
    finish_departure(machine, *departed);
  } else {
    machine.running.save_own_context(from.fctx);
  }
  fiber.saved.registers().load_over(machine.running.live_registers());
}

[[gnu::always_inline]] inline void jump_away(Machine& machine, Fiber& fiber, Departure why,
                                             Fiber* next) {
  machine.running.depart(fiber, why, fiber.saved.save_registers());
  arrive(fiber, jump_to(enter(machine, next), &machine));
}

// Out of line, so that an export needs no room for the vectors on the program's stack.
[[gnu::noinline]] void jump_away_with_vectors(Machine& machine, Fiber& fiber, Departure why,
                                              Fiber* next) {
  SavedVectors vectors(fiber.live_vectors(), fiber.side().vectors);
  jump_away(machine, fiber, why, next);
  vectors.restore(fiber.live_vectors(), fiber.side().vectors);
}

// Switches to `next`, or to the M's own context if that is null.
[[gnu::always_inline]] inline void switch_out(Machine& machine, Fiber& fiber, Departure why,
                                              Fiber* next) {
  ranks::assert_none_held();
  fiber.live_vectors() == LiveVectors::none ? jump_away(machine, fiber, why, next)
                                            : jump_away_with_vectors(machine, fiber, why, next);
  if (fiber.exact_turns.take()) begin_exact_turn(this_machine());
}

void fiber_main(Transfer from) {
  Fiber& fiber = this_fiber();
  arrive(fiber, from);
  above::fiber_started(fiber);
}

// False if the deadline came first.
bool sleep_in_kernel(Fiber& fiber, Deadline deadline) {
  ranks::assert_none_held();
  if (!fiber.parking.begin_kernel_sleep()) return true;
  {
    const solo::Absence absence;
    sleep_on_word(fiber.parking.word(), static_cast<uint32_t>(ParkState::asleep_in_kernel),
                  deadline);
  }
  return !fiber.parking.end_kernel_sleep() || deadline.remaining() != 0;
}

// A placed fiber that waits for long goes on waiting among the parked, so that its worker may end.
[[gnu::noinline]] void park_without_processor(Machine& machine, Fiber& fiber, Deadline deadline) {
  check(machine.runs_one_fiber(), "a fiber parked with no P");
  if (!machine.is_placed()) {
    sleep_in_kernel(fiber, deadline);
    return;
  }
  if (places::stay_is_over(machine)) return return_to_processors();
  const bool is_long = deadline.remaining() > tuning::kSpareLifetime;
  if (is_long) deadline.at = now(deadline.clock) + tuning::kSpareLifetime;
  if (sleep_in_kernel(fiber, deadline)) {
    places::note_wait_for_fibers(machine);
  } else if (is_long) {
    return return_to_processors();
  }
  places::note_return_from_kernel(machine);
}

[[gnu::noinline]] void yield_without_processor(Machine& machine) {
  if (!machine.is_placed()) return;
  places::note_wait_for_fibers(machine);
  if (places::stay_is_over(machine)) this_fiber().attend_to(kReconsider);
}

void stop_run_timer(Processor& processor, Fiber& fiber, Departure why) {
  const Nanos length = processor.run_timer.stop(processor.switches.get(), processor.chores);
  if (length == 0) return;
  fiber.run_length.set(length);
  if (why == Departure::park || why == Departure::yield) {
    places::note_run(fiber, length, why == Departure::park);
  }
}

Timers* start_timer(Processor& processor, Fiber& fiber, Deadline deadline) {
  Nanos due = deadline.at;
  if (deadline.clock != CLOCK_MONOTONIC) {
    fiber.parking.begin_wall_clock_wait();
    const Nanos left = deadline.remaining();
    due = sum(now(), left);
  }
  processor.timers.add(fiber, due);
  alarm::set(due);
  return &processor.timers;
}

}  // namespace

Fiber* create_fiber() { return fibers.allocate(spare_fibers(this_machine())); }

void launch(Fiber& fiber, void* stack_top, uintptr_t thread_pointer) {
  Machine& machine = this_machine();
  ++machine.counters.fibers_started;
  if (Fiber* creator = machine.fiber()) creator->habits.halve_evidence();
  fiber.saved.start(boost::context::detail::make_fcontext(stack_top, 0, fiber_main),
                    thread_pointer);
  fiber.is_bound() ? homes::deliver(fiber) : make_runnable(fiber);
}

void discard_fiber(Fiber& fiber) {
  FiberTable::unlist(fiber);
  homes::dismiss(fiber);
  fibers.free(fiber, spare_fibers(this_machine()));
}

void park(Fiber& fiber, WaitReason reason, const void* object, Deadline deadline) {
  assert_inside_weft();
  WEFT_ASSERT(&fiber == current_fiber(), "a fiber parks another");
  Machine& machine = *machine_of(fiber);
  fiber.parking.describe(reason, object);
  fiber.habits.note_wait();
  if (Processor* processor = machine.processor()) [[likely]] {
    Timers* timers = deadline.never() ? nullptr : start_timer(*processor, fiber, deadline);
    switch_out(machine, fiber, Departure::park, take_quickly(*processor));
    if (timers != nullptr) {
      timers->remove(fiber);
      fiber.parking.end_wall_clock_wait();
    }
  } else {
    park_without_processor(machine, fiber, deadline);
  }
  fiber.parking.describe(WaitReason::none, nullptr);
}

[[gnu::always_inline]] static inline bool let_others_run(bool by_call) {
  Machine& machine = this_machine();
  Processor* processor = machine.processor();
  if (processor == nullptr) [[unlikely]] {
    yield_without_processor(machine);
    return false;
  }
  Fiber& fiber = this_fiber();
  fiber.habits.halve_evidence();
  if (by_call) ++processor->yields;
  if (processor->turn.is_over() && processor->turn.may_look_around()) [[unlikely]] {
    processor->chores.add(kLookAround);
  }
  Fiber* next = nullptr;
  if (global.hogs.size() != 0) {
    // The caller may be waiting for one of them, but they must not take every shared pick.
    if (global.ready.size() == 0) processor->turn.let_hogs_in();
    processor->turn.end();
  } else if (next = take_quickly(*processor); next == nullptr) {
    if (global.ready.size() == 0 && !processor->chores.any()) return false;
  }
  switch_out(machine, fiber, Departure::yield, next);
  return true;
}

bool yield() { return let_others_run(true); }

void yield_in_spin() { let_others_run(false); }

void give_way() {
  Machine& machine = this_machine();
  Processor* processor = machine.processor();
  if (processor == nullptr || processor->turn.is_over() || processor->chores.any(kTracing)) return;
  Fiber* woken = take_run_next(*processor);
  if (woken == nullptr) return;
  processor->turn.pay_for_pick();
  if (processor->chores.charge_cpu_time()) charge_cpu_time(machine, &this_fiber());
  stop_run_timer(*processor, this_fiber(), Departure::give_way);
  processor->run_timer.start(processor->switches.get() + 1);
  switch_out(machine, this_fiber(), Departure::give_way, woken);
}

void pay_for_read(Partner partner) {
  Processor* processor = this_machine().processor();
  if (processor != nullptr) processor->turn.pay_for_transfer(partner == Partner::fiber);
}

void pay_for_write(Partner partner) {
  const bool is_local = partner == Partner::fiber;
  Machine& machine = this_machine();
  Processor* processor = machine.processor();
  if (machine.is_placed() && !is_local) places::note_serving(machine);
  if (processor == nullptr || processor->turn.pay_for_transfer(is_local)) return;
  Fiber& fiber = this_fiber();
  if (!processor->has_work() && global.ready.size() == 0) return;
  fiber.habits.note_wait();
  // It would wait alone, if its client did not answer at once.
  if (partner == Partner::same_client) places::add_evidence(fiber, Cause::waiting_alone);
  switch_out(machine, fiber, Departure::yield, take_quickly(*processor));
}

void preempt() {
  Machine& machine = this_machine();
  if (machine.role() != Role::worker) return;
  ++machine.counters.preemptions;
  leave_machine(Departure::preempted);
}

void exit_fiber() {
  ranks::assert_none_held();
  Machine& machine = this_machine();
  Fiber& fiber = this_fiber();
  if (fiber.live_vectors() == LiveVectors::all) vectors::reset_x87();
  machine.running.depart(fiber, Departure::exit, ThreadRegisters::read());
  Fiber* next = nullptr;
  if (Processor* processor = machine.processor()) {
    // Run-next may hold a fiber that is joining many in turn. If it ran after each of them has
    // ended, it would park again each time. So the fibers in the queue go first.
    processor->turn.end();
    next = take_quickly(*processor);
  }
  jump_to(enter(machine, next), &machine);
  __builtin_unreachable();
}

void return_to_processors() {
  Machine& machine = this_machine();
  if (!idle::acquire_processor(machine)) return leave_machine(Departure::submit);
  charge_cpu_time(machine, &this_fiber());
  places::end_stay(machine);
  trace::fiber_arrives(machine, this_fiber());
}

void leave_machine(Departure why) { switch_out(this_machine(), this_fiber(), why, nullptr); }

void run_fiber(Machine& machine, Fiber& fiber) {
  machine.running.forget_departed();
  trace::fiber_arrives(machine, fiber);
  if (Processor* processor = machine.processor(); processor && processor->chores.any(kTimeRuns)) {
    processor->run_timer.start(processor->switches.get() + 1);
  }
  take_over(machine, jump_to(enter(machine, fiber), &machine).fctx);
}

void take_over(Machine& machine, void* from) {
  Fiber& fiber = *machine.running.departed();
  fiber.saved.save_context(from);
  trace::fiber_departed(machine);
  Processor* processor = machine.processor();
  if (processor != nullptr && processor->chores.any(kTimeRuns)) {
    stop_run_timer(*processor, fiber, machine.running.departure());
  }
  if (processor == nullptr || processor->chores.charge_cpu_time()) charge_cpu_time(machine, &fiber);
  machine.running.set_fiber(nullptr);
  finish_departure(machine, fiber);
  if (machine.is_placed()) places::end_stay(machine);
}

}  // namespace weft
