#include "scripts/simulate/virtual/caches.h"

#include <algorithm>
#include <bitset>
#include <map>
#include <ranges>
#include <string>
#include <vector>

#include "scripts/simulate/virtual/line_names.h"
#include "scripts/simulate/virtual/threads.h"

namespace weft::simulation::caches {
namespace {

constexpr size_t kLineSize = 64;
// The program is not position-independent, and so lies below this.
constexpr uintptr_t kArena = 4UL << 30;
constexpr uintptr_t kArenaEnd = 12UL << 30;

// A thread may be this far ahead of the others and still use a line that it holds.
constexpr Nanos kLeeway = 150;
constexpr Nanos kLockPrefix = 5;
// How long a line stays with a core at least.
constexpr Nanos kStay = 15;

enum class Access : uint8_t { load, store, locked };

struct Line {
  std::bitset<kMostCores> holders;
  Nanos free_at;
  Nanos stall;
  uint32_t moves;
  bool is_shared;
};

Line* lines = nullptr;
uintptr_t allocated = kArena;
std::vector<Line*> moved;

[[gnu::noinline]] void fetch(Line& line, Access access) {
  const InsideModel inside;
  threads::catch_up();
  Thread& thread = *current;
  if (line.holders.none()) line.holders.set(thread.core);
  if (line.holders[thread.core] && (access == Access::load || !line.is_shared)) return;

  const Nanos began = thread.clock;
  if (access == Access::load && line.is_shared) {
    thread.clock = std::max(began, line.free_at - costs.line);
  } else {
    thread.clock = std::max(began, line.free_at);
    line.free_at = thread.clock + costs.line + kStay;
  }
  threads::catch_up();
  line.is_shared = access == Access::load;
  if (!line.is_shared) line.holders.reset();
  line.holders.set(thread.core);
  // The store buffer hides most of a plain store.
  thread.clock += access == Access::store ? costs.line / 4 : costs.line;
  line.stall += thread.clock - began;
  if (line.moves++ == 0) moved.push_back(&line);
}

[[gnu::always_inline]] inline void touch(const volatile void* address, Access access) {
  if (!is_charging || sys::word(address) >= static_cast<long>(kArenaEnd)) return;
  Thread& thread = *current;
  thread.clock += access == Access::locked ? kLockPrefix : access == Access::store ? 1 : 0;
  Line& line = lines[sys::word(address) / kLineSize];
  const bool is_at_hand = line.holders[thread.core] && (access == Access::load || !line.is_shared);
  if (!is_at_hand || thread.clock - kLeeway > threads::next_event) fetch(line, access);
}

template <class T, class Change>
T modify(T* word, Change change) {
  touch(word, Access::locked);
  return std::exchange(*word, static_cast<T>(change(*word)));
}

template <class T>
bool compare_exchange(T* word, T* expected, T desired) {
  const T before = modify(word, [&](T seen) { return seen == *expected ? desired : seen; });
  return std::exchange(*expected, before) == before;
}

void* map_sparsely(uintptr_t address, size_t size) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void* memory = mmap(reinterpret_cast<void*>(address), size, PROT_READ | PROT_WRITE,
                      flags | (address != 0 ? MAP_FIXED_NOREPLACE : 0), -1, 0);
  check(memory != MAP_FAILED, "the model needs 20 GB of address space");
  return memory;
}

}  // namespace

void prepare() {
  map_sparsely(kArena, kArenaEnd - kArena);
  lines = static_cast<Line*>(map_sparsely(0, kArenaEnd / kLineSize * sizeof(Line)));
}

void* allocate(size_t size) {
  check(size < kArenaEnd - allocated, "the model's memory is used up");
  return reinterpret_cast<void*>(std::exchange(allocated, allocated + round_up_to_page(size)));
}

void forget_counts() {
  for (Line* line : std::exchange(moved, {})) line->stall = line->moves = 0;
}

void report(Findings& findings) {
  const LineNames names;
  std::map<std::string, HotLine> by_name;
  for (const Line* line : moved) {
    const std::string name = names.of((line - lines) * kLineSize);
    HotLine& sum = by_name[name];
    name.copy(sum.name.data(), sum.name.size() - 1);
    sum.moves += line->moves;
    sum.stall += line->stall;
    findings.line_moves += line->moves;
  }
  std::ranges::partial_sort_copy(std::views::values(by_name), findings.hottest, std::greater(),
                                 &HotLine::stall, &HotLine::stall);
}

// What -fsanitize=thread makes the compiler call. Only one thread ever runs, so nothing here needs
// to be atomic.
// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses, readability-*)
#define PLAIN_HOOKS(bytes)                                                 \
  void __tsan_read##bytes(void* at) { touch(at, Access::load); }           \
  void __tsan_write##bytes(void* at) { touch(at, Access::store); }         \
  void __tsan_unaligned_read##bytes(void* at) { touch(at, Access::load); } \
  void __tsan_unaligned_write##bytes(void* at) { touch(at, Access::store); }
#define MODIFYING_HOOK(bits, name, result)                                                     \
  uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t* at, uint##bits##_t value, int) { \
    return modify(at, [value]([[maybe_unused]] auto old) { return result; });                  \
  }
#define COMPARING_HOOK(bits, strength)                                                  \
  bool __tsan_atomic##bits##_compare_exchange_##strength(                               \
      uint##bits##_t* at, uint##bits##_t* expected, uint##bits##_t desired, int, int) { \
    return compare_exchange(at, expected, desired);                                     \
  }
#define ATOMIC_HOOKS(bits)                                                                \
  uint##bits##_t __tsan_atomic##bits##_load(const uint##bits##_t* at, int) {              \
    touch(at, Access::load);                                                              \
    return *at;                                                                           \
  }                                                                                       \
  void __tsan_atomic##bits##_store(uint##bits##_t* at, uint##bits##_t value, int order) { \
    touch(at, order == __ATOMIC_SEQ_CST ? Access::locked : Access::store);                \
    *at = value;                                                                          \
  }                                                                                       \
  MODIFYING_HOOK(bits, exchange, value)                                                   \
  MODIFYING_HOOK(bits, fetch_add, old + value)                                            \
  MODIFYING_HOOK(bits, fetch_sub, old - value)                                            \
  MODIFYING_HOOK(bits, fetch_and, old& value)                                             \
  MODIFYING_HOOK(bits, fetch_or, old | value)                                             \
  MODIFYING_HOOK(bits, fetch_xor, old ^ value)                                            \
  COMPARING_HOOK(bits, strong)                                                            \
  COMPARING_HOOK(bits, weak)

extern "C" {
PLAIN_HOOKS(1)
PLAIN_HOOKS(2)
PLAIN_HOOKS(4)
PLAIN_HOOKS(8)
PLAIN_HOOKS(16)
ATOMIC_HOOKS(8)
ATOMIC_HOOKS(16)
ATOMIC_HOOKS(32)
ATOMIC_HOOKS(64)
void __tsan_read_range(void* at, size_t) { touch(at, Access::load); }
void __tsan_write_range(void* at, size_t) { touch(at, Access::store); }
void __tsan_init() {}
void __tsan_atomic_thread_fence(int) {}
void __tsan_atomic_signal_fence(int) {}
}
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses, readability-*)

}  // namespace weft::simulation::caches
