#include "core/sched/blocking.h"

#include <sys/resource.h>

#include <cerrno>
#include <csignal>
#include <utility>

#include "core/arch/x86_64/interruptible_call.h"
#include "core/observe/stats.h"
#include "core/observe/trace.h"
#include "core/sched/idle.h"
#include "core/sched/places.h"
#include "core/sched/switch.h"
#include "core/threads/fence.h"
#include "core/threads/kick.h"

namespace weft {
namespace {

// By call number. One that sysmon finds holding a P that others want is suspected, and is watched
// the next time. If it really sleeps, it hands off at once until it has been quick again.
constexpr uint8_t kSuspicion = 1;
constexpr uint8_t kDistrust = kSuspicion + tuning::kQuickCallsToTrust;
constinit std::array<std::atomic<uint8_t>, stats::kCallNumbers> distrust{};

std::atomic<uint8_t>& doubt_about(long call_number) {
  return distrust[static_cast<size_t>(call_number) % distrust.size()];
}

// A call may also last because the kernel has descheduled its M, and then a hand-off is no help.
long times_slept() {
  rusage usage{};
  sys::call(SYS_getrusage, RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

[[gnu::always_inline]] inline long make_call(Machine& machine, const SystemCall& call,
                                             uint64_t unblocked, uintptr_t stack = 0) {
  if (unblocked != 0) sys::set_signal_mask(SIG_UNBLOCK, unblocked);
  machine.call.begin_call(call.number);
  const long result = stack != 0 ? weft_call_on_stack(&call, &this_fiber(), stack)
                                 : call_unless_signalled(&call, &this_fiber());
  const bool keeps_processor = machine.call.end_call();
  if (unblocked != 0) sys::set_signal_mask(SIG_BLOCK, unblocked);
  if (!keeps_processor) [[unlikely]] {
    if (machine.let_go_of_processor() == nullptr) solo::join();  // see count_out_sleeper()
  }
  // EINTR for a reason of weft's own must not show; the exit knows whether there was another.
  const bool ours = machine.call.take_signal();
  return result == -EINTR && ours ? kRestartIfNoHandler : result;
}

void hand_off(Processor& processor, long call_number) {
  stats::count_handoff(call_number);
  trace::handed_off(processor);
  idle::release_processor(processor);
  idle::cover();
}

void give_up_processor(long call_number) {
  if (Processor* processor = this_machine().let_go_of_processor()) {
    hand_off(*processor, call_number);
  }
}

[[gnu::noinline]] void regain_processor() {
  Machine& machine = this_machine();
  if (machine.runs_one_fiber()) return;
  places::add_evidence(this_fiber(), Cause::sleeping_in_kernel);
  if (places::begin_stay(machine, this_fiber())) return;

  if (!idle::acquire_processor(machine)) return leave_machine(Departure::submit);

  trace::fiber_arrives(machine, this_fiber());
}

// A tracer looks for a waiting thread's frames from its stack pointer up. A thread may unmap its
// own stack, though.
long call_on_own_thread(Machine& machine, const SystemCall& call, uint64_t unblocked) {
  const bool shows_stack = machine.expects_tracer && call.number != SYS_munmap;
  const long result = make_call(machine, call, unblocked,
                                shows_stack ? this_fiber().frame().stack_pointer() - kRedZone : 0);
  if (machine.is_placed()) {
    places::note_return_from_kernel(machine);
    if (places::stay_is_over(machine)) this_fiber().attend_to(kReconsider);
  }
  return result;
}

// Two more system calls tell whether this one slept, so a habitual sleeper is only sampled.
[[gnu::noinline]] long call_warily(const SystemCall& call, Pace pace, uint64_t unblocked) {
  Machine& machine = this_machine();
  if (machine.runs_one_fiber()) return call_on_own_thread(machine, call, unblocked);
  if (machine.processor() == nullptr) return make_call(machine, call, unblocked);
  const uint8_t doubts = pace == Pace::unknown ? doubt_about(call.number).load(relaxed) : 0;
  if (pace == Pace::slow || doubts > kSuspicion) give_up_processor(call.number);
  const bool counts =
      doubts != 0 && (doubts < kDistrust || machine.random.below(tuning::kWaitsPerReview) == 0);
  const long sleeps = counts ? times_slept() : 0;
  const Nanos started = now();
  const long result = make_call(machine, call, unblocked);
  if (doubts != 0) {
    const bool slept = now() - started >= tuning::kLongRun && (!counts || times_slept() != sleeps);
    doubt_about(call.number).store(slept ? kDistrust : doubts - 1, relaxed);
  }
  if (machine.processor() == nullptr) regain_processor();
  return result;
}

}  // namespace

WithoutProcessor::WithoutProcessor(long call_number) { give_up_processor(call_number); }

WithoutProcessor::~WithoutProcessor() { regain_processor(); }

long call_blocking(const SystemCall& call, Pace pace, uint64_t unblocked) {
  ranks::assert_none_held();
  Machine& machine = this_machine();
  if (machine.processor() == nullptr || pace == Pace::slow ||
      doubt_about(call.number).load(relaxed) != 0) [[unlikely]] {
    return call_warily(call, pace, unblocked);
  }
  const long result = make_call(machine, call, unblocked);
  if (machine.processor() == nullptr) [[unlikely]] {
    regain_processor();
  }
  return result;
}

void suspect_call(const Machine& machine) {
  uint8_t trusted = 0;
  doubt_about(machine.call.number()).compare_exchange_strong(trusted, kSuspicion);
}

bool retake(Machine& machine, Processor& processor, CallStatus::Snapshot status) {
  // The M cannot change its P during one call, so the CAS vouches for this test too.
  if (processor.machine.load() != &machine || !machine.call.retake(status)) return false;
  hand_off(processor, machine.call.number());
  return true;
}

void count_out_sleeper(Machine& machine) {
  const CallStatus::Snapshot status = machine.call.read();
  // As in retake(), the CAS vouches for the test before it.
  if (status.in_call() && !status.retaken() && machine.runs_one_fiber() &&
      machine.call.retake(status)) {
    solo::leave();
  }
}

bool revoke(Machine& machine, Processor& processor) {
  machine.revocation.announce();
  const CallStatus::Snapshot status = machine.call.read();
  if (status.in_call() || !machine.call.claim_kick(status)) return false;
  send_kick(machine);
  fence_all_threads();
  if (!machine.is_in_program() || processor.machine.load() != &machine ||
      !machine.revocation.confirm()) {
    return false;
  }
  hand_off(processor, -1);
  return true;
}

void settle_revocation(Machine& machine) {
  if (!machine.revocation.settle()) return;
  machine.let_go_of_processor();
  machine.fiber()->attend_to(kPreempt);
}

void abandon_call(Machine& machine, Frame& interrupted) {
  ++machine.calls_broken_off;
  if (call_off(interrupted)) machine.call.note_signal();
}

}  // namespace weft
