#include "core/sched/blocking.h"

#include <sys/resource.h>

#include <cerrno>
#include <csignal>
#include <utility>

#include "core/observe/stats.h"
#include "core/observe/trace.h"
#include "core/sched/idle.h"
#include "core/sched/switch.h"
#include "core/threads/kick.h"

extern "C" {
extern const char weft_call_test[], weft_call_end[];
}

namespace weft {
namespace {

enum Lease : uint32_t { kHeld, kContested, kRevoked };

// By call number. One that sysmon finds holding a P that others want is suspected, and is watched
// the next time. If it really sleeps, it hands off at once until it has been quick three times.
constexpr uint8_t kSuspicion = 1;
constexpr uint8_t kDistrust = kSuspicion + 3;
constexpr Nanos kQuickCall = 25 * kMicrosecond;
constinit std::array<std::atomic<uint8_t>, stats::kCallNumbers> distrust{};

alignas(64) constinit std::atomic<Nanos> regained_at{0};  // when a P last was; only a hint

std::atomic<uint8_t>& doubt_about(long call_number) {
  return distrust[static_cast<size_t>(call_number) % distrust.size()];
}

// A call may also last because the kernel has descheduled its M, and then a hand-off is no help.
long times_slept() {
  rusage usage{};
  sys::call(SYS_getrusage, RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

// The kernel spoils the processor's return predictor, so each return after a system call costs
// about 8 ns. Hence this way into weft_call, and the inlining of what leads to it.
[[gnu::always_inline]] inline long call_unless_signalled(const SystemCall* call,
                                                         const Fiber* fiber) {
  long result = 0;
  asm volatile(
      "lea 1f(%%rip), %%rax\n"
      "push %%rax\n"
      "jmp weft_call\n"
      "1:"
      : "=a"(result), "+D"(call), "+S"(fiber)
      :
      : "rcx", "rdx", "r8", "r9", "r10", "r11", "memory", "cc");
  return result;
}

[[gnu::always_inline]] inline long make_call(Machine& machine, const SystemCall& call,
                                             uint64_t unblocked) {
  const auto change_mask = [&](int how) {
    if (unblocked != 0) sys::call(SYS_rt_sigprocmask, how, &unblocked, nullptr, sizeof unblocked);
  };
  change_mask(SIG_UNBLOCK);
  machine.call_number.store(call.number, relaxed);
  spin_until([&] {
    uint64_t status = machine.status.load(relaxed) & ~kKicked;
    return machine.status.compare_exchange_strong(status, status + kOneCall + kInCall);
  });
  const long result = call_unless_signalled(&call, &this_fiber());
  uint64_t status = machine.status.load(relaxed);
  while (!machine.status.compare_exchange_weak(status, status & ~(kInCall | kRetaken))) {
  }
  change_mask(SIG_BLOCK);
  if ((status & kRetaken) != 0) machine.processor = nullptr;
  // EINTR for a reason of weft's own must not show; the exit knows whether there was another.
  const bool ours = std::exchange(machine.call_was_signalled, false);
  return result == -EINTR && ours ? kRestartIfNoHandler : result;
}

void hand_off(Processor& processor, long call_number) {
  stats::count_handoff(call_number);
  trace::handed_off(processor);
  idle::release_processor(processor);
  idle::cover();
}

// Two more system calls tell whether this one slept, so a habitual sleeper is only sampled.
[[gnu::noinline]] long call_warily(const SystemCall& call, Pace pace, uint64_t unblocked) {
  constexpr uint32_t kSampling = 16;
  Machine& machine = this_machine();
  if (machine.processor == nullptr) return make_call(machine, call, unblocked);
  const uint8_t doubts = pace == Pace::unknown ? doubt_about(call.number).load(relaxed) : 0;
  if (pace == Pace::slow || doubts > kSuspicion) give_up_processor(call.number);
  const bool counts = doubts != 0 && (doubts < kDistrust || machine.random_below(kSampling) == 0);
  const long sleeps = counts ? times_slept() : 0;
  const Nanos started = now();
  const long result = make_call(machine, call, unblocked);
  if (doubts != 0) {
    const bool slept = now() - started >= kQuickCall && (!counts || times_slept() != sleeps);
    doubt_about(call.number).store(slept ? kDistrust : doubts - 1, relaxed);
  }
  if (machine.processor == nullptr) regain_processor();
  return result;
}

}  // namespace

void give_up_processor(long call_number) {
  if (Processor* processor = std::exchange(this_machine().processor, nullptr)) {
    hand_off(*processor, call_number);
  }
}

[[gnu::noinline]] void regain_processor() {
  Machine& machine = this_machine();
  if (machine.role != Role::worker) return;
  // Where many fibers block again and again, this M may just have taken the core from one that is
  // about to give its P up. Letting it do so is cheaper than queueing and being woken.
  constexpr Nanos kLately = 500 * kMicrosecond;
  if (idle::processor_count() == 0 && now() - regained_at.load(relaxed) < kLately) {
    sys::call(SYS_sched_yield);
  }
  if (!idle::acquire_processor(machine)) return leave_machine(Fate::submit);
  regained_at.store(now(), relaxed);
  trace::fiber_arrives(machine, this_fiber());
}

long call_blocking(const SystemCall& call, Pace pace, uint64_t unblocked) {
  Machine& machine = this_machine();
  if (machine.processor == nullptr || pace == Pace::slow ||
      doubt_about(call.number).load(relaxed) != 0) [[unlikely]] {
    return call_warily(call, pace, unblocked);
  }
  const long result = make_call(machine, call, unblocked);
  if (machine.processor == nullptr) [[unlikely]] {
    regain_processor();
  }
  return result;
}

void suspect_call(const Machine& machine) {
  uint8_t trusted = 0;
  doubt_about(machine.call_number.load(relaxed)).compare_exchange_strong(trusted, kSuspicion);
}

bool retake(Machine& machine, Processor& processor, uint64_t status) {
  // The M cannot change its P during one call, so the CAS vouches for this test too.
  if (processor.machine.load() != &machine) return false;
  if (!machine.status.compare_exchange_strong(status, status | kRetaken)) return false;
  hand_off(processor, machine.call_number.load(relaxed));
  return true;
}

void borrow_blocked_machine() {
  Machine* chosen = nullptr;
  uint32_t candidates = 0;
  for (Machine* each = roster::first(); each != nullptr; each = each->next_in_roster) {
    const bool blocked = each->role == Role::worker && (each->status.load() & kInCall) != 0;
    if (blocked && this_machine().random_below(++candidates) == 0) chosen = each;
  }
  if (Fiber* fiber = chosen != nullptr ? chosen->fiber.load() : nullptr) {
    fiber->attend_to(kPreempt);
    kick(*chosen, *fiber, true);
  }
}

// Once the signal is pending and the fence has passed, an M in the program's code reaches the
// handler before any other instruction, and so renews its lease before it touches the P.
bool revoke(Machine& machine, Processor& processor) {
  machine.lease.store(kContested);
  uint64_t status = machine.status.load() & ~(kKicked | kInCall);
  if (!machine.status.compare_exchange_strong(status, status | kKicked)) return false;
  send_kick(machine);
  fence_all_threads();
  uint32_t contested = kContested;
  if (machine.in_weft.load() || processor.machine.load() != &machine ||
      !machine.lease.compare_exchange_strong(contested, kRevoked)) {
    return false;
  }
  hand_off(processor, -1);
  return true;
}

void renew_lease(Machine& machine) {
  if (machine.lease.exchange(kHeld) != kRevoked) return;
  machine.processor = nullptr;
  this_fiber().attend_to(kPreempt);
}

void abandon_call(Frame& interrupted) {
  const long end = sys::word(weft_call_end);
  if (interrupted.rip < sys::word(weft_call_test) || interrupted.rip > end) return;
  if (interrupted.rip == end) {
    this_machine().call_was_signalled = true;
    return;
  }
  interrupted.rax = interrupted.rcx == end ? kRestartIfAsked : kRestartAlways;
  interrupted.rip = end;
}

}  // namespace weft
