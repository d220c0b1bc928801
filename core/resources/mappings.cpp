#include "core/resources/mappings.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "core/base/lasting.h"
#include "core/base/range.h"
#include "core/base/spin_lock.h"

namespace weft::mappings {
namespace {

// A page of records. The release stores keep them whole for a child that is forked at any moment.
struct Ledger {
  Ledger* older;
  std::atomic<size_t> count;
  std::array<std::span<std::byte>, kPageSize / sizeof(std::span<std::byte>) - 1> entries;
};

constinit SpinLock<Rank::mappings> lock;
constinit std::atomic<Ledger*> newest{nullptr};
constinit Range kept;
WEFT_LASTING std::array<Range, 8> kept_before;  // the oldest first

void unmap_all_but_kept(Range range) {
  const Range gap = range.contains(kept) ? kept : Range{range.begin, range.begin};
  if (range.begin < gap.begin) sys::call(SYS_munmap, range.begin, gap.begin - range.begin);
  if (gap.end < range.end) sys::call(SYS_munmap, gap.end, range.end - gap.end);
}

constinit std::atomic<bool> stays_unlocked{false};

template <class Visit>
void for_each_mapping(Visit visit) {
  for (const Ledger* ledger = newest.load(); ledger != nullptr; ledger = ledger->older) {
    for (const auto entry : std::span(ledger->entries.data(), ledger->count)) {
      const uintptr_t begin = sys::word(entry.data());
      visit(Range{begin, begin + entry.size()}.pages());
    }
  }
}

// A new mapping is locked and counted from the start, but one that grows stays as it was.
void* map_unlocked(size_t size) {
  void* seed = sys::map(kPageSize);
  if (seed == nullptr) return nullptr;
  sys::call(SYS_munlock, seed, kPageSize);
  const long grown = sys::call(SYS_mremap, seed, kPageSize, size, MREMAP_MAYMOVE);
  if (sys::failed(grown)) sys::unmap(seed, kPageSize);
  return sys::failed(grown) ? nullptr : reinterpret_cast<void*>(grown);
}

Ledger* ledger_with_room() {
  lock.assert_held();
  Ledger* last = newest.load(relaxed);
  if (last != nullptr && last->count.load(relaxed) < last->entries.size()) return last;
  auto* added = static_cast<Ledger*>(sys::map(sizeof(Ledger)));
  if (added == nullptr) return nullptr;
  added->older = last;
  newest.store(added, release);
  return added;
}

}  // namespace

void* make(size_t size) {
  const Locked locked(lock);
  Ledger* ledger = ledger_with_room();
  auto* memory = static_cast<std::byte*>(ledger == nullptr       ? nullptr
                                         : stays_unlocked.load() ? map_unlocked(size)
                                                                 : sys::map(size));
  if (memory == nullptr) return nullptr;
  const size_t count = ledger->count.load(relaxed);
  ledger->entries[count] = {memory, size};
  ledger->count.store(count + 1, release);
  return memory;
}

void keep(const void* record, size_t size) {
  const uintptr_t begin = sys::word(record);
  kept = Range{begin, begin + size}.pages();
}

void stay_unlocked() {
  stays_unlocked.store(true);
  for_each_mapping([](Range own) { sys::call(SYS_munlock, own.begin, own.size()); });
}

Range first_in(Range range) {
  Range first;
  for_each_mapping([&](Range own) {
    if (own.begin < range.end && range.begin < own.end &&
        (first.empty() || own.begin < first.begin))
      first = own;
  });
  return first;
}

void release_all() {
  for_each_mapping(unmap_all_but_kept);
  if (!kept.empty()) {
    std::ranges::rotate(kept_before, kept_before.begin() + 1);
    const Range oldest = std::exchange(kept_before.back(), kept);
    if (!oldest.empty()) sys::call(SYS_munmap, oldest.begin, oldest.size());
  }
  while (Ledger* ledger = newest.load()) {
    newest = ledger->older;
    sys::unmap(ledger, sizeof *ledger);
  }
}

}  // namespace weft::mappings
