// The code and the labels of gate.S.
#pragma once

#include "core/model/fiber.h"

extern "C" {
void weft_libc_gate();
void weft_inline_gate();
void weft_spin_gate();
void weft_slow_exit();
void weft_signal_return();
void weft_handler_return();
// Passes through the exit on behalf of an exported function, which is outside weft.
void weft_attend_from_export();
// A new fiber's first return.
[[noreturn]] void weft_resume(weft::Fiber* fiber);
}
