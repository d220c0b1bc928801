#include "shims/futex/robust_list.h"

#include <optional>
#include "core/sched/binding.h"
#include "core/threads/homes.h"
#include "shims/call/above.h"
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
  return (kernel_state::of(fiber) &
          (kernel_state::kRobustList | kernel_state::kProgramsRobustList)) != 0;
}

void register_at_home(const robust_list_head* head) {
  const HomeVisit visit;
  sys::call(SYS_set_robust_list, head, sizeof *head);
}

struct Held {
  futex::Futex futex;
  uint32_t value;
  bool is_pi;
  bool is_pending;
};

// Empty if the word is inaccessible, which ends the walk.
[[gnu::noinline]] std::optional<Held> read_entry(const Head& head, uintptr_t link,
                                                 bool is_pending) {
  const futex::Futex futex{reinterpret_cast<uint32_t*>((link & ~1UL) + head.futex_offset), true};
  uint32_t value = 0;
  if (futex.validate() != 0 || !read_user(value, futex.word)) return std::nullopt;
  return Held{futex, value, (link & 1) != 0, is_pending};
}

// False likewise.
bool release_entry(const Fiber& fiber, const Held& entry) {
  const futex::Futex& futex = entry.futex;
  const bool is_pi = entry.is_pi;
  uint32_t value = entry.value;
  const int32_t owner = value & FUTEX_TID_MASK;
  if (owner == 0 || find_thread(owner) != &fiber) {
    // It may have been unlocked without its wake, or this fiber may have taken that wake. A new
    // owner that knows of no waiter would not make up for it.
    if (entry.is_pending && !is_pi && (owner == 0 || (value & FUTEX_WAITERS) == 0))
      futex::wake(futex, 1);
    return true;
  }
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

template <class Visit>
void walk(const robust_list_head* address, Visit visit) {
  Head head{};
  if (address == nullptr || !read_user(head, reinterpret_cast<const Head*>(address))) return;
  const auto node_of = [](uintptr_t link) { return reinterpret_cast<uintptr_t*>(link & ~1UL); };
  const auto visit_link = [&](uintptr_t to, bool is_pending) {
    const std::optional<Held> entry = read_entry(head, to, is_pending);
    return entry && visit(*entry);
  };
  uintptr_t link = head.first;
  for (int count = 0; count < ROBUST_LIST_LIMIT; ++count) {
    if (static_cast<const void*>(node_of(link)) == address) break;
    uintptr_t next = 0;  // read first: the next owner relinks the node
    const bool has_next = read_user(next, node_of(link));
    if (node_of(link) != node_of(head.pending) && !visit_link(link, false)) return;
    if (!has_next) return;
    link = next;
  }
  if (node_of(head.pending) != nullptr) visit_link(head.pending, true);
}

}  // namespace

void robust::show_to_kernel(Fiber& fiber) {
  if (home_has_list(fiber) || is_main(fiber)) return;
  if (bind(fiber, kernel_state::kRobustList, "shared_lock") == nullptr) return;
  register_at_home(task_of(fiber).locks.robust_list());
}

void robust::give_back(Fiber& fiber, void (*rename)(uint32_t* word)) {
  if (is_main(fiber)) return;
  register_at_home(head_of(fiber));
  walk(head_of(fiber), [rename](const Held& entry) {
    rename(entry.futex.word);
    return true;
  });
}

void robust::release_all(Fiber& fiber) {
  walk(head_of(fiber), [&](const Held& entry) { return release_entry(fiber, entry); });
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
  // A list of the program's own holds gettid(), which another process may be waiting behind.
  const bool is_programs =
      this_fiber().is_on_side_stack() && !above::is_glibcs_own_call(call.call_site());
  if (is_programs) homes::ensure(fiber, kernel_state::kProgramsRobustList);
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
