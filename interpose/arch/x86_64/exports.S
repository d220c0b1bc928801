// The exported symbols: each is a jump to the function that WEFT_EXPORT defines. They are not
// aliases of it, as link-time optimisation would part a .symver directive from its function.

.macro symbol name
  .globl "\name"
  .type "\name", @function
  .size "\name", 5  // the jump's; profilers need it
"\name":
.endm

.macro export name, version, older
  .balign 8
  symbol "\name@@\version"
  .ifnb \older
    symbol "\name@\older"
  .endif
  .cfi_startproc
  jmp weft_export_\name
  .cfi_endproc
.endm

.macro old_export name
  .balign 8
  symbol "\name@GLIBC_2.2.5"
  .cfi_startproc
  jmp weft_export_old_\name
  .cfi_endproc
.endm

  .text
#define EXPORT(name, version, older) export name, version, older
#include "interpose/arch/x86_64/exports.def"
#define OLD_EXPORT(name) old_export name
#include "interpose/arch/x86_64/old_exports.def"

  .section .note.GNU-stack, "", @progbits
