#include "core/model/fiber_table.h"

#include <algorithm>
#include <bit>
#include <memory>

namespace weft {

constinit FiberTable fibers;

namespace {

constexpr size_t kRecordBytes =
    (FiberTable::kChunkSize * sizeof(Fiber) + sys::kPageSize - 1) & -sys::kPageSize;
constexpr size_t kChunkBytes = kRecordBytes + FiberTable::kChunkSize * sizeof(SideArea);
constexpr uint32_t kCacheSize = 128;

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

void FiberTable::reset() {
  std::fill_n(chunks_.begin(), chunk_count_.exchange(0), Chunk{});
  lock_.unlock();
  with_room_ = {};
  pid_ = 0;
}

bool FiberTable::grow() {
  const uint32_t count = chunk_count_.load(relaxed);
  void* memory = count < chunks_.size() ? sys::map(kChunkBytes) : nullptr;
  if (memory == nullptr) return false;
  Chunk& chunk = chunks_[count];
  chunk.fibers = static_cast<Fiber*>(memory);
  chunk.free_mask = ~0UL;
  // So that two processes, and above all a parent and its child, seldom use the same ids.
  chunk.generation = static_cast<uint32_t>(sys::call(SYS_getpid)) * 10'127 % (1 << 14);
  with_room_.push_back(chunk);
  chunk_count_.store(count + 1, release);  // publishes the chunk to find()
  return true;
}

Fiber* FiberTable::take_free() {
  const Locked locked(lock_);
  if (with_room_.empty() && !grow()) return nullptr;
  Chunk& chunk = *with_room_.front();
  const uint32_t slot = std::countr_zero(chunk.free_mask);
  chunk.free_mask &= chunk.free_mask - 1;
  chunk.touched = true;
  if (chunk.free_mask == 0) with_room_.remove(chunk);
  Fiber& fiber = chunk.fibers[slot];
  fiber.index = static_cast<uint32_t>(&chunk - chunks_.data()) * kChunkSize + slot;
  fiber.generation = std::max(fiber.generation, chunk.generation);
  auto* areas =
      reinterpret_cast<SideArea*>(reinterpret_cast<std::byte*>(chunk.fibers) + kRecordBytes);
  fiber.side_frame = &areas[slot].frame;
  return &fiber;
}

Fiber* FiberTable::allocate(FiberCache* cache) {
  Fiber* fiber = cache != nullptr ? cache->fibers.pop_front() : nullptr;
  if (fiber != nullptr) {
    --cache->size;
  } else if (fiber = take_free(); fiber == nullptr) {
    return nullptr;
  }
  fiber->attention.store(0, relaxed);
  fiber->strikes = fiber->steps = 0;
  fiber->bindings.store(0, relaxed);
  fiber->exact_bursts = 0;
  fiber->cpu_time.store(0, relaxed);
  int32_t id = make_id(fiber->index, fiber->generation++);
  if (pid_ == 0) id = pid_ = static_cast<int32_t>(sys::call(SYS_getpid));
  fiber->id.store(id, release);
  return fiber;
}

void FiberTable::free(Fiber& fiber, FiberCache* cache) {
  fiber.id.store(0, release);
  if (cache != nullptr && cache->size < kCacheSize) {
    cache->fibers.push_front(fiber);
    ++cache->size;
    return;
  }
  const Locked locked(lock_);
  Chunk& chunk = chunks_[fiber.index / kChunkSize];
  if (chunk.free_mask == 0) with_room_.push_front(chunk);
  chunk.free_mask |= 1UL << fiber.index % kChunkSize;
  if (chunk.free_mask == ~0UL) worth_trimming_.store(true, relaxed);
}

Fiber* FiberTable::find(int32_t id) const {
  if (id != pid_ && (id < kFirstFiberId || id >= kFiberIdLimit)) return nullptr;
  const uint32_t index = id == pid_ ? 0 : index_in(id);
  if (index / kChunkSize >= chunk_count_.load(acquire)) return nullptr;
  Fiber& fiber = at(index);
  return fiber.id.load(acquire) == id ? &fiber : nullptr;
}

void FiberTable::trim() {
  worth_trimming_.store(false, relaxed);
  for (Chunk& chunk : std::span(chunks_.data(), chunk_count_.load(acquire))) {
    const Locked locked(lock_);
    if (chunk.free_mask != ~0UL || !chunk.touched) continue;
    for (const Fiber& fiber : std::span(chunk.fibers, kChunkSize)) {
      chunk.generation = std::max(chunk.generation, fiber.generation);
    }
    sys::discard(chunk.fibers, kChunkBytes);
    chunk.touched = false;
    with_room_.remove(chunk);
    with_room_.push_back(chunk);
  }
}

}  // namespace weft
