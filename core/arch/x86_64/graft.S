// weft_call_over_graft: see graft.h.
#include "core/arch/x86_64/layout.h"

// Operations of DWARF's stack machine. A jump passes over so many of the bytes that follow it.
#define LOAD 0x06
#define DUPLICATE 0x12
#define COPY_SECOND 0x14
#define PLUS 0x22
#define ADD(constant) 0x23, constant
#define EQUAL 0x29
#define JUMP_IF(bytes) 0x28, bytes, 0
#define JUMP(bytes) 0x2f, bytes, 0
#define JUMP_IF_NULL(bytes) DUPLICATE, JUMP_IF(3), JUMP(bytes)
#define GRAFT_WORD(index) 0x73, 8 * index, LOAD // by way of rbx
#define RSP_PLUS_64 0x77, 0xc0, 0
#define FRAME_END_IS(bytes) 0x0f, bytes

        .text
        .globl  weft_call_over_graft
        .hidden weft_call_over_graft
        .type   weft_call_over_graft, @function
weft_call_over_graft:
        .cfi_startproc
        .cfi_signal_frame               // or gdb takes a lower stack for a corrupt one
        // As a saved context ends, so that one set of rules reads either.
.irp register, rbp, rbx, r15, r14, r13, r12
        push    %\register
        .cfi_adjust_cfa_offset 8
        .cfi_rel_offset %\register, 0
.endr
        push    %rax                    // for alignment
        .cfi_adjust_cfa_offset 8
        mov     %rdx, %rbx
        // Every jump but the last leads to the last line, the true end of this frame.
        .cfi_escape FRAME_END_IS(47)
        .cfi_escape GRAFT_WORD(0), LOAD, JUMP_IF_NULL(33)                       // the fiber
        .cfi_escape DUPLICATE, ADD(ANCHOR_MACHINE), LOAD, JUMP_IF_NULL(22)      // its last M
        .cfi_escape GRAFT_WORD(1), PLUS, LOAD, COPY_SECOND, EQUAL, JUMP_IF(12)  // is it still there?
        .cfi_escape GRAFT_WORD(2), PLUS, LOAD, GRAFT_WORD(3), PLUS, JUMP(3)     // its context's end
        .cfi_escape RSP_PLUS_64
        call    *%rsi
        ud2
        .cfi_endproc
        .size   weft_call_over_graft, . - weft_call_over_graft
