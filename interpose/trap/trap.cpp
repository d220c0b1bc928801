#include "interpose/trap/trap.h"

#include <sys/prctl.h>

#include "core/model/global_queue.h"
#include "core/poll/signal_watch.h"
#include "core/threads/machines.h"
#include "interpose/arch/x86_64/interrupted.h"
#include "interpose/libc/libc.h"
#include "interpose/patch/patch.h"
#include "shims/dispatch/table.h"
#include "shims/signal/delivery.h"
#include "shims/withdrawal/switch_off.h"

namespace weft {

// The linker's bounds of libweft's code.
[[gnu::visibility("hidden")]] extern const char library_start[] asm("__ehdr_start");
[[gnu::visibility("hidden")]] extern const char library_end[] asm("__etext");

namespace {

constexpr int kSeccompTrap = 1;   // SYS_SECCOMP
constexpr int kDispatchTrap = 2;  // SYS_USER_DISPATCH

// A wake of this futex, on which nobody waits, is how run_by_trap() asks.
constexpr uint32_t kRequestWord = 0;

// A filter has refused the call that weft made for the program.
void forward_seccomp_trap(Fiber& fiber, siginfo_t& info, const signals::Context& context) {
  if (fiber.live_vectors() != LiveVectors::none) {
    info.si_call_addr = reinterpret_cast<void*>(fiber.frame().program_counter());
  }
  signals::force(fiber, reinterpret_cast<SignalInfo&>(info), context.fault());
}

void recover_from_fault(int signal, Frame& at) {
  const uintptr_t landing = landing_after_fault(at.program_counter());
  landing != 0 ? at.set_program_counter(landing) : signals::stop_catching(signal);
}

// Any SIGURG counts as the kick that is due, since the kernel drops one that finds another pending.
// True if this one was weft's own: the program's tgkill never reaches the kernel, and a signal that
// exceeds RLIMIT_SIGPENDING arrives with no sender.
bool accept_kick(Machine& machine, const SignalInfo& info) {
  const bool due = machine.call.accept_kick();
  machines.answer_broadcast(machine);
  switch_off::remind();
  if (switch_off::is_doorbell(info)) return true;
  return info.code == SI_TKILL ? info.pid == fibers.pid()
                               : due && info.code == SI_USER && info.pid == 0;
}

// A signal withdraws the request that a userfaultfd's server would have read, so a fault that is
// always preempted may never be served. The side frame still holds the last kick.
// An ordinary fault may come twice too, as when each fork protects its page again.
bool faults_in_vain(const Fiber& fiber, const Frame& at) {
  constexpr uint32_t kRepeats = 4;
  SideArea& side = fiber.side();
  side.repeated_faults = is_at_fault(at) && at == side.frame ? side.repeated_faults + 1 : 0;
  return side.repeated_faults >= kRepeats;
}

// No register has changed since the last signal, which found it in the same short loop.
bool stands_still(Fiber& fiber, const signals::Context& context) {
  const uint64_t digest = context.digest_of_vectors();
  return std::exchange(fiber.side().vector_digest, digest) == digest &&
         !is_at_fault(context.registers) && context.registers.repeats(fiber.side().frame);
}

// The program may have moved the thread pointer since weft last saw it. Returns the one for weft.
uintptr_t note_thread_pointer(Fiber& fiber, uintptr_t programs) {
  if (programs == fiber.saved.thread_pointer()) {
    fiber.clear_foreign_block();
  } else {
    fiber.set_foreign_block(programs);
    fiber.saved.set_thread_pointer(fiber.own_thread_pointer());
  }
  return fiber.saved.thread_pointer();
}

// Returns the thread pointer to resume with.
uintptr_t divert_to_slow_exit(Fiber& fiber, signals::Context& context, uintptr_t thread_pointer) {
  Frame& at = context.registers;
  if (is_in_exit(at)) {
    send_to_slow_exit(at, fiber.frame());
    return fiber.has_foreign_block() ? fiber.saved.thread_pointer() : thread_pointer;
  }
  if (!bypass_gate(at)) {
    if (patch::leave_spin_stub(at) || is_in_spin_gate(at)) fiber.attend_to(kSeenSpinning);
    at.set_program_counter(landing_after_move(patch::program_address(at.program_counter())));
  }
  if (fiber.needs(kPreempt | kReconsider) && stands_still(fiber, context)) {
    fiber.attend_to(kSeenSpinning);
  }
  fiber.side().frame = at;
  fiber.set_live_vectors(LiveVectors::all);
  send_to_slow_exit(at, fiber.side().frame);
  return note_thread_pointer(fiber, thread_pointer);
}

// For the trap of a program that steps itself. weft's own code is not stepped, and the jump to a
// stub is no instruction of the program's.
bool is_step_of_program(Machine& machine, const Fiber* in_program, Frame& at) {
  if (in_program == nullptr) {
    at.stop_single_stepping();
    machine.fiber()->attend_to(kSingleStep);
    return false;
  }
  return !patch::is_start_of_detour(at.program_counter());
}

// A fault at a patch that was under way, or a single step that the program would not have had.
bool is_caused_by_weft(Machine& machine, Fiber* in_program, const SignalInfo& info, Frame& at) {
  if (info.signal == SIGSEGV && info.code == SI_KERNEL && in_program != nullptr)
    return patch::is_fault_of_patch(at.program_counter());
  return info.signal == SIGTRAP && info.code == TRAP_TRACE && machine.fiber() != nullptr &&
         !is_step_of_program(machine, in_program, at);
}

// True if the fiber must pass through the slow exit. `in_program` is that fiber, unless the signal
// has interrupted weft itself.
bool handle(Machine& machine, Fiber* in_program, siginfo_t& info, signals::Context& context) {
  const auto& details = reinterpret_cast<const SignalInfo&>(info);
  const int signal = details.signal;
  Frame& at = context.registers;
  const bool only_a_kick = signal == SIGURG && accept_kick(machine, details);
  settle_revocation(machine);
  signal_watch::count_signal();

  if (signal == SIGSYS && details.code == kDispatchTrap) {
    if (run_foreign_call(info, at)) {
      // It has its result.
    } else if (in_program == nullptr) {  // the vDSO has fallen back on a system call
      at.set_result(pass_quick(at.system_call()));
    } else {
      task_of(*in_program).call.put_off(CallState::PutOff::by_trap);
      return true;
    }
  } else if (signal == SIGSYS && details.code == kSeccompTrap && machine.fiber() != nullptr) {
    forward_seccomp_trap(*machine.fiber(), info, context);
  } else if (is_caused_by_weft(machine, in_program, details, at)) {
    // The program goes on where it was.
  } else if ((kFaults & bit_of(signal)) != 0 && details.code > 0) {
    if (in_program == nullptr) {
      recover_from_fault(signal, at);
      return false;
    }
    // A gate faults if the thread pointer leads to no word of weft's.
    if (signal == SIGTRAP || !bypass_gate(at))
      signals::force(*in_program, details, context.fault());
  } else if (!only_a_kick) {
    signals::receive(machine, details, context.mask, in_program != nullptr);
  }

  if (in_program == nullptr) {
    abandon_call(machine, at);
    return false;
  }
  if (only_a_kick && faults_in_vain(*in_program, at)) in_program->attend_to(kFaultsInVain);
  return in_program->needs(~0U);
}

// The decoder is ordinary code: it uses vector registers, and needs one of glibc's thread blocks.
template <class Work>
void use_decoder(Fiber& fiber, Work work) {
  if (fiber.has_foreign_block()) return;
  vectors::set_aside(fiber.side().vectors);
  work();
  vectors::take_back(fiber.side().vectors);
}

// A foreign block would not get through the gate.
void patch_if_hot(Fiber& fiber, uintptr_t site, patch::SiteKind kind) {
  if (fiber.has_foreign_block() || !patch::count_trap(site)) return;
  use_decoder(fiber, [=] { patch::redirect_site(site, kind); });
}

// Some unwinders know the return from a handler by its bytes, so that one is never patched.
void note_trap(Fiber& fiber, const Call& call) {
  ++this_machine().counters.traps;
  if (call.number() != SYS_rt_sigreturn)
    patch_if_hot(fiber, call.call_site(), patch::SiteKind::call);
}

bool only_seems_to_spin(Fiber& fiber, uintptr_t address) {
  bool counts = false;
  if (fiber.needs(kSeenSpinning))
    use_decoder(fiber, [&] { counts = patch::is_in_counting_loop(address); });
  return counts;
}

// A spin is worth a patch if it keeps other fibers waiting.
void note_spin(Fiber& fiber, const Frame& at) {
  const uintptr_t address = at.program_counter();
  if (clock_code.contains(address) || own_code().contains(address)) return;
  if (only_seems_to_spin(fiber, address)) fiber.take(kSeenSpinning);
  if (!any_work_queued()) return;
  const uintptr_t pause = find_pause(at);
  if (pause == 0 && !fiber.needs(kSeenSpinning)) return;
  patch_if_hot(fiber, pause != 0 ? pause : at.program_counter(), patch::SiteKind::spin);
}

void serve_request(const Call& call) {
  if (call.number() != SYS_futex || call.arg<const uint32_t*>(0) != &kRequestWord) return;
  call.arg<void (*)(void*)>(3)(call.arg<void*>(4));
}

}  // namespace

Range own_code() {
  return {reinterpret_cast<uintptr_t>(library_start), reinterpret_cast<uintptr_t>(library_end)};
}

bool trap_system_calls(bool on) {
  if (!on) return sys::call(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF) == 0;
  return sys::call(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, library_start,
                   own_code().size(), nullptr) == 0;
}

void arm_machine(Machine& machine) {
  const stack_t stack{&machine.stacks().for_signals, 0, sizeof machine.stacks().for_signals};
  sys::call(SYS_sigaltstack, &stack, nullptr);
  trap_system_calls(true);
  sys::set_signal_mask(SIG_SETMASK, ~signals::kCaught);
}

// The thread pointer may be anything here, so the signal stack says which M this is.
void on_signal(int, siginfo_t* info, void* raw_context) {
  auto& context = *static_cast<signals::Context*>(raw_context);
  Machine& machine = Machine::with_signal_stack_at(context.stack.ss_sp);
  Fiber* in_program = machine.is_in_program() ? machine.fiber() : nullptr;
  if (in_program != nullptr) in_program->enter_weft();
  uintptr_t resume_with = thread_pointer();
  set_thread_pointer(machine.anchor.own_thread_pointer());

  ranks::note_taken(Rank::signal_handler);
  if (handle(machine, in_program, *info, context)) {
    resume_with = divert_to_slow_exit(*in_program, context, resume_with);
  } else if (in_program != nullptr) {
    in_program->enter_program();
  }
  ranks::note_released(Rank::signal_handler);
  set_thread_pointer(resume_with);
}

void run_by_trap(void (*function)(void*), void* argument) {
  libc.syscall(SYS_futex, &kRequestWord, FUTEX_WAKE_PRIVATE, 0, function, argument);
}

}  // namespace weft

// The gate calls these three.

extern "C" [[gnu::used]] void weft_dispatch(weft::Call* call) { weft::dispatch(*call); }

extern "C" [[gnu::used]] void weft_dispatch_at_base(weft::Call* call) {
  weft::dispatch_at_base(*call);
}

extern "C" [[gnu::used]] void weft_finish(weft::Call* call) {
  using namespace weft;  // NOLINT(google-build-using-namespace)
  regain_revoked_processor();
  if (this_task().call.has_trapped()) {
    note_trap(this_fiber(), *call);
    serve_request(*call);
  } else if (this_fiber().needs(kPreempt | kReconsider)) {
    note_spin(this_fiber(), *call);
  }
  finish(*call);
}
