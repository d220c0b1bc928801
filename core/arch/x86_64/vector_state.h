// The floating-point and vector registers. While weft runs they still hold the program's values.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/arch/x86_64/layout.h"

namespace weft {

// Which of them the program expects to get back. Only a switch has to save them.
enum class LiveVectors : uint8_t {
  none,
  callers = LIVE_VECTORS_SSE,  // those that a function of libc may be using: xmm0 to xmm15
  all = LIVE_VECTORS_ALL,
};

}  // namespace weft

namespace weft::vectors {

// The start of an xsave image, in its standard form.
struct Image {
  std::array<std::byte, 24> x87_control;
  uint32_t mxcsr;
  uint32_t mxcsr_mask;
  std::array<std::byte, 432> registers;
  // The kernel's note in a signal frame.
  uint32_t magic;
  uint32_t size_with_trailer;
  uint64_t features;
  uint32_t size;
  std::array<uint32_t, 7> padding;
  uint64_t features_in_use;
  std::array<uint64_t, 7> must_be_zero;
};
static_assert(sizeof(Image) == 576);

// Room for a whole image, AMX included.
struct alignas(64) Area {
  Image image;
  std::array<std::byte, (12 << 10) - sizeof(Image)> rest;
};

// Set by probe(). Every switch then keeps the rights to them, as a program can change those with
// no system call.
inline constinit bool has_protection_keys = false;

// At activation: reads what the processor has. Returns null, or what it lacks.
const char* probe();

// Saves every register in the area, and returns the image; its note is filled in as in a signal
// frame, and is followed by the trailer.
Image& save(Area& area);
// Loads the area's image, which may have come from the program. Bits that would fault are dropped.
void load(Area& area);
// The state in which a signal handler starts.
void reset(Area& area);

// Around a switch, or code that clobbers the registers. Leaves the x87 stack empty.
void set_aside(Area& area);
void take_back(Area& area);

inline void reset_x87() { asm volatile("fninit"); }

inline uint16_t x87_exceptions() {
  uint16_t status = 0;
  asm volatile("fnstsw %0" : "=a"(status));
  return status & 0xff;
}

[[gnu::cold]] void set_x87_exceptions(uint16_t flags);

inline uint32_t read_pkru() {
  uint32_t value = 0;
  asm volatile("rdpkru" : "=a"(value) : "c"(0) : "rdx");
  return value;
}

inline void write_pkru(uint32_t value) {
  asm volatile("wrpkru" : : "a"(value), "c"(0), "d"(0) : "memory");
}

}  // namespace weft::vectors
