#include "interpose/arch/x86_64/interrupted.h"

#include <ucontext.h>

#include "core/base/lasting.h"
#include "core/base/range.h"
#include "interpose/arch/x86_64/gate.h"
#include "shims/arch/x86_64/abi.h"

extern "C" const char weft_libc_gate_entered[], weft_inline_gate_entered[], weft_exit_begin[],
    weft_exit_end[], weft_spin_gate_end[];

// For weft_handler_return. A handler may outlast an activation.
extern "C" {
[[gnu::used]] WEFT_LASTING std::atomic<uintptr_t> weft_glibcs_handler_return{0};
}

namespace weft {
namespace {

template <class Begin, class End>
bool is_between(const Frame& at, Begin* begin, End* end) {
  return at.rip >= sys::word(begin) && at.rip < sys::word(end);
}

}  // namespace

// The records have several bases, but none is virtual.
#pragma GCC diagnostic ignored "-Winvalid-offsetof"

template <>
struct Layout<Frame> {
  static_assert(offsetof(Fiber, machine_) == ANCHOR_MACHINE &&
                offsetof(Fiber, presence_) == ANCHOR_PRESENCE &&
                offsetof(Fiber, bits_) == FIBER_ATTENTION &&
                offsetof(Fiber, live_vectors_) == FIBER_LIVE_VECTORS &&
                offsetof(Fiber, has_foreign_block_) == FIBER_HAS_FOREIGN_BLOCK &&
                offsetof(Fiber, saved_flags_) == FIBER_SAVED_FLAGS &&
                offsetof(Fiber, base_floor_) == FIBER_BASE_FLOOR &&
                offsetof(Fiber, base_ceiling_) == FIBER_BASE_CEILING &&
                offsetof(Fiber, side_frame_) == FIBER_SIDE_FRAME &&
                offsetof(Fiber, frame_) == FIBER_FRAME);
  static_assert(offsetof(SideArea, foreign_block) - offsetof(SideArea, frame) ==
                    SIDE_FOREIGN_BLOCK &&
                offsetof(MachineBase, sequences) == 0);
};

bool bypass_gate(Frame& at) {
  if (!is_between(at, weft_libc_gate, weft_libc_gate_entered) &&
      !is_between(at, weft_inline_gate, weft_inline_gate_entered)) {
    return false;
  }
  at.rip = at.r11 - kSyscallLength;
  return true;
}

uintptr_t quicker_handler_return(uintptr_t glibcs) {
  static_assert(offsetof(ucontext_t, uc_mcontext) == CONTEXT_FRAME);
  constexpr std::array<uint8_t, 9> kOnlyTheCall{0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0,
                                                0,    0x0f, 0x05};
  if (weft_glibcs_handler_return.load(relaxed) != glibcs) [[unlikely]] {
    if (peek<std::array<uint8_t, 9>>(glibcs) != kOnlyTheCall) return glibcs;
    weft_glibcs_handler_return.store(glibcs);
  }
  return sys::word(weft_handler_return);
}

bool is_in_exit(const Frame& at) { return is_between(at, weft_exit_begin, weft_exit_end); }

bool is_in_spin_gate(const Frame& at) { return is_between(at, weft_spin_gate, weft_spin_gate_end); }

void send_to_slow_exit(Frame& at, const Frame& frame) {
  constexpr long kFlagsUnfitForWeft = 0x40500;  // alignment check, direction and trap
  at.rsp = sys::word(&frame);
  at.rip = sys::word(weft_slow_exit);
  at.flags &= ~kFlagsUnfitForWeft;
}

bool is_at_fault(const Frame& at) {
  constexpr long kResumeFlag = 0x10000;
  return (at.flags & kResumeFlag) != 0;
}

// `int 0x80` has other numbers, and nothing that a thread library uses.
bool run_foreign_call(const siginfo_t& info, Frame& at) {
  if (info.si_arch == kAuditArchitecture) return false;
  asm volatile("xchg %1, %%rbp; int $0x80; xchg %1, %%rbp"
               : "+a"(at.rax), "+m"(at.rbp)
               : "b"(at.rbx), "c"(at.rcx), "d"(at.rdx), "S"(at.rsi), "D"(at.rdi)
               : "r8", "r9", "r10", "r11", "memory");
  return true;
}

}  // namespace weft
