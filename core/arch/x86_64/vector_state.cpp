#include "core/arch/x86_64/vector_state.h"

#include <asm/hwcap2.h>
#include <cpuid.h>
#include <sys/auxv.h>

#include <algorithm>
#include <csignal>

namespace weft::vectors {
namespace {

constexpr uint64_t kAvx = 1 << 2;
constexpr uint64_t kPkru = 1 << 9;
constexpr uint64_t kTiles = 1 << 18;  // 8 KiB, so left out of frames unless it is in use
constexpr uint32_t kDefaultMxcsr = 0x1f80;

constexpr uint32_t kDefaultPkru = 0x55555554;

uint64_t enabled = 0;
uint32_t size_with_tiles = 0;
uint32_t size_without_tiles = 0;
uint32_t valid_mxcsr_bits = 0;

uint64_t xgetbv(uint32_t which) {
  uint32_t low = 0;
  uint32_t high = 0;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(which));
  return uint64_t{high} << 32 | low;
}

void xrstor(const Image& image, uint64_t features) {
  asm volatile("xrstor64 (%0)" : : "r"(&image), "a"(features), "d"(features >> 32) : "memory");
}

}  // namespace

const char* probe() {
  constexpr const char* kNoXsave = "the processor has no usable xsave";
  if ((getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) == 0) return "the FSGSBASE instructions are off";
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  __cpuid(1, a, b, c, d);
  if ((c & bit_OSXSAVE) == 0) return kNoXsave;
  const uint64_t features = xgetbv(0);
  __cpuid_count(0xd, 0, a, size_with_tiles, c, d);
  if (size_with_tiles + FP_XSTATE_MAGIC2_SIZE > sizeof(Area)) return kNoXsave;
  size_without_tiles = size_with_tiles;
  if ((features & kTiles) != 0) __cpuid_count(0xd, 18, a, size_without_tiles, c, d);  // its offset
  alignas(16) Image legacy{};
  asm volatile("fxsave64 %0" : "=m"(legacy));
  valid_mxcsr_bits = legacy.mxcsr_mask;
  if ((features & kPkru) != 0) {
    __cpuid_count(7, 0, a, b, c, d);
    has_protection_keys = (c & bit_OSPKE) != 0;
  }
  enabled = features;
  return nullptr;
}

Image& save(Area& area) {
  const bool tiles = (enabled & kTiles) != 0 && (xgetbv(1) & kTiles) != 0;
  Image& image = area.image;
  image.features = tiles ? enabled : enabled & ~kTiles;
  image.features_in_use = 0;
  image.must_be_zero = {};
  asm volatile("xsave64 (%0)"
               :
               : "r"(&image), "a"(image.features), "d"(image.features >> 32)
               : "memory");
  image.magic = FP_XSTATE_MAGIC1;
  image.size = tiles ? size_with_tiles : size_without_tiles;
  image.size_with_trailer = image.size + FP_XSTATE_MAGIC2_SIZE;
  *reinterpret_cast<uint32_t*>(&area.rest[image.size - sizeof image]) = FP_XSTATE_MAGIC2;
  return image;
}

void load(Area& area) {
  Image& image = area.image;
  image.mxcsr &= valid_mxcsr_bits;
  image.features_in_use &= enabled;
  image.must_be_zero = {};
  xrstor(image, enabled);
}

void reset(Area& area) {
  Image& image = area.image;
  image.mxcsr = kDefaultMxcsr;
  image.features_in_use = 0;
  image.must_be_zero = {};
  xrstor(image, enabled & ~kPkru);
  if (has_protection_keys) write_pkru(kDefaultPkru);
}

void set_aside(Area& area) {
  save(area);
  reset_x87();
  if ((enabled & kAvx) != 0) asm volatile("vzeroupper");  // or the next fiber's SSE code is slow
}

void take_back(Area& area) { xrstor(area.image, enabled); }

void set_x87_exceptions(uint16_t flags) {
  std::array<uint32_t, 7> environment{};
  asm volatile("fnstenv %0" : "=m"(environment));
  environment[1] = (environment[1] & ~0xffU) | flags;
  asm volatile("fldenv %0" : : "m"(environment));
}

}  // namespace weft::vectors
