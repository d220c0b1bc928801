#include "shims/withdrawal/withdraw.h"

#include <sys/prctl.h>

#include <climits>

#include "core/base/lines.h"
#include "core/monitor/helpers.h"
#include "core/observe/cpu_time.h"
#include "core/observe/stats.h"
#include "core/resources/mappings.h"
#include "core/resources/own_descriptors.h"
#include "core/sched/binding.h"
#include "core/sched/wake.h"
#include "core/threads/homes.h"
#include "core/threads/machines.h"
#include "shims/call/above.h"
#include "shims/futex/robust_list.h"
#include "shims/kernel_state/withdrawal.h"
#include "shims/memory/stacks.h"
#include "shims/report/report.h"
#include "shims/signal/delivery.h"
#include "shims/signal/handler_frame.h"
#include "shims/signal/new_program.h"
#include "shims/task/threads.h"
#include "shims/withdrawal/former.h"
#include "shims/withdrawal/remainder.h"
#include "shims/withdrawal/switch_off.h"

namespace weft::withdrawal {
namespace {

// The fibers that have stopped. The leader's meet() runs `act` while all the others wait in theirs.
class Meeting {
 public:
  [[nodiscard]] bool is_complete() const { return waiting_.load() + 1 == live_threads.count(); }

  template <class Act>
  void meet(Act act) {
    const uint32_t round = round_.load();
    if (&this_fiber() != pending.leader.load()) {
      ++waiting_;
      while (round_.load() == round) sleep_on_word(&round_, round);
      return;
    }
    spin_until([this] { return is_complete(); });
    act();
    waiting_ = 0;
    ++round_;
    wake_word_sleepers(&round_, INT_MAX);
  }

 private:
  std::atomic<uint32_t> waiting_{0};
  std::atomic<uint32_t> round_{0};
};

constinit Meeting meeting;

// In the scratch area of a fiber that is between calls.
struct Leaving {
  Remainder remainder;
  std::atomic<Nanos> last_cpu_time;  // its home's, as it is about to go on; 0 until then
};

Leaving& leaving_of(const Fiber& fiber) { return fiber.side().scratch.as<Leaving>(); }

// glibc may have the thread's old id in a register, and would then take a lock for another's or
// signal a thread that does not exist. So a fiber that a signal has found there runs on. One that
// is found there every time is in something long, such as a copy or a spin lock.
bool may_stop(Fiber& fiber, const Frame& at, bool follows_call) {
  constexpr uint32_t kMostTries = 64;
  if (task_of(fiber).call.is_changing_ids()) return false;
  return follows_call || &fiber == pending.leader.load() ||
         !above::may_hold_tid(at.program_counter()) ||
         ++fiber.side().times_passed_over > kMostTries;
}

void gather_others() {
  const uint32_t unchanging = 0;
  while (!meeting.is_complete()) {
    fibers.for_each([](Fiber& fiber) {
      if (is_live(fiber) && !fiber.needs(kStopped)) interrupt(fiber, kWithdraw | kSignal);
    });
    sleep_on_word(&unchanging, 0, Deadline::after(tuning::kGlance));  // they need time to move on
  }
}

void stop_at_home(Fiber& fiber) {
  check(homes::mark_bound(fiber, 0).home != nullptr, "no thread was set aside for a fiber");
  go_home();
  leaving_of(fiber).last_cpu_time = 0;
  fiber.attend_to(kStopped | kSignal);
  if (&fiber == pending.leader.load()) gather_others();
  meeting.meet([] {
    homes::end_reserve();
    wait_for_homes_of_ending_threads();
    helpers::end();
    solo::rule_out();
  });
}

// Makes `call` what the thread is to go on with.
void settle_frame(Fiber& fiber, Call& call, bool follows_call) {
  const HandlerCount before = task_of(fiber).signals.handlers;
  if (task_of(fiber).call.is_interrupted()) former::rename_owner_awaited_by(call.system_call());
  while (!signals::deliver(fiber, call)) signals::show_to_signalfd(fiber);
  if (follows_call && !task_of(fiber).signals.handlers.any_since(before))
    leaving_of(fiber).remainder.begin(call);
}

void leave_process() {
  const bool may_return = pending.term == Term::until_next_thread && main_is_alone();
  doors::close_for_good();
  signals::give_process_back();
  stacks::give_back();
  stats::end_activation();
  report::note_withdrawal(pending.why, may_return);
  // It may return into an export that has the fiber in hand.
  if (this_task().signals.handlers.any_running()) mappings::keep(&this_fiber(), sizeof(Fiber));
  above::withdrawn();
  own::close_all();
}

void leave_thread(Fiber& fiber) {
  const Identity& identity = task_of(fiber).identity;
  signals::give_thread_back(fiber);
  sys::call(SYS_prctl, PR_SET_NAME, identity.name().data());
  if (identity.timer_slack() != 0) sys::call(SYS_prctl, PR_SET_TIMERSLACK, identity.timer_slack());
  sys::call(SYS_set_tid_address, identity.exit_word());
  solo::unregister_this_thread();
  above::machine_left();
}

// The thread has yet to return from weft, and to start its interrupted call again. Natively that
// call would be under way, and the leader's filter would not judge it. Neither can announce itself.
// But nothing on the way sleeps, and it takes a few microseconds.
// Where /proc is out of reach, a sleeper looks like a thread that waits for a CPU.
bool has_gone_on(const Fiber& fiber, Deadline patience) {
  const Nanos before = leaving_of(fiber).last_cpu_time.load();
  const Machine& home = *fiber.home();
  if (before == 0) return false;
  if (cpu_time_of(home) - before > tuning::kGlance) return true;
  const char state = state_in_kernel(home.tid());
  return state != 0 ? state != 'R' : patience.remaining() == 0;
}

void wait_for_others_to_go_on(const Fiber& leader) {
  const Deadline patience = Deadline::after(tuning::kStuck);
  fibers.for_each([&](Fiber& fiber) {
    if (&fiber != &leader && is_live(fiber))
      spin_until([&] { return has_gone_on(fiber, patience); });
  });
}

}  // namespace

// glibc has the old id in hand across these calls as it signals a thread, and may have put it into
// the arguments of one that has not begun.
void note_result(const Call& call, long result) {
  const long number = call.number();
  if (number == SYS_getpid || number == SYS_gettid || number == SYS_getuid) return;
  if (result == kRestartAlways && kept_deadline::peek().never()) return;
  leaving_of(this_fiber()).remainder.plan(call.system_call(), result);
  this_task().call.note_fit_to_stop();
}

void withdraw(Fiber& fiber, Call& call) {
  const bool follows_call = task_of(fiber).call.take_fit_to_stop();
  if (!may_stop(fiber, call, follows_call)) return switch_off::remind();
  if (!pending.is_granted.load() && !switch_off::lead()) return;
  stop_at_home(fiber);

  settle_frame(fiber, call, follows_call);
  former::take_real_tid(fiber);
  robust::give_back(fiber, former::rename_owner);
  const KicksHeldOff so_that_none_stays_pending;
  sys::set_signal_mask(SIG_SETMASK, ~0UL);
  const signals::Context context =
      signals::make_context(fiber, call, task_of(fiber).signals.mask.blocked());
  meeting.meet(leave_process);

  leave_thread(fiber);
  meeting.meet([] {});

  if (&fiber == pending.leader.load()) wait_for_others_to_go_on(fiber);
  const uintptr_t programs_thread_pointer = fiber.program_thread_pointer();
  leaving_of(fiber).last_cpu_time = former::begin(fiber);
  signals::resume_natively(context, programs_thread_pointer);
}

}  // namespace weft::withdrawal
