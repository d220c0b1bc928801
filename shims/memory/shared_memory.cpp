#include "shims/memory/shared_memory.h"

#include <algorithm>
#include <array>
#include <span>

#include "core/base/lines.h"
#include "core/base/range.h"
#include "core/base/spin_lock.h"
#include "core/resources/mappings.h"

namespace weft::shared_memory {
namespace {

// Sorted, and never touching. Readers retry if `version` was odd or has changed.
constinit std::span<Range> ranges;
constinit std::atomic<size_t> count{0};
constinit std::atomic<uint32_t> version{0};
constinit SpinLock<Rank::shared_memory> writing;

// The first range that ends after `address`.
Range* first_after(uintptr_t address) {
  const std::span used(ranges.data(), count.load(relaxed));
  return std::to_address(std::ranges::upper_bound(used, address, {}, &Range::end));
}

bool overlaps(uintptr_t start, uintptr_t end) {
  for (;;) {
    const uint32_t before = version.load(acquire);
    const Range* range = first_after(start);
    const bool found = range != ranges.data() + count.load(relaxed) && range->begin < end;
    std::atomic_thread_fence(acquire);
    if (before % 2 == 0 && version.load(relaxed) == before) return found;
    spin_until([] { return version.load(relaxed) % 2 == 0; });
  }
}

// Replaces the ranges in [first, last). When the table is full, memory stays counted as shared.
void splice(Range* first, Range* last, std::span<const Range> pieces) {
  writing.assert_held();
  Range* end = ranges.data() + count.load(relaxed);
  const size_t total = (end - ranges.data()) - (last - first) + pieces.size();
  ++version;
  if (total <= ranges.size()) {
    __builtin_memmove(first + pieces.size(), last, (end - last) * sizeof(Range));
    std::ranges::copy(pieces, first);
    count.store(total, relaxed);
  } else if (first == last) {
    Range& neighbour = first == end ? first[-1] : *first;
    neighbour = {std::min(neighbour.begin, pieces[0].begin),
                 std::max(neighbour.end, pieces[0].end)};
  }
  ++version;
}

void add_range(Range merged) {
  const Locked locked(writing);
  Range* first = first_after(merged.begin == 0 ? 0 : merged.begin - 1);
  Range* last = first;
  for (; last != ranges.data() + count.load(relaxed) && last->begin <= merged.end; ++last) {
    merged = {std::min(merged.begin, last->begin), std::max(merged.end, last->end)};
  }
  splice(first, last, {&merged, 1});
}

}  // namespace

bool scan() {
  constexpr size_t kMostRanges = 1 << 16;
  auto* room = static_cast<Range*>(mappings::make(kMostRanges * sizeof(Range)));
  if (room == nullptr) return false;
  ranges = {room, kMostRanges};
  return for_each_line("/proc/self/maps", [](std::string_view line) {
    const int64_t start = take_number(line, 16);
    take_prefix(line, "-");
    const int64_t end = take_number(line, 16);
    if (start >= 0 && line.size() > 4 && line[4] == 's') add(start, end - start);  // " rw-s"
  });
}

void add(uintptr_t address, size_t size) { add_range({address, round_up_to_page(address + size)}); }

void add_word(const uint32_t* word) {
  const uintptr_t address = sys::word(word);
  add_range({address, address + sizeof *word});
}

void remove(uintptr_t address, size_t size) {
  const uintptr_t end = round_up_to_page(address + size);
  if (!overlaps(address, end)) return;
  const Locked locked(writing);
  Range* first = first_after(address);
  Range* last = first;
  while (last != ranges.data() + count.load(relaxed) && last->begin < end) ++last;
  if (first == last) return;
  std::array<Range, 2> remains{};
  size_t kept = 0;
  if (first->begin < address) remains[kept++] = {first->begin, address};
  if (last[-1].end > end) remains[kept++] = {end, last[-1].end};
  splice(first, last, {remains.data(), kept});
}

bool contains(const void* address) {
  const auto start = reinterpret_cast<uintptr_t>(address);
  return overlaps(start, start + 1);
}

}  // namespace weft::shared_memory
