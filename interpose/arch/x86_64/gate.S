// The way into weft from a patched site, and the single way out from everywhere.
//
// The exit only reads the frame, and signals arrive on the M's alternate stack. So a handler that
// interrupts the exit simply sends it to weft_slow_exit, with the frame that it had: see trap.cpp.
// core/base/anchor.h says how the gate finds the fiber.
#include "core/arch/x86_64/layout.h"

.macro FUNCTION name
        .globl  \name
        .hidden \name
        .type   \name, @function
        .balign 16
\name:
.endm

.macro LABEL name
        .globl  \name
        .hidden \name
\name:
.endm

// DWARF: the caller's register `dwarf` is at rsp + offset.
.macro CFI_SAVED dwarf, offset
        .cfi_escape 0x10, \dwarf, 3, 0x77, (\offset & 0x7f) | 0x80, \offset >> 7
.endm

.macro CFI_IN_CONTEXT dwarf, offset
        CFI_SAVED \dwarf, (CONTEXT_FRAME+\offset)
.endm

// Lets debuggers and profilers unwind from a frame at rsp into the program.
.macro CFI_FRAME
        .cfi_escape 0x0f, 4, 0x77, (FRAME_RSP & 0x7f) | 0x80, FRAME_RSP >> 7, 0x06
        CFI_SAVED 3, FRAME_RBX
        CFI_SAVED 6, FRAME_RBP
        CFI_SAVED 12, FRAME_R12
        CFI_SAVED 13, FRAME_R13
        CFI_SAVED 14, FRAME_R14
        CFI_SAVED 15, FRAME_R15
        CFI_SAVED 16, FRAME_RIP
.endm

// Every register but rax, rcx, r11 and rsp.
.macro EACH_PRESERVED action
        \action %r8, FRAME_R8
        \action %r9, FRAME_R9
        \action %r10, FRAME_R10
        \action %r12, FRAME_R12
        \action %r13, FRAME_R13
        \action %r14, FRAME_R14
        \action %r15, FRAME_R15
        \action %rdi, FRAME_RDI
        \action %rsi, FRAME_RSI
        \action %rbp, FRAME_RBP
        \action %rbx, FRAME_RBX
        \action %rdx, FRAME_RDX
.endm
.macro SAVE register, offset
        mov     \register, \offset(%rsp)
.endm
.macro LOAD register, offset
        mov     \offset(%rsp), \register
.endm

.macro LOAD_ANCHOR register
        mov     weft_anchor@gottpoff(%rip), \register
        mov     %fs:(\register), \register
.endm

// A stub jumps here with r11 holding the address after its `syscall`. As for that instruction, only
// rax, rcx and r11 may change, and no flag.
.macro GATE name, vectors
FUNCTION \name
        .cfi_startproc
        .cfi_def_cfa %rsp, 0
        .cfi_register %rip, %r11
        mov     weft_doors(%rip), %rcx
        lea     -1(%rcx), %rcx
        jrcxz   0f
        jmp     1f
        // The thread pointer is the program's, so these loads may fault or give anything.
0:      LOAD_ANCHOR %rcx
        jrcxz   1f
        mov     ANCHOR_PRESENCE(%rcx), %ecx
        lea     -PRESENCE_IN_PROGRAM(%rcx), %ecx
        jrcxz   2f
1:      lea     -2(%r11), %rcx          // no fiber is known, so back to the `syscall` itself
        jmp     *%rcx
2:      LOAD_ANCHOR %rcx
        movl    $PRESENCE_IN_WEFT, ANCHOR_PRESENCE(%rcx)
LABEL \name\()_entered
        mov     %rax, FIBER_FRAME(%rcx) // until there is a frame to put it in
        lahf                            // far quicker to undo than pushf
        seto    %al
        mov     %ax, FIBER_SAVED_FLAGS(%rcx)
        mov     %rsp, %rax
        .cfi_def_cfa %rax, 0
        lea     -128 - FRAME_SIZE(%rsp), %rsp
        and     $-16, %rsp
        cmp     FIBER_BASE_FLOOR(%rcx), %rax
        cmovb   FIBER_SIDE_FRAME(%rcx), %rsp
        cmp     FIBER_BASE_CEILING(%rcx), %rax
        cmovae  FIBER_SIDE_FRAME(%rcx), %rsp
        mov     %rax, FRAME_RSP(%rsp)
        mov     %r11, FRAME_RIP(%rsp)
        mov     %r11, FRAME_RCX(%rsp)
        EACH_PRESERVED SAVE
        CFI_FRAME
        mov     %rcx, %rbx              // the fiber, from here to the exit
        mov     FIBER_FRAME(%rbx), %rax
        mov     %rax, FRAME_RAX(%rsp)
        mov     %rsp, FIBER_FRAME(%rbx)
        movb    $\vectors, FIBER_LIVE_VECTORS(%rbx)
        movb    $0, FIBER_HAS_FOREIGN_BLOCK(%rbx)
        movzwl  FIBER_SAVED_FLAGS(%rbx), %eax
        movzbl  %al, %edx
        movzbl  %ah, %eax
        shl     $11, %edx
        lea     0x200(%rax, %rdx), %eax // as rflags, with interrupts on
.if \vectors == LIVE_VECTORS_ALL
        // Compiled code never makes a call with the direction flag set, but assembly may.
        pushfq
        pop     %rdx
        and     $0x400, %edx
        jz      3f
        cld
        or      %edx, %eax
        lock orl $ATTENTION_FULL_EXIT, FIBER_ATTENTION(%rbx)
3:
.endif
        mov     %rax, FRAME_FLAGS(%rsp)
        mov     %rax, FRAME_R11(%rsp)
        mov     %rsp, %rdi
        cmp     FIBER_SIDE_FRAME(%rbx), %rsp
        jne     4f
        call    weft_dispatch
        jmp     quick_exit
4:      call    weft_dispatch_at_base
        jmp     quick_exit
        .cfi_endproc
        .size   \name, . - \name
.endm

        .text
        GATE    weft_libc_gate, LIVE_VECTORS_SSE
        GATE    weft_inline_gate, LIVE_VECTORS_ALL

// void weft_resume(Fiber* fiber)
FUNCTION weft_resume
        .cfi_startproc
        .cfi_undefined %rip
        mov     %rdi, %rbx
        mov     FIBER_FRAME(%rbx), %rsp
        jmp     quick_exit
        .cfi_endproc

// rsp is the frame. Moves it to the side stack, as a handler's frame will take its place.
FUNCTION weft_slow_exit
        .cfi_startproc
        .cfi_signal_frame
        CFI_FRAME
        LOAD_ANCHOR %rbx
        mov     FIBER_SIDE_FRAME(%rbx), %rdi
        mov     %rsp, %rsi
        mov     $FRAME_SIZE / 8, %ecx
        rep movsq
        mov     FIBER_SIDE_FRAME(%rbx), %rsp
        mov     %rsp, FIBER_FRAME(%rbx)
        mov     %rsp, %rdi
        call    weft_finish
        jmp     full_exit

// From here to weft_exit_end, the fiber may count as in the program while its registers are not yet
// back.
LABEL weft_exit_begin
quick_exit:
        movl    $PRESENCE_IN_PROGRAM, ANCHOR_PRESENCE(%rbx)
        cmpl    $0, FIBER_ATTENTION(%rbx)
        jne     2f
        EACH_PRESERVED LOAD
        mov     FRAME_FLAGS(%rsp), %r11
        mov     %r11d, %eax
        xchg    %al, %ah
        and     $8, %al
        add     $0x7f, %al              // overflows exactly if the overflow flag was set
        sahf
        mov     FRAME_RAX(%rsp), %rax
        mov     FRAME_RIP(%rsp), %rcx
        .cfi_remember_state
        mov     FRAME_RSP(%rsp), %rsp
        .cfi_def_cfa %rsp, 0
        .cfi_register %rip, %rcx
        jmp     *%rcx
        .cfi_restore_state

// Restores every register, and needs no room on the program's stack.
full_exit:
        movl    $PRESENCE_IN_PROGRAM, ANCHOR_PRESENCE(%rbx)
        cmpl    $0, FIBER_ATTENTION(%rbx)
        jne     2f
        cmpb    $0, FIBER_HAS_FOREIGN_BLOCK(%rbx)
        je      1f
        mov     SIDE_FOREIGN_BLOCK(%rsp), %rax
        wrfsbase %rax
1:      EACH_PRESERVED LOAD
        LOAD    %rcx, FRAME_RCX
        LOAD    %r11, FRAME_R11
        mov     %rsp, %rax
        pushq   $0x2b                   // Linux's user stack segment
        pushq   FRAME_RSP(%rax)
        pushq   FRAME_FLAGS(%rax)
        pushq   $0x33                   // and its 64-bit code segment
        pushq   FRAME_RIP(%rax)
        mov     FRAME_RAX(%rax), %rax
        iretq
2:      movl    $PRESENCE_IN_WEFT, ANCHOR_PRESENCE(%rbx)
        jmp     weft_slow_exit
LABEL weft_exit_end
        .cfi_endproc
        .size   weft_slow_exit, . - weft_slow_exit

// Passes through the exit on behalf of an exported function.
FUNCTION weft_attend_from_export
        .cfi_startproc
        mov     $-1, %rax               // kNoCall
        lea     1f(%rip), %r11
        jmp     weft_libc_gate
        xchg    %ax, %ax                // where a stub's `syscall` would be
1:      ret
        .cfi_endproc
        .size   weft_attend_from_export, . - weft_attend_from_export



// A spin loop's stub comes here with the red zone skipped and the address to go on from pushed.
// Every 32nd time it lets other fibers run. No register and no flag changes.
//
// The count is a bit that moves up through a word below the stack pointer. That word may hold
// anything at first, and is zero after 32 shifts at most.
FUNCTION weft_spin_gate
        .cfi_startproc
        .cfi_signal_frame
        .cfi_def_cfa_offset 136
        .cfi_offset %rip, -136
        push    %rcx
        .cfi_adjust_cfa_offset 8
        .cfi_rel_offset %rcx, 0
        mov     -120(%rsp), %ecx
        lea     (%rcx, %rcx), %ecx
        mov     %ecx, -120(%rsp)
        jrcxz   1f
0:      .cfi_remember_state
        pop     %rcx
        .cfi_adjust_cfa_offset -8
        .cfi_same_value %rcx
        ret     $128
        .cfi_restore_state
1:      movl    $1, -120(%rsp)
        push    %rax
        .cfi_adjust_cfa_offset 8
        push    %r11
        .cfi_adjust_cfa_offset 8
        mov     $-2, %rax               // kSpinCall
        lea     2f(%rip), %r11
        jmp     weft_inline_gate
        xchg    %ax, %ax                // where a stub's `syscall` would be
2:      pop     %r11
        .cfi_adjust_cfa_offset -8
        pop     %rax
        .cfi_adjust_cfa_offset -8
        jmp     0b
LABEL weft_spin_gate_end
        .cfi_endproc
        .size   weft_spin_gate, . - weft_spin_gate

// A handler of the program's returns here in place of glibc's own code for that, which would trap.
// rsp is at the context, and unwinders must see a signal frame, also from the byte before.
        .cfi_startproc simple
        .cfi_signal_frame
        .cfi_escape 0x0f, 4, 0x77, (CONTEXT_FRAME + FRAME_RSP) & 0x7f | 0x80, (CONTEXT_FRAME + FRAME_RSP) >> 7, 0x06
        CFI_IN_CONTEXT 0, FRAME_RAX
        CFI_IN_CONTEXT 1, FRAME_RDX
        CFI_IN_CONTEXT 2, FRAME_RCX
        CFI_IN_CONTEXT 3, FRAME_RBX
        CFI_IN_CONTEXT 4, FRAME_RSI
        CFI_IN_CONTEXT 5, FRAME_RDI
        CFI_IN_CONTEXT 6, FRAME_RBP
        CFI_IN_CONTEXT 7, FRAME_RSP
        CFI_IN_CONTEXT 8, FRAME_R8
        CFI_IN_CONTEXT 9, FRAME_R9
        CFI_IN_CONTEXT 10, FRAME_R10
        CFI_IN_CONTEXT 11, FRAME_R11
        CFI_IN_CONTEXT 12, FRAME_R12
        CFI_IN_CONTEXT 13, FRAME_R13
        CFI_IN_CONTEXT 14, FRAME_R14
        CFI_IN_CONTEXT 15, FRAME_R15
        CFI_IN_CONTEXT 16, FRAME_RIP
        nop
FUNCTION weft_handler_return
        mov     $15, %eax
        lea     1f(%rip), %r11
        jmp     weft_libc_gate
        jmp     1f                      // where a stub's `syscall` would be, for a closed door
1:      jmp     *weft_glibcs_handler_return(%rip)
        .cfi_endproc
        .size   weft_handler_return, . - weft_handler_return

// The return from weft's own signal handler. Debuggers know these very bytes as a signal frame.
        nop
FUNCTION __restore_rt
LABEL weft_signal_return
        mov     $15, %rax
        syscall
