// Functions with system call sites of known shapes. For each NAME, NAME_site is the `syscall` and
// NAME_patch, where there is one, the instruction that should be overwritten.
// They are linked into the runner, and also into a library of their own.
#include <sys/syscall.h>

.macro label name
  .globl \name
\name:
.endm

// Each function is out of a short jump's reach of any padding but its own.
.macro function name
  .p2align 6, 0xf4
  .fill 192, 1, 0xf4
  .type \name, @function
  label \name
  .cfi_startproc
.endm

.macro end
  .cfi_endproc
.endm

// Ends a function with padding, and with the function that the padding aligns.
.macro end_with_padding
  .cfi_endproc
  .nops 8
  .cfi_startproc
  ret
  .cfi_endproc
.endm

// Loads rax with short instructions only.
.macro short_getpid
  push $SYS_getpid
  pop %rax
.endm

  .data
number:
  .long 0

  .text

function simple
.Lreturns:
  mov $1, %edx
label simple_patch
  mov $SYS_getpid, %eax
  xor %edi, %edi
label simple_site
  syscall
  ret
end

// The operand is relative to rip, and has an immediate after it.
function relative
  movl $0, number(%rip)
  lea number(%rip), %rdx
label relative_patch
  movl $SYS_getpid, number(%rip)
  mov (%rdx), %eax
label relative_site
  syscall
  ret
end

function hopping
  short_getpid
label hopping_patch
  mov %rax, %rdx
label hopping_site
  syscall
  ret
label hopping_hop
end_with_padding

// Its padding aligns a branch target.
function inner_padding
  jmp 1f
label inner_padding_hop
  .p2align 4
1:
  short_getpid
label inner_padding_site
  syscall
  ret
end

function never_returns
.Lnever_returns:
1:
  call .Lreturns
  jmp 1b
end

// Its padding follows a call that never returns.
function fatal_call
  xor %eax, %eax
  jz 1f
  call .Lnever_returns
label fatal_call_hop
  .p2align 4
1:
  short_getpid
label fatal_call_site
  syscall
  ret
end

// The long instruction is on one of two paths only.
function joining
  test %edi, %edi
  jz 1f
  mov $1, %edx
1:
label joining_patch
  short_getpid
label joining_site
  syscall
  ret
end_with_padding

// A nonzero argument enters after the long instruction, by a jump that no decoder can follow.
function hidden_join
  lea 1f(%rip), %rdx
  test %edi, %edi
  jz 2f
  jmp *%rdx
2:
  mov $1, %edx
1:
  short_getpid
label hidden_join_site
  syscall
  ret
end_with_padding

// As glibc's clone does.
function ends_early
label ends_early_patch
  mov $SYS_getpid, %eax
end
label ends_early_site
  syscall
  ret

// Returns the carry flag plus a word of the red zone, both from before the call: 42.
function keeps_state
  movq $41, -8(%rsp)
  stc
  mov $SYS_getpid, %eax
label keeps_state_site
  syscall
  mov -8(%rsp), %rax
  adc $0, %rax
  ret
end

// The nearer of two long instructions starts in the last byte of a cache line.
function split_head
  .nops 63 - 5
label split_head_patch
  mov $1, %edx
  mov $SYS_getpid, %eax
label split_head_site
  syscall
  ret
end

// 1,024 functions, 33 bytes apart so that they start at every offset in a cache line. A mix of old
// and new bytes would make a wrong call, or jump astray.
  .p2align 6
label many
.rept 1024
  .cfi_startproc
  movabs $SYS_getpid, %rax
  syscall
  ret
  .cfi_endproc
  .fill 33 - 13, 1, 0xcc
.endr

function with_avx
  mov $SYS_getpid, %eax
label with_avx_site
  syscall
  vzeroupper
  ret
end

function with_x87
  fldz
  mov $SYS_getpid, %eax
label with_x87_site
  syscall
  ret
end

// Once the long instruction is patched, the nops after it look like padding after a jump.
function nops_after_patch
  mov $1, %edx
  .nops 11, 4
1:
  short_getpid
label nops_after_patch_site
  syscall
  jc 1b
  ret
end

// The branch is taken for an argument of 2.
function after_branch
label after_branch_patch
  mov $SYS_getpid, %eax
  cmp $2, %edi
  je 1f
label after_branch_site
  syscall
1:
  ret
end

// No register changes in these loops.
function counting_loop
1:
  addl $1, -4(%rsp)
label counting_loop_test
  cmpl $1000, -4(%rsp)
  jle 1b
  ret
end

function fenced_spin
1:
  lock addl $0, (%rsp)
  cmpl $0, (%rdi)
  je 1b
  incl (%rsi)
  ret
end

// These have no unwind information.
.macro unlisted name
  .fill 256, 1, 0xf4
  label \name
.endm

unlisted unlisted
  mov $SYS_getpid, %eax
label unlisted_patch
  mov $0x12345678, %edx
  xor %edi, %edi
label unlisted_site
  syscall
  ret

// The sites from here on must be left alone.

// The end of its long instruction reads as `mov $39, %eax`.
unlisted unlisted_operand
  short_getpid
  movabs $0x27b8000000, %rdx
label unlisted_operand_site
  syscall
  ret

// Its data reads as a long instruction that swallows the code.
unlisted unlisted_data
  mov $1, %edx
  jmp 1f
  .byte 0xb8, 0x90
1:
  short_getpid
label unlisted_data_site
  syscall
  ret

function no_padding
  short_getpid
label no_padding_site
  syscall
  ret
end

function after_call
  mov $SYS_getpid, %eax
  call .Lreturns
label after_call_site
  syscall
  ret
end_with_padding

// Its padding is run through.
function live_padding
  xor %eax, %eax
  .p2align 4
1:
  jo 1b
  short_getpid
label live_padding_site
  syscall
  jc 1b
  ret
end

function targeted_padding
  jc 2f
  jmp 1f
2:
  .p2align 4
1:
  jo 1b
  short_getpid
label targeted_padding_site
  syscall
  ret
end

function ordinary_call
  jz 1f
  call .Lreturns
  .p2align 4
1:
  jo 1b
  short_getpid
label ordinary_call_site
  syscall
  ret
end

// A jump table could point at its padding.
function table_padding
  jc 1f
  jmp *%rdi
  .p2align 4
1:
  short_getpid
label table_padding_site
  syscall
  ret
end

// A branch skips the prefix of the only long instruction.
function skipped_prefix
  jc 1f
  lock
1:
  incl 0x100(%rdi)
label skipped_prefix_site
  syscall
  ret
end

// The data reads as twelve times `mov $0xb8b8b8b8, %eax`.
function after_data
  jmp 1f
  .fill 60, 1, 0xb8
1:
  pop %rax
label after_data_site
  syscall
  ret
end

function inside_operand
  mov $1, %edx
  .byte 0xb8
label inside_operand_site
  .long 0x050f
  ret
end

// A debugger has put an int3 on `mov $0xb8909090, %eax`.
function breakpoint
  xor %eax, %eax
  .byte 0xcc, 0x90, 0x90, 0x90, 0xb8
  xor %edi, %edi
  xor %esi, %esi
label breakpoint_site
  syscall
  ret
end

// For a planted plan: it reads one of its own instructions.
function reads_itself
  mov 1f + 1(%rip), %edx
1:
  mov $SYS_getpid, %eax
label reads_itself_site
  syscall
  ret
end

// Functions to divert. Each returns its argument plus 1, and 0 for 0.

function short_branch_first
  test %edi, %edi
  jz 1f
  lea 1(%rdi), %eax
  ret
1:
  xor %eax, %eax
  ret
end

function relative_first
  endbr64
  movl $1, number(%rip)
  xor %eax, %eax
  test %edi, %edi
  cmovnz number(%rip), %eax
  add %edi, %eax
  ret
end

function near_branch_first
  test %edi, %edi
  {disp32} jz 1f
  inc %edi
1:
  mov %edi, %eax
  ret
end

// These cannot be diverted.

function loops_into_prologue
  xor %eax, %eax
1:
  inc %eax
  dec %edi
  jns 1b
  ret
end

function loops_to_entry
1:
  sub $0x1000, %edi
  jns 1b
  ret
end

function too_short
  mov %edi, %eax
  ret
end

  .section .note.GNU-stack, "", @progbits
