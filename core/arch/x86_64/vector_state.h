// The floating-point and vector registers. While weft runs they still hold the program's values.
#pragma once

#include "core/model/fiber.h"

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

inline constexpr uint32_t kDefaultPkru = 0x55555554;
inline constinit std::atomic<bool> protection_keys_in_use{false};

// Reads what the processor has. False if it lacks xsave, or the image would not fit a SideArea.
bool probe();

// Saves every register in the side area, and returns the image; its note is filled in as in a
// signal frame, and is followed by the trailer.
Image& save(SideArea& side);
// Loads the side area's image, which may have come from the program. Bits that would fault are
// dropped.
void load(SideArea& side);
// The state in which a signal handler starts.
void reset(SideArea& side);

// Around a switch, or code that clobbers the registers. Leaves the x87 stack empty.
void set_aside(SideArea& side);
void take_back(SideArea& side);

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
