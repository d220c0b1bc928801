#include "core/monitor/start.h"

#include "core/arch/x86_64/graft.h"
#include "core/config/settings.h"
#include "core/model/above.h"
#include "core/monitor/sysmon.h"
#include "core/observe/trace.h"
#include "core/poll/netpoll.h"
#include "core/poll/signal_watch.h"
#include "core/resources/mappings.h"
#include "core/sched/idle.h"
#include "core/sched/places.h"
#include "core/sched/switch.h"
#include "core/sched/worker.h"
#include "core/threads/fence.h"
#include "core/threads/machines.h"

// The records have several bases, but none is virtual.
#pragma GCC diagnostic ignored "-Winvalid-offsetof"

namespace weft {

template <>
struct Layout<Graft> {
  static Graft of_owner(const Machine& home) {
    return {&home.mailbox.owner_, offsetof(Machine, running.fiber_),
            offsetof(Fiber, saved.context_)};
  }
};

namespace {

[[noreturn]] void run_machine(Machine& machine) {
  solo::register_this_thread();
  above::machine_started(machine);
  if (machine.role() == Role::monitor) sysmon::run_rounds(machine);
  if (machine.role() == Role::home) {
    weft_call_over_graft(machine, run_home, Layout<Graft>::of_owner(machine));
  }
  run_worker(machine);
}

void first_thread_main(Transfer transfer) {
  take_over(this_machine(), transfer.fctx);
  run_machine(this_machine());
}

bool make_processors(uint32_t procs) {
  const size_t room = procs + Processors::kMostLent;
  check(room <= Processors::kMost, "too many Ps");
  auto* memory = static_cast<Processor*>(mappings::make(room * sizeof(Processor)));
  if (memory == nullptr) return false;
  const uint32_t standing_chores =
      (settings.chaos >= 0 ? kChaos : 0U) | (settings.trace[0] != '\0' ? kTracing : 0U);
  processors = {{memory, room}, procs, standing_chores};
  longest_gap = tuning::longest_gap(procs);
  idle::keep_in_service(procs);
  places::prepare(procs, settings.procs == 0);
  return true;
}

void become_main_fiber(Fiber& main, Machine& first_thread) {
  main.move_to(first_thread);
  main.binding.replace_home(&first_thread);
  first_thread.mailbox.set_owner(&main);
  first_thread.running.set_fiber(&main);
  ++first_thread.counters.fibers_started;
  *anchor_word_in(thread_pointer()) = &main;
}

const char* start_threads() {
  if (!netpoll::open() || !signal_watch::open() || !sysmon::open()) {
    return "the kernel refuses epoll, eventfd, timerfd or signalfd";
  }
  netpoll::open_more_sets();
  Machine* monitor = machines.start(Role::monitor);
  if (monitor == nullptr || !idle::start_worker()) return "the kernel refuses another thread";
  sysmon::hand_over_to(monitor);
  return nullptr;
}

}  // namespace

const char* prepare_scheduler(uint32_t procs) {
  if (!prepare_fences()) return "the kernel refuses membarrier";
  solo::prepare();
  Fiber* main = make_processors(procs) ? fibers.allocate(nullptr) : nullptr;
  Machine* first_thread = main != nullptr ? machines.adopt_first_thread(run_machine) : nullptr;
  if (first_thread == nullptr) return "out of memory";
  become_main_fiber(*main, *first_thread);
  const char* problem = start_threads();
  if (problem != nullptr) {
    machines.turn_away();

    *anchor_word_in(thread_pointer()) = &no_fiber_anchor;
  }
  return problem;
}

void start_scheduler() {
  trace::start();
  Machine& machine = this_machine();
  auto& stack = machine.stacks().own;
  machine.running.save_own_context(
      boost::context::detail::make_fcontext(stack.end(), stack.size(), first_thread_main));
  doors::open();
  machines.admit();
  leave_machine(this_fiber().is_bound() ? Departure::go_home : Departure::submit);
}

}  // namespace weft
