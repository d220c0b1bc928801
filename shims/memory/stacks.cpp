#include "shims/memory/stacks.h"

#include <algorithm>
#include <boost/intrusive/set.hpp>
#include <cerrno>
#include <cstring>
#include <utility>

#include "core/observe/cpu_time.h"
#include "core/resources/pool.h"
#include "core/threads/sysmon_mailbox.h"
#include "shims/memory/shared_memory.h"

namespace weft {

struct PooledStack : Link<PooledStack>, TreeHook {
  uintptr_t base = 0;
  size_t size = 0;
  uintptr_t thread_block = 0;  // from here up, glibc expects zeros

  uint32_t guard = 0;
  bool wants_guard = false;  // glibc has mapped it with no access, to open all but the guard
  bool mapped_writable = false;
  bool has_unclaimed_markers = false;  // glibc put them there for the stack's previous thread
  bool tainted = false;
  bool aged = false;  // a trim has passed it by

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

bool release_if(bool (*wanted)(PooledStack&)) {
  bool released = false;
  for (Shelf& shelf : state().shelves) {
    for (;;) {
      std::pair<uintptr_t, size_t> range;
      {
        const Locked locked(state().lock);
        PooledStack* oldest = shelf.stacks.empty() ? nullptr : shelf.stacks.front()->previous;
        if (oldest == nullptr || !wanted(*oldest)) break;
        range = {oldest->base, oldest->size};
        shelf.stacks.remove(*oldest);
        --state().pooled;
        forget(*oldest);
      }
      sys::call(SYS_munmap, range.first, range.second);
      released = true;
    }
  }
  return released;
}

}  // namespace

void prepare() { std::construct_at(&state()); }

long map(size_t size, int protection) {
  StackUse& creator = this_task().stacks;
  const bool wants_guard = protection == PROT_NONE;
  creator.replace_for_child(take_pooled(size, wants_guard));
  if (PooledStack* stack = creator.for_child()) {
    std::memset(reinterpret_cast<void*>(stack->thread_block), 0,
                stack->base + size - stack->thread_block);
    stack->has_unclaimed_markers = !wants_guard && stack->guard != 0;
    return sys::word(stack->base);
  }
  const bool merged = state().count.load(relaxed) >= kMostWithOwnMappings;
  const long base =
      sys::call(SYS_mmap, nullptr, size, merged ? kWritable : protection,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | (merged ? MAP_NORESERVE : 0), -1, 0);
  if (sys::failed(base)) return base;
  shared_memory::remove(base, size);
  const Locked locked(state().lock);
  PooledStack* stack = state().records.take();
  if (stack == nullptr) {
    sys::call(SYS_munmap, base, size);
    return -ENOMEM;
  }
  creator.replace_for_child(std::construct_at(stack));
  stack->base = base;
  stack->size = size;
  stack->wants_guard = wants_guard;
  stack->mapped_writable = merged;
  // One that was unmapped in parts is still on record.
  if (const auto stale = state().all.find(base); stale != state().all.end()) forget(*stale);
  state().all.insert(*stack);
  state().count.store(state().all.size(), relaxed);
  return base;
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
  if (stack != nullptr) remove_unclaimed_markers(*stack);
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
  {
    const Locked locked(state().lock);
    const auto stack = state().all.find(address);
    if (stack == state().all.end() || stack->size != size) return false;
    auto& shelves = state().shelves;
    Shelf* shelf = shelf_for(size, stack->wants_guard);
    if (shelf == nullptr)
      shelf = std::ranges::find_if(shelves, &List<PooledStack>::empty, &Shelf::stacks);
    if (stack->tainted || stack->thread_block == 0 || state().pooled == kMostPooled ||
        shelf == shelves.end()) {
      forget(*stack);
      return false;
    }
    stack->aged = false;
    shelf->stacks.push_front(*stack);
    ++state().pooled;
  }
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

bool release_all() {
  return release_if([](PooledStack&) { return true; });
}

bool trim() {
  release_if([](PooledStack& stack) { return stack.aged; });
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
