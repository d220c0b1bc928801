#include "interpose/arch/x86_64/rewrite/arenas.h"

#include <atomic>

#include <algorithm>
#include "core/base/lasting.h"
#include "core/base/spin_lock.h"
#include "interpose/arch/x86_64/rewrite/write.h"

namespace weft::patch {
namespace {

// libc has some 550 sites, of which a program uses a few dozen. In all: 16,384 slots in 2 MiB.
constexpr size_t kSlotsPerArena = 512;
constexpr size_t kArenaSize = kSlotsPerArena * sizeof(Slot);
constexpr size_t kMostArenas = 32;

// Half of what a displacement spans. The other half is for the data that a stub refers to.
constexpr uintptr_t kReach = 1UL << 30;
constexpr uintptr_t kLowestArena = 1UL << 20;  // null pointers with an offset must still fault

struct Arena {
  std::atomic<Slot*> slots;  // null until it is mapped; arenas are mapped in order
  std::atomic<size_t> filled;

  Range range() const {
    const auto begin = reinterpret_cast<uintptr_t>(slots.load(acquire));
    return {begin, begin == 0 ? 0 : begin + kArenaSize};
  }
};

// Written under the patcher's lock. The release stores publish to slot_at().
WEFT_LASTING std::array<Arena, kMostArenas> arenas{};

// weft is loaded next to libc, whereas the free addresses may be gigabytes away by the time of the
// first thread. So the first arena is part of weft itself.
alignas(kPageSize) WEFT_LASTING std::array<Slot, kSlotsPerArena> first_arena{};

bool within_reach(uintptr_t arena, const Segment& segment) {
  return std::max(arena, segment.code.end) - std::min(arena, segment.code.begin) < kReach;
}

Slot* try_map(uintptr_t hint, const Segment& segment) {
  const long arena = sys::call(SYS_mmap, hint, kArenaSize, PROT_READ | PROT_EXEC,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (sys::failed(arena)) return nullptr;
  if (within_reach(arena, segment)) return reinterpret_cast<Slot*>(arena);
  sys::unmap(reinterpret_cast<void*>(arena), kArenaSize);
  return nullptr;
}

// Only ever asks for addresses below the object: the heap grows above the program, and the main
// stack above the libraries. Where a hint is taken, the kernel's own choice may do as well.
Slot* map_near(const Segment& segment) {
  for (uintptr_t distance = kArenaSize; distance < kReach; distance *= 2) {
    if (segment.object_begin < kLowestArena + distance) break;
    if (Slot* slots = try_map(segment.object_begin - distance, segment)) return slots;
  }
  return nullptr;
}

Arena* arena_at(uintptr_t address) {
  for (Arena& arena : arenas) {
    const Range range = arena.range();
    if (range.empty()) break;
    if (range.contains(address)) return &arena;
  }
  return nullptr;
}

}  // namespace

bool open_arenas() {
  if (sys::call(SYS_mprotect, first_arena.data(), kArenaSize, PROT_READ | PROT_EXEC) != 0)
    return false;
  arenas[0].slots.store(first_arena.data(), release);
  return true;
}

const Slot* slot_at(uintptr_t address) {
  const Arena* arena = arena_at(address);
  if (!arena) return nullptr;
  const size_t index = (address - arena->range().begin) / sizeof(Slot);
  return index < arena->filled.load(acquire) ? arena->slots.load(relaxed) + index : nullptr;
}

const Slot* next_slot(const Slot* slot) {
  const Arena* arena = slot ? arena_at(slot->address()) : arenas.data();
  size_t index = slot ? slot - arena->slots.load(relaxed) + 1 : 0;
  for (; arena != arenas.end(); ++arena, index = 0) {
    if (index < arena->filled.load(acquire)) return arena->slots.load(relaxed) + index;
  }
  return nullptr;
}

const Slot* vacant_slot(const Segment& segment) {
  ranks::assert_held(Rank::patcher);
  for (Arena& arena : arenas) {
    if (arena.range().empty()) arena.slots.store(map_near(segment), release);
    if (arena.range().empty()) break;
    const size_t filled = arena.filled.load(relaxed);
    if (filled < kSlotsPerArena && within_reach(arena.range().begin, segment)) {
      return arena.slots.load(relaxed) + filled;
    }
  }
  return nullptr;
}

bool fill_slot(const Code& code, uintptr_t origin, uintptr_t site, uintptr_t hop, SpinExit spin) {
  Arena& arena = *arena_at(code.range().begin);
  const size_t index = arena.filled.load(relaxed);
  const Slot& slot = arena.slots.load(relaxed)[index];
  check(slot.address() == code.range().begin, "patch: the slot is not the vacant one");
  if (!code.reaches()) return false;
  Slot filled{.code = {}, .origin = origin, .site = site, .hop = hop, .spin = spin};
  std::ranges::copy(code.bytes(), filled.code.begin());
  const Writer writer(arena.range(), code.range());
  if (!writer ||
      !writer.write(slot.address(), {reinterpret_cast<const uint8_t*>(&filled), sizeof filled}))
    return false;
  arena.filled.store(index + 1, release);
  return true;
}

}  // namespace weft::patch
