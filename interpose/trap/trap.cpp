#include "interpose/trap/trap.h"

#include <linux/audit.h>
#include <sys/prctl.h>

#include <utility>

#include "core/arch/x86_64/vector_state.h"
#include "interpose/arch/x86_64/gate.h"
#include "interpose/patch/patch.h"
#include "shims/dispatch/signal_delivery.h"
#include "shims/dispatch/table.h"
#include "shims/signal/handler_frame.h"

namespace weft {

// The linker's bounds of libweft's code: system calls made there do not trap.
[[gnu::visibility("hidden")]] extern const char library_start[] asm("__ehdr_start");
[[gnu::visibility("hidden")]] extern const char library_end[] asm("__etext");

namespace {

constexpr int kSeccompTrap = 1;               // SYS_SECCOMP
constexpr int kDispatchTrap = 2;              // SYS_USER_DISPATCH
constexpr long kFlagsUnfitForWeft = 0x40500;  // alignment check, direction and trap

// `int 0x80` has other numbers, and nothing that a thread library uses.
void run_32_bit_call(Frame& at) {
  asm volatile("xchg %1, %%rbp; int $0x80; xchg %1, %%rbp"
               : "+a"(at.rax), "+m"(at.rbp)
               : "b"(at.rbx), "c"(at.rcx), "d"(at.rdx), "S"(at.rsi), "D"(at.rdi)
               : "r8", "r9", "r10", "r11", "memory");
}

signals::Fault describe_fault(const SignalInfo& info, const signals::Context& context) {
  return {info, context.error, context.trap, context.fault_address};
}

void recover_from_fault(int signal, Frame& at) {
  if (const uintptr_t landing = fixup_for(at.rip)) {
    at.rip = sys::word(landing);
  } else {
    signals::set_kernel_action(signal, {});  // the fault repeats, and dumps core
  }
}

// A filter has refused the call that weft made for the program.
void forward_seccomp_trap(Fiber& fiber, siginfo_t& info, const signals::Context& context) {
  if (fiber.live_vectors != LiveVectors::none) {
    info.si_call_addr = reinterpret_cast<void*>(fiber.frame->rip);
  }
  signals::force(fiber, describe_fault(reinterpret_cast<SignalInfo&>(info), context));
}

// Any SIGURG counts as the kick that is due, since the kernel drops one that finds another pending.
// True if this one was weft's own: the program's tgkill never reaches the kernel, and a signal that
// exceeds RLIMIT_SIGPENDING arrives with no sender.
bool accept_kick(Machine& machine, const SignalInfo& info) {
  const bool due = (machine.status.fetch_and(~kKicked) & kKicked) != 0;
  roster::run_due_errand(machine);
  return info.code == SI_TKILL ? info.pid == fibers.pid()
                               : due && info.code == SI_USER && info.pid == 0;
}

// A signal withdraws the request that a userfaultfd's server would have read, so a fault that is
// always preempted may never be served. The side frame still holds the last preemption.
bool faults_in_vain(const Fiber& fiber, const Frame& at) {
  constexpr long kResumeFlag = 0x10000;  // the CPU sets it at a fault
  return (at.flags & kResumeFlag) != 0 && at == *fiber.side_frame;
}

void divert_to_slow_exit(Machine& machine, Fiber& fiber, Frame& at) {
  if (at.rip >= sys::word(weft_exit_begin) && at.rip < sys::word(weft_exit_end)) {
    at.rsp = sys::word(machine.exit_frame);
  } else {
    const bool at_gate =
        at.rip == sys::word(weft_libc_gate) || at.rip == sys::word(weft_inline_gate);
    at.rip = at_gate ? at.rcx - kSyscallLength : sys::word(patch::program_address(at.rip));
    *fiber.side_frame = at;
    fiber.live_vectors = LiveVectors::all;
    at.rsp = sys::word(fiber.side_frame);
  }
  at.rip = sys::word(weft_slow_exit);
  at.flags &= ~kFlagsUnfitForWeft;
}

// The unwinder and gdb know the return from a handler by its bytes, so that one is never patched.
void patch_if_hot(Fiber& fiber, const Call& call) {
  const uintptr_t site = call.rip - kSyscallLength;
  ++this_machine().counters.traps;
  if (call.number() == SYS_rt_sigreturn || !patch::count_trap(site)) return;
  vectors::set_aside(fiber.side());
  patch::redirect_site(site);
  vectors::take_back(fiber.side());
}

}  // namespace

bool trap_system_calls(bool on) {
  if (!on) return sys::call(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF) == 0;
  return sys::call(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, library_start,
                   library_end - library_start, nullptr) == 0;
}

void arm_machine(Machine& machine) {
  if (machine.role == Role::monitor) return;
  const stack_t stack{machine.signal_stack.data(), 0, machine.signal_stack.size()};
  sys::call(SYS_sigaltstack, &stack, nullptr);
  trap_system_calls(true);
  signals::set_kernel_mask(SIG_SETMASK, ~signals::kCaught);
}

void on_signal(int signal, siginfo_t* info, void* raw_context) {
  Machine& machine = this_machine();
  auto& context = *static_cast<signals::Context*>(raw_context);
  const auto& details = *reinterpret_cast<const SignalInfo*>(info);
  Frame& at = context.registers;
  Fiber* fiber = machine.fiber.load(relaxed);
  const bool in_weft = machine.in_weft.exchange(true);
  const bool only_a_kick = signal == SIGURG && accept_kick(machine, details);
  renew_lease(machine);

  if (signal == SIGSYS && details.code == kDispatchTrap) {
    if (info->si_arch != AUDIT_ARCH_X86_64) {
      run_32_bit_call(at);
    } else if (in_weft) {  // the vDSO has fallen back on a system call
      at.rax = pass_quick(static_cast<Call&>(at).system_call());
    } else {
      task_of(*fiber).restart = kRedoCold;
      task_of(*fiber).trapped = true;
      return divert_to_slow_exit(machine, *fiber, at);
    }
  } else if (signal == SIGSYS && details.code == kSeccompTrap && fiber != nullptr) {
    forward_seccomp_trap(*fiber, *info, context);
  } else if ((kFaults & bit_of(signal)) != 0 && details.code > 0) {
    if (in_weft) return recover_from_fault(signal, at);
    signals::force(*fiber, describe_fault(details, context));
  } else if (!only_a_kick) {
    signals::receive(machine, details, context.mask);
  }

  if (in_weft) return abandon_call(at);
  if (only_a_kick && faults_in_vain(*fiber, at)) fiber->attend_to(kFaultsInVain);
  if (this_fiber().needs(~0U)) return divert_to_slow_exit(machine, this_fiber(), at);
  machine.in_weft.store(false, release);
}

}  // namespace weft

extern "C" [[gnu::used]] void weft_dispatch(weft::Call* call) { weft::dispatch(*call); }

extern "C" [[gnu::used]] void weft_finish(weft::Call* call) {
  weft::Fiber& fiber = weft::this_fiber();
  if (std::exchange(weft::task_of(fiber).trapped, false)) weft::patch_if_hot(fiber, *call);
  weft::finish(*call);
}
