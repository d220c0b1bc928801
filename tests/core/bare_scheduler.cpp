#include "tests/core/bare_scheduler.h"

#include <criterion/criterion.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <memory>

#include "core/arch/x86_64/context.h"
#include "core/base/check.h"
#include "core/model/above.h"
#include "core/sched/blocking.h"
#include "core/sched/park.h"
#include "core/sched/switch.h"

namespace weft::test {
namespace {

using Body = void (*)();

std::atomic<int> running{0};

Body& body_of(Fiber& fiber) { return *reinterpret_cast<Body*>(fiber.guest.data()); }

void on_kick(int, siginfo_t*, void* context) {
  this_machine().status.fetch_and(~kKicked);
  abandon_call(reinterpret_cast<Frame&>(static_cast<ucontext_t*>(context)->uc_mcontext));
}

void accept_kicks(Machine& machine) {
  const uint64_t kick = 1UL << (SIGURG - 1);
  if (machine.role == Role::monitor) return;
  sys::call(SYS_rt_sigprocmask, SIG_UNBLOCK, &kick, nullptr, sizeof kick);
}

void run_body(Fiber& fiber) {
  body_of(fiber)();
  exit_fiber();
}

void count_ending(Fiber&) {
  Fiber* main = fibers.main();
  if (--running == 0 && main != nullptr) wake(*main);
}

[[noreturn]] void play_here(const Scenario& scenario) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // when the suite's timeout ends the test
  struct sigaction action {};
  action.sa_sigaction = on_kick;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGURG, &action, nullptr);
  hooks = {.machine_started = accept_kicks, .fiber_started = run_body, .fiber_ended = count_ending};
  const sys::SignalsBlocked as_at_activation;
  if (const char* problem = prepare_scheduler(scenario.procs)) fail(problem);
  scenario.before_start();
  start_scheduler();
  scenario.main_fiber();
  _exit(0);
}

}  // namespace

void play(const Scenario& scenario) {
  const pid_t child = fork();
  if (child == 0) play_here(scenario);
  int status = -1;
  waitpid(child, &status, 0);
  cr_assert(status == 0, "wait status %#x with %u Ps", status, scenario.procs);
}

Fiber& spawn(Body body) {
  Fiber* fiber = create_fiber();
  check(fiber != nullptr, "no record for a fiber");
  body_of(*fiber) = body;
  ++running;
  launch(*fiber, std::to_address(fiber->side().stack.end()), thread_pointer());
  return *fiber;
}

void join_all() {
  while (running != 0) park(WaitReason::futex);
}

void sleep_for(Nanos delay) {
  const Deadline deadline = Deadline::after(delay);
  while (deadline.remaining() != 0) park(WaitReason::sleep, nullptr, deadline);
}

void offer_preemption() {
  if (this_fiber().take(kPreempt)) preempt();
}

}  // namespace weft::test
