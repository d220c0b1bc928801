// Takes the place of the `syscall` instruction, and so keeps the same registers.
        .text
        .globl  weft_virtual_syscall
weft_virtual_syscall:
        push    %rbp
        mov     %rsp, %rbp
        .irp    register, r9, r8, r10, rdx, rsi, rdi, rax
        push    %\register              // these make a SystemCall
        .endr
        mov     %rsp, %rdi
        and     $-16, %rsp
        call    weft_serve_call
        lea     -48(%rbp), %rsp
        .irp    register, rdi, rsi, rdx, r10, r8, r9, rbp
        pop     %\register
        .endr
        ret

        .section .note.GNU-stack, "", @progbits
