// Comes before every file of the library that is built for the model. Those files are unchanged:
// the two instructions by which they wait for the world outside become calls, and
// -fsanitize=thread adds one for each load and store.
#pragma once

#ifdef __ASSEMBLER__
// clang-format off
.macro syscall
  call weft_virtual_syscall
.endm
// clang-format on
#else
asm(".macro syscall\n call weft_virtual_syscall\n.endm");

extern "C" void weft_virtual_pause();
#define __builtin_ia32_pause weft_virtual_pause
#endif
