#include "tests/core/bare_scheduler.h"

#include <criterion/criterion.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/config/settings.h"
#include "core/model/above.h"
#include "core/monitor/start.h"
#include "core/observe/stats.h"
#include "core/sched/blocking.h"
#include "core/sched/switch.h"
#include "core/sched/wake.h"

namespace weft {
namespace {

using Body = void (*)();

std::atomic<int> running{0};

}  // namespace

void above::machine_started(Machine& machine) {
  if (machine.role() != Role::monitor) sys::set_signal_mask(SIG_UNBLOCK, 1UL << (SIGURG - 1));
}

void above::fiber_started(Fiber& fiber) {
  fiber.guest.as<Body>()();
  exit_fiber();
}

void above::fiber_ended(Fiber&) {
  Fiber* main = fibers.main();
  if (--running == 0 && main != nullptr) wake(*main);
}

bool above::can_serve_again(uint32_t) { return false; }
bool above::may_be_placed(Fiber&) { return true; }
void above::signals_arrived() {}
void above::look_at_homes(bool) {}
void above::look_at_own_home(Machine&) {}
void above::look_for_missed_wakes() {}
bool above::trim() { return false; }
std::string_view above::name_of(Fiber&) { return ""; }
const char* above::describe_error(int) { return ""; }

}  // namespace weft

namespace weft::test {
namespace {

void on_kick(int, siginfo_t*, void* context) {
  this_machine().call.accept_kick();
  abandon_call(this_machine(),
               reinterpret_cast<Frame&>(static_cast<ucontext_t*>(context)->uc_mcontext));
}

[[noreturn]] void play_here(const Scenario& scenario) {
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // when the suite's timeout ends the test
  struct sigaction action{};
  action.sa_sigaction = on_kick;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGURG, &action, nullptr);
  const sys::SignalsBlocked as_at_activation;
  if (const char* problem = vectors::probe()) fail(problem);
  settings.procs = scenario.procs;
  if (const char* problem = prepare_scheduler(scenario.procs)) fail(problem);
  stats::begin_activation();
  scenario.before_start();
  start_scheduler();
  scenario.main_fiber();
  _exit(0);
}

}  // namespace

Ending play_to_the_end(const Scenario& scenario) {
  std::array<int, 2> errors{};
  cr_assert(pipe(errors.data()) == 0);
  const pid_t child = fork();
  if (child == 0) {
    dup2(errors[1], STDERR_FILENO);
    play_here(scenario);
  }
  close(errors[1]);
  Ending ending{-1, std::string(1024, '\0')};
  waitpid(child, &ending.wait_status, 0);
  ending.errors.resize(std::max(read(errors[0], ending.errors.data(), ending.errors.size()), 0L));
  close(errors[0]);
  return ending;
}

void play(const Scenario& scenario) {
  const Ending ending = play_to_the_end(scenario);
  cr_assert(ending.wait_status == 0, "wait status %#x with %u Ps\n%s", ending.wait_status,
            scenario.procs, ending.errors.c_str());
}

Fiber& spawn(Body body) {
  Fiber* fiber = create_fiber();
  check(fiber != nullptr, "no record for a fiber");
  fiber->guest.as<Body>() = body;
  ++running;
  launch(*fiber, fiber->side().stack.end(), fiber->own_thread_pointer());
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
