// Where fiber records live, and how an id leads to one.
#pragma once

#include <array>
#include <atomic>

#include "core/model/fiber.h"

namespace weft {

// Ids lie above every real tid, and are small enough to fit in a CPU clock's id.
inline constexpr int32_t kFirstFiberId = 1 << 22;
inline constexpr int32_t kFiberIdLimit = 1 << 28;
inline constexpr uint32_t kMostFibers = 1 << 22;  // the kernel's own ceiling on tids

// A P's spare records, so that starting and ending fibers takes no shared lock.
struct FiberCache {
  List<Fiber> fibers;
  uint32_t size = 0;
};

class FiberTable {
 public:
  static constexpr uint32_t kChunkSize = 64;

  // A record with a fresh id, or null when memory or ids have run out. The first fiber of a
  // process takes the pid as its id.
  Fiber* allocate(FiberCache* cache);
  // From here on, find() does not lead to the fiber.
  static void unlist(Fiber& fiber) { fiber.record.id_.store(0, release); }
  void free(Fiber& fiber, FiberCache* cache);

  // The live fiber with this id, or null. It may end at any moment.
  [[nodiscard]] Fiber* find(int32_t id) const;
  [[nodiscard]] Fiber* main() const { return find(pid_); }
  [[nodiscard]] int32_t pid() const { return pid_; }

  // The first live fiber at or after `index` that satisfies `wanted`, or null.
  template <class Predicate>
  Fiber* find_if(Predicate wanted, uint32_t index = 0) const {
    for (; index < capacity(); ++index) {
      Fiber& fiber = at(index);
      if (fiber.record.id(acquire) != 0 && wanted(fiber)) return &fiber;
    }
    return nullptr;
  }

  template <class Visit>
  void for_each(Visit visit) const {
    find_if([&](Fiber& fiber) {
      visit(fiber);
      return false;
    });
  }

  // True for the address of any record, live or free.
  [[nodiscard]] bool holds(const void* address) const;

  // How many records there are, free ones included.
  [[nodiscard]] uint32_t capacity() const { return chunk_count_.load(acquire) * kChunkSize; }

  // Gives back the memory of chunks that are wholly free.
  void trim();
  [[nodiscard]] bool worth_trimming() const { return worth_trimming_.load(relaxed); }

 private:
  template <class>
  friend struct Layout;
  struct Chunk : Link<Chunk> {
    Fiber* fibers = nullptr;  // kChunkSize records, and then as many side areas
    uint64_t free_mask = 0;
    uint32_t generation = 0;  // outlives trim(), which wipes the records
    bool touched = false;
  };

  [[nodiscard]] Fiber& at(uint32_t index) const {
    return chunks_[index / kChunkSize].fibers[index % kChunkSize];
  }
  [[nodiscard]] SideArea& side_area_at(uint32_t index) const;
  bool take_free(FiberCache& into, uint32_t most);
  void give_back(FiberCache& from, uint32_t count);
  bool grow();

  static constexpr size_t kMostChunks = kMostFibers / kChunkSize;

  Chunk* chunks_ = nullptr;  // room for all, which is mapped with the first
  std::atomic<uint32_t> chunk_count_{0};
  SpinLock<Rank::fiber_table> lock_;  // guards the chunks' masks and `with_room_`
  List<Chunk> with_room_;
  int32_t pid_ = 0;
  std::atomic<bool> worth_trimming_{false};
};

extern constinit FiberTable fibers;

}  // namespace weft
