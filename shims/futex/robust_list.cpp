#include "shims/futex/robust_list.h"

#include "core/sched/binding.h"
#include "shims/call/call.h"
#include "shims/futex/futex.h"
#include "shims/futex/priority_inheritance.h"
#include "shims/kernel_state/kinds.h"
#include "shims/task/threads.h"

namespace weft {
namespace {

// The kernel's robust_list_head. The low bit of a link marks a PI futex.
struct Head {
  uintptr_t first;
  long futex_offset;
  uintptr_t pending;  // being locked or unlocked, and perhaps not on the list
};

bool is_main(const Fiber& fiber) { return fiber.id() == fibers.pid(); }

robust_list_head* head_of(Fiber& fiber) {
  robust_list_head* head = task_of(fiber).locks.robust_list();
  size_t size = 0;
  if (is_main(fiber)) sys::call(SYS_get_robust_list, fibers.pid(), &head, &size);
  return head;
}

bool home_has_list(const Fiber& fiber) {
  return (kernel_state::of(fiber) & kernel_state::kRobustList) != 0;
}

void register_at_home(const robust_list_head* head) {
  const HomeVisit visit;
  sys::call(SYS_set_robust_list, head, sizeof *head);
}

// False if the word is inaccessible, which ends the walk.
bool release_entry(const Fiber& fiber, const Head& head, uintptr_t link, bool is_pending) {
  const bool is_pi = (link & 1) != 0;
  const futex::Futex futex{reinterpret_cast<uint32_t*>((link & ~1UL) + head.futex_offset), true};
  uint32_t value = 0;
  if (futex.validate() != 0 || !read_user(value, futex.word)) return false;
  const int32_t owner = value & FUTEX_TID_MASK;
  if (owner == 0) {
    // It may have been unlocked without its wake, or this fiber may have taken that wake.
    if (is_pending && !is_pi) futex::wake(futex, 1);
    return true;
  }
  if (find_thread(owner) != &fiber) return true;
  if (is_pi && !futex.in_kernel()) {
    futex::pi::abandon(futex.word);
    return true;
  }
  for (uint32_t guess = 0; guess != value;) {
    guess = value;
    const uint32_t orphaned = (guess & FUTEX_WAITERS) | FUTEX_OWNER_DIED;
    if (!compare_exchange_user(futex.word, value, orphaned)) return false;
  }
  // The kernel wakes the waiter of a PI futex when the fiber's home ends.
  if (!is_pi && (value & FUTEX_WAITERS) != 0) futex::wake(futex, 1);
  return true;
}

void walk(const Fiber& fiber, const robust_list_head* address) {
  Head head{};
  if (address == nullptr || !read_user(head, reinterpret_cast<const Head*>(address))) return;
  const auto node_of = [](uintptr_t link) { return reinterpret_cast<uintptr_t*>(link & ~1UL); };
  uintptr_t link = head.first;
  for (int count = 0; count < ROBUST_LIST_LIMIT; ++count) {
    if (static_cast<const void*>(node_of(link)) == address) break;
    uintptr_t next = 0;  // read first: the next owner relinks the node
    const bool has_next = read_user(next, node_of(link));
    if (node_of(link) != node_of(head.pending) && !release_entry(fiber, head, link, false)) return;
    if (!has_next) return;
    link = next;
  }
  if (node_of(head.pending) != nullptr) release_entry(fiber, head, head.pending, true);
}

}  // namespace

void robust::show_to_kernel(Fiber& fiber) {
  if (home_has_list(fiber) || is_main(fiber)) return;
  if (bind(fiber, kernel_state::kRobustList, "shared_lock") == nullptr) return;
  register_at_home(task_of(fiber).locks.robust_list());
}

void robust::release_all(Fiber& fiber) {
  walk(fiber, head_of(fiber));
  // The home ends later, when the list's memory may be another thread's.
  if (home_has_list(fiber)) register_at_home(nullptr);
  futex::pi::release_all(fiber);
}

long shim_set_robust_list(Call& call) {
  if (call.arg<size_t>(1) != sizeof(robust_list_head)) return -EINVAL;
  Fiber& fiber = this_fiber();
  fiber.narrow_base(call.stack_pointer());  // glibc's first call comes from its outermost frame
  auto* head = call.arg<robust_list_head*>(0);
  task_of(fiber).locks.set_robust_list(head);
  if (home_has_list(fiber) || is_main(fiber)) register_at_home(head);
  return 0;
}

long shim_get_robust_list(Call& call) {
  Fiber* fiber = find_thread_or_caller(call.arg<int>(0));
  if (fiber == nullptr) return pass_quick(call.system_call());
  const bool written = write_user(call.arg<size_t*>(2), sizeof(robust_list_head)) &&
                       write_user(call.arg<long*>(1), sys::word(head_of(*fiber)));
  return written ? 0 : -EFAULT;
}

}  // namespace weft
