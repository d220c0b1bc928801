// long weft_call(const SystemCall* call, const Fiber* fiber), entered and left by jumps.
// Makes the call unless the fiber needs kSignal. A handler that sets that bit between the test and
// the `syscall` sends the code to weft_call_end: see call_off().
#include "core/arch/x86_64/layout.h"

        .text
        .globl  weft_call, weft_call_test, weft_call_end
        .hidden weft_call, weft_call_test, weft_call_end
        .type   weft_call, @function
weft_call:
        .cfi_startproc
        mov     %rsi, %r11
        mov     (%rdi), %rax
        mov     16(%rdi), %rsi
        mov     24(%rdi), %rdx
        mov     32(%rdi), %r10
        mov     40(%rdi), %r8
        mov     48(%rdi), %r9
        mov     8(%rdi), %rdi
        xor     %ecx, %ecx              // `syscall` sets it, which tells a restart from a start
weft_call_test:
        testl   $ATTENTION_SIGNAL, FIBER_ATTENTION(%r11)
        jnz     1f
        syscall
weft_call_end:
        .cfi_remember_state
        pop     %rcx
        .cfi_def_cfa_offset 0
        .cfi_register %rip, %rcx
        jmp     *%rcx
        .cfi_restore_state
1:      mov     $-513, %rax             // kRestartAlways
        jmp     weft_call_end
        .cfi_endproc
        .size   weft_call, . - weft_call

// long weft_call_on_stack(const SystemCall* call, const Fiber* fiber, uintptr_t stack)
// The same, with the stack pointer just below `stack` meanwhile.
        .globl  weft_call_on_stack
        .hidden weft_call_on_stack
        .type   weft_call_on_stack, @function
weft_call_on_stack:
        .cfi_startproc
        push    %rbx
        .cfi_adjust_cfa_offset 8
        .cfi_rel_offset %rbx, 0
        mov     %rsp, %rbx
        .cfi_def_cfa_register %rbx
        mov     %rdx, %rsp
        call    weft_call
        mov     %rbx, %rsp
        .cfi_def_cfa_register %rsp
        pop     %rbx
        .cfi_adjust_cfa_offset -8
        ret
        .cfi_endproc
        .size   weft_call_on_stack, . - weft_call_on_stack
