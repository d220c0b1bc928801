// The code that runs in place of a site's last instructions:
//
//     <the instructions from the overwritten one up to the `syscall`, at the same offsets>
//     lea  <the address after the `syscall`>(%rip), %r11
//     mov  $<gate>, %rcx
//     jmp  *%rcx
//
// It uses no stack, changes no flags, and writes only rcx and r11, as the `syscall` would.
//
// A spin loop's may write no register. It uses the stack below the red zone, as a signal would:
//
//     <the instructions from the overwritten one up to the site>
//     <if the site is the loop's branch: its opposite, to the instruction after it>
//     lea  -128(%rsp), %rsp
//     push <where the program goes on>
//     jmp  *<gate>
#pragma once

#include "interpose/arch/x86_64/rewrite/plan.h"

namespace weft::patch {

// The address of a stub for the plan, or 0 if there is no room within reach. Runs under the
// patcher's lock, before the plan is carried out.
uintptr_t stub_for(const Segment& segment, const Plan& plan, uintptr_t gate);

// See program_address() and leave_spin_stub() in interpose/patch/patch.h.
bool unwind_spin_stub(Frame& at);
uintptr_t address_outside_stubs(uintptr_t address);

}  // namespace weft::patch
