#include "core/arch/x86_64/vector_state.h"

#include <cpuid.h>

#include <algorithm>
#include <csignal>

namespace weft::vectors {
namespace {

constexpr uint64_t kAvx = 1 << 2;
constexpr uint64_t kPkru = 1 << 9;
constexpr uint64_t kTiles = 1 << 18;  // 8 KiB, so left out of frames unless it is in use
constexpr uint32_t kDefaultMxcsr = 0x1f80;

uint64_t enabled = 0;
uint32_t size_with_tiles = 0;
uint32_t size_without_tiles = 0;
uint32_t valid_mxcsr_bits = 0;

Image& image_in(SideArea& side) { return *reinterpret_cast<Image*>(side.vectors.data()); }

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

bool probe() {
  if (enabled != 0) return true;  // cpuid is slow in a virtual machine, and a child has the answer
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  __cpuid(1, a, b, c, d);
  if ((c & bit_OSXSAVE) == 0) return false;
  const uint64_t features = xgetbv(0);
  __cpuid_count(0xd, 0, a, size_with_tiles, c, d);
  if (size_with_tiles + FP_XSTATE_MAGIC2_SIZE > sizeof(SideArea::vectors)) return false;
  size_without_tiles = size_with_tiles;
  if ((features & kTiles) != 0) __cpuid_count(0xd, 18, a, size_without_tiles, c, d);  // its offset
  alignas(16) Image legacy{};
  asm volatile("fxsave64 %0" : "=m"(legacy));
  valid_mxcsr_bits = legacy.mxcsr_mask;
  if ((features & kPkru) != 0 && read_pkru() != kDefaultPkru) protection_keys_in_use = true;
  enabled = features;
  return true;
}

Image& save(SideArea& side) {
  const bool tiles = (enabled & kTiles) != 0 && (xgetbv(1) & kTiles) != 0;
  Image& image = image_in(side);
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
  *reinterpret_cast<uint32_t*>(&side.vectors[image.size]) = FP_XSTATE_MAGIC2;
  return image;
}

void load(SideArea& side) {
  Image& image = image_in(side);
  image.mxcsr &= valid_mxcsr_bits;
  image.features_in_use &= enabled;
  image.must_be_zero = {};
  xrstor(image, enabled);
}

void reset(SideArea& side) {
  Image& image = image_in(side);
  image.mxcsr = kDefaultMxcsr;
  image.features_in_use = 0;
  image.must_be_zero = {};
  xrstor(image, enabled & ~kPkru);
  if (protection_keys_in_use.load(relaxed)) write_pkru(kDefaultPkru);
}

void set_aside(SideArea& side) {
  save(side);
  asm volatile("fninit");
  if ((enabled & kAvx) != 0) asm volatile("vzeroupper");  // or the next fiber's SSE code is slow
}

void take_back(SideArea& side) { xrstor(image_in(side), enabled); }

void set_x87_exceptions(uint16_t flags) {
  std::array<uint32_t, 7> environment{};
  asm volatile("fnstenv %0" : "=m"(environment));
  environment[1] = (environment[1] & ~0xffU) | flags;
  asm volatile("fldenv %0" : : "m"(environment));
}

}  // namespace weft::vectors
