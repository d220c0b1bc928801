// long weft_clone(long number, long a, long b, long c, long d, long e, long stack)
// A call that starts a child. That goes on at `stack`, and calls the {function, argument} there.
        .text
        .globl  weft_clone
        .hidden weft_clone
        .type   weft_clone, @function
weft_clone:
        .cfi_startproc
        mov     %rdi, %rax
        mov     %rsi, %rdi
        mov     %rdx, %rsi
        mov     %rcx, %rdx
        mov     %r8, %r10
        mov     %r9, %r8
        mov     8(%rsp), %r9
        syscall
        test    %rax, %rax
        jz      1f
        ret
1:      .cfi_undefined rip
        mov     %r9, %rsp
        xor     %ebp, %ebp
        pop     %rax
        pop     %rdi
        call    *%rax
        ud2
        .cfi_endproc
        .size   weft_clone, . - weft_clone
