// Offsets and values that assembly shares with C++, which asserts each of them.
#pragma once

// Anchor, with which a Fiber begins.
#define ANCHOR_MACHINE 8
#define ANCHOR_PRESENCE 16

// Values of Presence. The second is one that stray memory is unlikely to hold.
#define PRESENCE_IN_WEFT 0
#define PRESENCE_IN_PROGRAM 0x77656674

// The rest of a Fiber.
#define FIBER_ATTENTION 24
#define FIBER_LIVE_VECTORS 28
#define FIBER_HAS_FOREIGN_BLOCK 29
#define FIBER_SAVED_FLAGS 30
#define FIBER_BASE_FLOOR 32
#define FIBER_BASE_CEILING 40
#define FIBER_SIDE_FRAME 48
#define FIBER_FRAME 56

// Bits of a fiber's attention.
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
#define CONTEXT_FRAME 40  // in a ucontext_t

// SideArea, counted from its frame.
#define SIDE_FOREIGN_BLOCK 144
