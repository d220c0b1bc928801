// detour.cpp fills the stack. The unwind information is for cancellation and for debuggers.
.macro RESTORE register
        pop     \register
        .cfi_adjust_cfa_offset -8
.endm

        .text
        .globl  weft_detour
        .hidden weft_detour
        .type   weft_detour, @function
weft_detour:
        .cfi_startproc
        .cfi_signal_frame
        .cfi_def_cfa_offset 192
        .cfi_offset %rip, -136
        syscall
        RESTORE %rcx                    // what had been transferred before
        jrcxz   1f
        add     %rcx, %rax
        cmp     %rcx, %rax
        cmovl   %rcx, %rax              // an error is left for the next call
        push    %r11
        .cfi_adjust_cfa_offset 8
        popfq
        .cfi_adjust_cfa_offset -8
1:      RESTORE %rdi
        RESTORE %rsi
        RESTORE %rdx
        RESTORE %r10
        RESTORE %r8
        RESTORE %r9
        ret     $128
        .cfi_endproc
        .size   weft_detour, . - weft_detour

        .section .note.GNU-stack, "", @progbits
