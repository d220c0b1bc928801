#include "shims/memory/stacks.h"

#include <algorithm>
#include <boost/intrusive/set.hpp>
#include <cerrno>
#include <cstring>
#include <utility>

#include "core/observe/cpu_time.h"
#include "core/observe/stats.h"
#include "core/resources/pool.h"
#include "core/threads/sysmon_mailbox.h"
#include "shims/memory/shared_memory.h"

namespace weft {

struct PooledStack : Link<PooledStack>, TreeHook {
  uintptr_t base = 0;
  size_t size = 0;
  uintptr_t thread_block = 0;  // from here up, glibc expects zeros; 0 until a thread has had it

  uint32_t guard = 0;
  bool wants_guard = false;  // glibc has mapped it with no access, to open all but the guard
  bool mapped_writable = false;
  bool has_unclaimed_markers = false;  // glibc put them there for the stack's previous thread
  bool tainted = false;
  bool aged = false;  // a trim has passed it by

  [[nodiscard]] Range range() const { return {base, base + size}; }

  struct Base {
    using type = uintptr_t;
    uintptr_t operator()(const PooledStack& stack) const { return stack.base; }
  };
};

namespace stacks {
namespace {

constexpr int kWritable = PROT_READ | PROT_WRITE;
constexpr uint32_t kMostPooled = 4096;
// Up to this many stacks look in /proc/self/maps exactly as glibc's do. Each takes two mappings of
// the 65,530 that Linux allows; later ones merge into one, with guard markers in the page tables.
constexpr uint32_t kMostWithOwnMappings = 4096;
// So many neighbouring stacks are mapped or unmapped by one call, at most.
constexpr size_t kLargestBatch = 64;
// The most that glibc's outermost frame takes, and what weft may use below it. The build checks the
// second: see scripts/stack-budgets.toml.
constexpr size_t kOutermostFrame = 512;
constexpr size_t kHeadroom = 4096;

using Tree = boost::intrusive::set<PooledStack, boost::intrusive::key_of_value<PooledStack::Base>>;

// Programs use few stack sizes. Each list holds one, the latest stack first.
struct Shelf {
  List<PooledStack> stacks;
  [[nodiscard]] bool fits(size_t size, bool wants_guard) const {
    const PooledStack* first = stacks.front();
    return first != nullptr && first->size == size && first->wants_guard == wants_guard;
  }
};

struct State {
  solo::Lock<Rank::stacks> lock;
  uint32_t pooled = 0;
  std::array<Shelf, 8> shelves;
  Pool<PooledStack> records;
  Tree all;                      // in use and pooled
  std::atomic<size_t> count{0};  // of those; may be read without the lock
};
// An empty tree is not all zeros.
alignas(64) constinit std::array<std::byte, sizeof(State)> storage{};

State& state() { return *reinterpret_cast<State*>(storage.data()); }

Shelf* shelf_for(size_t size, bool wants_guard) {
  state().lock.assert_held();
  auto& shelves = state().shelves;
  auto* shelf = std::ranges::find_if(shelves, [&](auto& s) { return s.fits(size, wants_guard); });
  return shelf != shelves.end() ? shelf : nullptr;
}

void forget(PooledStack& stack) {
  state().lock.assert_held();
  state().all.erase(state().all.iterator_to(stack));
  state().count.store(state().all.size(), relaxed);
  state().records.recycle(stack);
}

// False if there is no shelf for it.
bool shelve(PooledStack& stack) {
  auto& shelves = state().shelves;
  Shelf* shelf = shelf_for(stack.size, stack.wants_guard);
  if (shelf == nullptr)
    shelf = std::ranges::find_if(shelves, &List<PooledStack>::empty, &Shelf::stacks);
  if (shelf == shelves.end()) return false;
  stack.aged = false;
  shelf->stacks.push_front(stack);
  ++state().pooled;
  return true;
}

// Null if there is no memory for the record.
PooledStack* put_on_record(uintptr_t base, size_t size, bool wants_guard, bool mapped_writable) {
  state().lock.assert_held();
  PooledStack* stack = state().records.take();
  if (stack == nullptr) return nullptr;
  std::construct_at(stack);
  stack->base = base;
  stack->size = size;
  stack->wants_guard = wants_guard;
  stack->mapped_writable = mapped_writable;
  // One that was unmapped in parts is still on record.
  if (const auto stale = state().all.find(base); stale != state().all.end()) forget(*stale);
  state().all.insert(*stack);
  state().count.store(state().all.size(), relaxed);
  return stack;
}

// Maps `count` stacks side by side. The lowest is the caller's, and the others go into the pool.
long map_batch(size_t count, size_t size, int protection, bool merged) {
  const long base =
      sys::call(SYS_mmap, nullptr, count * size, merged ? kWritable : protection,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | (merged ? MAP_NORESERVE : 0), -1, 0);
  if (sys::failed(base)) return base;
  shared_memory::remove(base, count * size);
  size_t kept = 0;
  for (const Locked locked(state().lock); kept < count; ++kept) {
    PooledStack* stack = put_on_record(base + kept * size, size, protection == PROT_NONE, merged);
    if (stack == nullptr) break;
    if (kept == 0) {
      this_task().stacks.replace_for_child(stack);
    } else if (!shelve(*stack)) {
      forget(*stack);
      break;
    }
  }
  if (kept < count) sys::call(SYS_munmap, base + kept * size, (count - kept) * size);
  if (kept > 1) sysmon::notice_garbage();
  return kept != 0 ? base : -ENOMEM;
}

PooledStack* take_pooled(size_t size, bool wants_guard) {
  const Locked locked(state().lock);
  Shelf* shelf = shelf_for(size, wants_guard);
  if (shelf == nullptr) return nullptr;
  --state().pooled;
  return shelf->stacks.pop_front();
}

long install_guard(PooledStack& stack, size_t guard) {
  stack.guard = static_cast<uint32_t>(guard);
  if (!stack.mapped_writable) {
    return sys::call(SYS_mprotect, stack.base + guard, stack.size - guard, kWritable);
  }
  return sys::make_guard(stack.base, guard);
}

// Markers outlast an mprotect, with which glibc shrinks the guard of a stack that it has cached.
void turn_markers_into_mapping(PooledStack& stack) {
  state().lock.assert_held();
  if (!stack.wants_guard || !stack.mapped_writable || stack.guard == 0) return;
  if (sys::call(SYS_mprotect, stack.base, stack.guard, PROT_NONE) != 0) return;
  sys::call(SYS_madvise, stack.base, stack.guard, sys::kGuardRemove);
  stack.mapped_writable = false;
}

void remove_unclaimed_markers(PooledStack& stack) {
  if (!std::exchange(stack.has_unclaimed_markers, false)) return;
  sys::call(SYS_madvise, stack.base, std::exchange(stack.guard, 0), sys::kGuardRemove);
}

template <class Visit>
void for_each_in(uintptr_t address, size_t size, Visit visit) {
  const Locked locked(state().lock);
  auto stack = state().all.upper_bound(address);
  if (stack != state().all.begin()) --stack;
  for (; stack != state().all.end() && stack->base < address + size; ++stack) {
    if (stack->base + stack->size > address) visit(*stack);
  }
}

enum class Choice : uint8_t { any, aged };

// Forgets a pooled stack, and those pooled next to it that are wanted too. Returns their range.
Range take_out_with_neighbours(PooledStack& first, Choice wanted) {
  Tree& all = state().all;
  Range run{first.base, first.base};
  auto next = all.iterator_to(first);
  for (size_t count = 0; count < kLargestBatch; ++count) {
    const auto joins = [&](const PooledStack& stack) {
      return (stack.base == run.end || stack.range().end == run.begin) && stack.linked() &&
             (wanted == Choice::any || stack.aged);
    };
    const bool goes_up = next != all.end() && joins(*next);
    if (!goes_up && (next == all.begin() || !joins(*std::prev(next)))) break;
    PooledStack& stack = goes_up ? *next++ : *std::prev(next);
    run = {std::min(run.begin, stack.base), std::max(run.end, stack.range().end)};
    shelf_for(stack.size, stack.wants_guard)->stacks.remove(stack);
    --state().pooled;
    forget(stack);
  }
  return run;
}

// Unmaps the oldest stack of a shelf, if it is wanted, with its neighbours. Each munmap interrupts
// every core that runs the process.
bool release_some(Choice wanted) {
  Range run;
  for (const Locked locked(state().lock); const Shelf& shelf : state().shelves) {
    if (run.empty() && !shelf.stacks.empty())
      run = take_out_with_neighbours(*shelf.stacks.front()->previous, wanted);
  }
  if (!run.empty()) sys::call(SYS_munmap, run.begin, run.size());
  return !run.empty();
}

bool release_if(Choice wanted) {
  bool released = false;
  while (release_some(wanted)) released = true;
  return released;
}

}  // namespace

void prepare() { std::construct_at(&state()); }

long map(size_t size, int protection) {
  StackUse& creator = this_task().stacks;
  const bool wants_guard = protection == PROT_NONE;
  creator.replace_for_child(take_pooled(size, wants_guard));
  if (PooledStack* stack = creator.for_child()) {
    if (stack->thread_block != 0) {
      std::memset(reinterpret_cast<void*>(stack->thread_block), 0,
                  stack->base + size - stack->thread_block);
    }
    stack->has_unclaimed_markers = !wants_guard && stack->guard != 0;
    return sys::word(stack->base);
  }
  const bool merged = state().count.load(relaxed) >= kMostWithOwnMappings;
  if (merged && size <= SIZE_MAX / kLargestBatch) {
    const long base = map_batch(kLargestBatch, size, protection, merged);
    if (!sys::failed(base)) return base;
  }
  return map_batch(1, size, protection, merged);
}

bool install_markers(uintptr_t address, size_t size, long& result) {
  PooledStack* stack = this_task().stacks.for_child();
  if (stack == nullptr || stack->wants_guard || address != stack->base || size > UINT32_MAX)
    return false;
  if (stack->guard == size) {
    stack->has_unclaimed_markers = false;
    result = 0;
    return true;
  }
  remove_unclaimed_markers(*stack);
  result = sys::call(SYS_madvise, address, size, sys::kGuardInstall);
  if (result == 0) stack->guard = static_cast<uint32_t>(size);
  return true;
}

bool protect(uintptr_t address, size_t size, int protection, long& result) {
  PooledStack* stack = this_task().stacks.for_child();
  if (stack == nullptr || !stack->wants_guard || address <= stack->base ||
      address + size != stack->base + stack->size) {
    return false;
  }
  const size_t guard = address - stack->base;
  result = 0;
  if (protection == kWritable && guard == stack->guard) return true;
  if (protection == kWritable && stack->guard == 0 && guard <= UINT32_MAX) {
    result = install_guard(*stack, guard);
    stack->tainted = result != 0;
    return true;
  }
  // Another guard size, or an executable stack: start again from what glibc asked for.
  sys::call(SYS_mmap, stack->base, stack->size, PROT_NONE,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_FIXED, -1, 0);
  return false;
}

Range assign(Fiber& fiber, Range memory, uintptr_t thread_block) {
  PooledStack* stack = this_task().stacks.replace_for_child(nullptr);
  if (stack == nullptr || stack->base != memory.begin) {  // glibc had it in its own cache
    const Locked locked(state().lock);
    const auto found = state().all.find(memory.begin);
    stack = found != state().all.end() ? &*found : nullptr;
  }
  stack != nullptr ? remove_unclaimed_markers(*stack)
                   : stats::count_hindrance(stats::Hindrance::own_stack);
  if (stack == nullptr || stack->tainted || thread_block - memory.begin >= stack->size) return {};
  stack->thread_block = thread_block;
  task_of(fiber).stacks.set_own(*stack);
  if (memory.size() < stack->guard + kHeadroom + kOutermostFrame) return {};
  return {memory.end - kOutermostFrame, memory.end + 1};
}

// glibc's call is known by its address, and by the signals that glibc has blocked just before.
bool can_skip_discard(uintptr_t address) {
  constexpr SignalSet kMaskOfEndingThread = ~(kUnblockable | bit_of(kSetIdSignal));
  const Task& task = this_task();
  return task.stacks.own() != nullptr && task.stacks.own()->base == address &&
         (task.signals.mask.blocked() & kMaskOfEndingThread) == kMaskOfEndingThread &&
         has_barely_run();
}

bool keep(uintptr_t address, size_t size) {
  bool overflows = false;
  {
    const Locked locked(state().lock);
    const auto stack = state().all.find(address);
    if (stack == state().all.end() || stack->size != size) return false;
    if (stack->tainted) stats::count_hindrance(stats::Hindrance::changed_stack);
    if (stack->tainted || stack->thread_block == 0 || !shelve(*stack)) {
      forget(*stack);
      return false;
    }
    overflows = state().pooled > kMostPooled;
  }
  if (overflows) release_some(Choice::any);
  sysmon::notice_garbage();
  return true;
}

void taint(uintptr_t address, size_t size) {
  for_each_in(address, size, [](PooledStack& stack) { stack.tainted = true; });
}

void before_protecting(uintptr_t address, size_t size) {
  for_each_in(address, size, [address](PooledStack& stack) {
    if (!stack.tainted || address < stack.base + stack.guard) turn_markers_into_mapping(stack);
    stack.tainted = true;
  });
}

void give_back() {
  release_all();
  for_each_in(0, UINTPTR_MAX, [](PooledStack& stack) {
    if (!stack.tainted) turn_markers_into_mapping(stack);
  });
}

void release_in_child() {
  if (!state().lock.held()) release_all();
}

bool release_all() { return release_if(Choice::any); }

bool trim() {
  release_if(Choice::aged);
  const Locked locked(state().lock);
  for (Shelf& shelf : state().shelves) {
    for (auto* stack = shelf.stacks.front(); stack != nullptr; stack = shelf.stacks.after(*stack)) {
      stack->aged = true;
    }
  }
  return state().pooled != 0;
}

}  // namespace stacks
}  // namespace weft
