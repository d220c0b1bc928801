// Offsets that assembly and generated stubs share with C++, which asserts each of them.
#pragma once

// Machine, at GS.
#define MACHINE_SELF 0
#define MACHINE_LIBC_GATE 8
#define MACHINE_INLINE_GATE 16
#define MACHINE_FIBER 24
#define MACHINE_IN_WEFT 32
#define MACHINE_EXIT_FRAME 40
#define MACHINE_SCRATCH 48
#define MACHINE_SEQUENCE 72

// Fiber.
#define FIBER_ATTENTION 0
#define FIBER_LIVE_VECTORS 4
#define FIBER_STACK_FLOOR 8
#define FIBER_STACK_CEILING 16
#define FIBER_SIDE_FRAME 24
#define FIBER_FRAME 32

// Bits of Fiber::attention.
#define ATTENTION_SIGNAL 1
#define ATTENTION_FULL_EXIT 8

// Values of LiveVectors.
#define LIVE_VECTORS_SSE 1
#define LIVE_VECTORS_ALL 2

// Frame: the order of the kernel's mcontext.
#define FRAME_R8 0
#define FRAME_R9 8
#define FRAME_R10 16
#define FRAME_R11 24
#define FRAME_R12 32
#define FRAME_R13 40
#define FRAME_R14 48
#define FRAME_R15 56
#define FRAME_RDI 64
#define FRAME_RSI 72
#define FRAME_RBP 80
#define FRAME_RBX 88
#define FRAME_RDX 96
#define FRAME_RAX 104
#define FRAME_RCX 112
#define FRAME_RSP 120
#define FRAME_RIP 128
#define FRAME_FLAGS 136
#define FRAME_SIZE 144
