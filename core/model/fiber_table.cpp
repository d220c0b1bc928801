#include "core/model/fiber_table.h"

#include <algorithm>
#include <bit>
#include <span>

#include "core/resources/mappings.h"

namespace weft {

constinit FiberTable fibers;

namespace {

constexpr size_t kRecordBytes = round_up_to_page(FiberTable::kChunkSize * sizeof(Fiber));
constexpr size_t kChunkBytes = kRecordBytes + FiberTable::kChunkSize * sizeof(SideArea);
constexpr uint32_t kCacheSize = 128;
// Records go to and from a cache in such batches, as fibers often start on one P and end on
// another.
constexpr uint32_t kBatch = 32;

// An id is a marker bit, a generation and an index. Band n has its marker at bit 22 + n and this
// many bits of index, so that the low records, which are reused most, repeat their ids least.
constexpr std::array<uint32_t, 6> kIndexBits{8, 11, 14, 17, 20, 22};

int32_t make_id(uint32_t index, uint32_t generation) {
  size_t band = 0;
  while (index >> kIndexBits[band] != 0) ++band;
  const uint32_t marker = static_cast<uint32_t>(kFirstFiberId) << band;
  return static_cast<int32_t>(marker | ((generation << kIndexBits[band] | index) & (marker - 1)));
}

uint32_t index_in(uint32_t id) {
  const size_t band = std::bit_width(id / kFirstFiberId) - 1;
  return id & ((1U << kIndexBits[band]) - 1);
}

}  // namespace

SideArea& FiberTable::side_area_at(uint32_t index) const {
  auto* records = reinterpret_cast<std::byte*>(chunks_[index / kChunkSize].fibers);
  return reinterpret_cast<SideArea*>(records + kRecordBytes)[index % kChunkSize];
}

bool FiberTable::grow() {
  lock_.assert_held();
  const uint32_t count = chunk_count_.load(relaxed);
  if (chunks_ == nullptr)
    chunks_ = static_cast<Chunk*>(mappings::make(kMostChunks * sizeof(Chunk)));
  void* memory = chunks_ != nullptr && count < kMostChunks ? mappings::make(kChunkBytes) : nullptr;
  if (memory == nullptr) return false;
  Chunk& chunk = chunks_[count];
  chunk.fibers = static_cast<Fiber*>(memory);
  chunk.free_mask = ~0UL;
  // Markers in the page tables, as a mapping for each guard would soon pass the kernel's limit.
  for (uint32_t slot = 0; kChecked && slot < kChunkSize; ++slot) {
    const auto& guard = side_area_at(count * kChunkSize + slot).guard;
    sys::call(SYS_madvise, &guard, sizeof guard, sys::kGuardInstall);
  }
  // So that two processes, and above all a parent and its child, seldom use the same ids.
  chunk.generation = static_cast<uint32_t>(sys::call(SYS_getpid)) * 10'127 % (1 << 14);
  with_room_.push_back(chunk);
  chunk_count_.store(count + 1, release);  // publishes the chunk to find()
  return true;
}

// Takes some of one chunk's records, and touches them only once the lock is released.
bool FiberTable::take_free(FiberCache& into, uint32_t most) {
  Chunk* chunk = nullptr;
  uint64_t taken = 0;
  {
    const Locked locked(lock_);
    if (with_room_.empty() && !grow()) return false;
    chunk = with_room_.front();
    taken = chunk->free_mask;
    for (; most > 0; --most) chunk->free_mask &= chunk->free_mask - 1;
    taken &= ~chunk->free_mask;
    chunk->touched = true;
    if (chunk->free_mask == 0) with_room_.remove(*chunk);
  }
  for (; taken != 0; taken &= taken - 1, ++into.size) {
    const uint32_t slot = std::countr_zero(taken);
    TableEntry& record = chunk->fibers[slot].record;
    record.index_ = static_cast<uint32_t>(chunk - chunks_) * kChunkSize + slot;
    record.generation_ = std::max(record.generation_, chunk->generation);
    into.fibers.push_back(chunk->fibers[slot]);
  }
  return true;
}

void FiberTable::give_back(FiberCache& from, uint32_t count) {
  const Locked locked(lock_);
  for (; count > 0; --count, --from.size) {
    const uint32_t index = from.fibers.pop_front()->record.index_;
    Chunk& chunk = chunks_[index / kChunkSize];
    if (chunk.free_mask == 0) with_room_.push_front(chunk);
    chunk.free_mask |= 1UL << index % kChunkSize;
    if (chunk.free_mask == ~0UL) worth_trimming_.store(true, relaxed);
  }
}

Fiber* FiberTable::allocate(FiberCache* cache) {
  FiberCache single;
  FiberCache& spares = cache != nullptr ? *cache : single;
  if (spares.size == 0 && !take_free(spares, cache != nullptr ? kBatch : 1)) return nullptr;
  Fiber* fiber = spares.fibers.pop_front();
  --spares.size;
  TableEntry& record = fiber->record;
  fiber->renew(side_area_at(record.index_));
  int32_t id = make_id(record.index_, record.generation_++);
  if (pid_ == 0) id = pid_ = static_cast<int32_t>(sys::call(SYS_getpid));
  record.id_.store(id, release);
  return fiber;
}

void FiberTable::free(Fiber& fiber, FiberCache* cache) {
  unlist(fiber);
  FiberCache single;
  FiberCache& spares = cache != nullptr ? *cache : single;
  spares.fibers.push_front(fiber);
  ++spares.size;
  if (cache == nullptr) return give_back(spares, 1);
  if (spares.size > kCacheSize) give_back(spares, kBatch);
}

Fiber* FiberTable::find(int32_t id) const {
  if (id != pid_ && (id < kFirstFiberId || id >= kFiberIdLimit)) return nullptr;
  const uint32_t index = id == pid_ ? 0 : index_in(id);
  if (index / kChunkSize >= chunk_count_.load(acquire)) return nullptr;
  Fiber& fiber = at(index);
  return fiber.record.id(acquire) == id ? &fiber : nullptr;
}

bool FiberTable::holds(const void* address) const {
  const uint32_t count = chunk_count_.load(acquire);
  return std::any_of(chunks_, chunks_ + count, [address](const Chunk& chunk) {
    const size_t offset = sys::word(address) - sys::word(chunk.fibers);
    return offset < kChunkSize * sizeof(Fiber) && offset % sizeof(Fiber) == 0;
  });
}

void FiberTable::trim() {
  worth_trimming_.store(false, relaxed);
  for (Chunk& chunk : std::span(chunks_, chunk_count_.load(acquire))) {
    const Locked locked(lock_);
    if (chunk.free_mask != ~0UL || !chunk.touched) continue;
    for (const Fiber& fiber : std::span(chunk.fibers, kChunkSize)) {
      chunk.generation = std::max(chunk.generation, fiber.record.generation_);
    }
    sys::discard(chunk.fibers, kChunkBytes);
    chunk.touched = false;
    with_room_.remove(chunk);
    with_room_.push_back(chunk);
  }
}

}  // namespace weft
