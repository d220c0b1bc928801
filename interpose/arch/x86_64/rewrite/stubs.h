// The code that runs in place of a site's last instructions:
//
//     <the instructions from the overwritten one up to the `syscall`, at the same offsets>
//     lea  <the address after the `syscall`>(%rip), %rcx
//     jmp  *%gs:<gate>
//
// It uses no stack, changes no flags, and writes only rcx, as the `syscall` would.
#pragma once

#include "interpose/arch/x86_64/rewrite/plan.h"

namespace weft::patch {

// The address of a stub for the plan, or 0 if there is no room within reach. `gate` is an offset
// from GS. Runs under the patcher's lock, before the plan is carried out.
uintptr_t stub_for(const Segment& segment, const Plan& plan, uint32_t gate);

}  // namespace weft::patch
