// What the compiler calls by itself. libc's versions use vector registers, which hold the program's
// values while weft runs, and another preload may have replaced them.
.macro FUNCTION name
        .globl  \name
        .hidden \name
        .type   \name, @function
\name:
        .cfi_startproc
.endm

        .text
FUNCTION memmove
        mov     %rdi, %rax
        sub     %rsi, %rax
        cmp     %rdx, %rax
        jae     memcpy
        mov     %rdi, %rax
1:      movzbl  -1(%rsi, %rdx), %ecx
        mov     %cl, -1(%rdi, %rdx)
        dec     %rdx
        jnz     1b
        ret
        .cfi_endproc

FUNCTION memcpy
        mov     %rdi, %rax
        mov     %rdx, %rcx
        rep movsb
        ret
        .cfi_endproc

FUNCTION memset
        mov     %rdi, %r8
        mov     %esi, %eax
        mov     %rdx, %rcx
        rep stosb
        mov     %r8, %rax
        ret
        .cfi_endproc

FUNCTION memcmp
        xor     %eax, %eax
        xor     %ecx, %ecx
1:      cmp     %rdx, %rcx
        je      2f
        movzbl  (%rdi, %rcx), %eax
        movzbl  (%rsi, %rcx), %r8d
        inc     %rcx
        sub     %r8d, %eax
        jz      1b
2:      ret
        .cfi_endproc

FUNCTION memchr
        mov     %rdi, %rax
1:      sub     $1, %rdx
        jc      2f
        cmp     %sil, (%rax)
        je      3f
        inc     %rax
        jmp     1b
2:      xor     %eax, %eax
3:      ret
        .cfi_endproc

FUNCTION strlen
        mov     $-1, %rax
1:      inc     %rax
        cmpb    $0, (%rdi, %rax)
        jne     1b
        ret
        .cfi_endproc
