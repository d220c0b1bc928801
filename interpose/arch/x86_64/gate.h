// The code and the labels of gate.S.
#pragma once

#include "core/arch/x86_64/frame.h"

extern "C" {
void weft_libc_gate();
void weft_inline_gate();
void weft_bypass_gate();
void weft_slow_exit();
void weft_exit_begin();
void weft_exit_end();
void weft_signal_return();
[[noreturn]] void weft_resume(weft::Frame* frame);
}
