#include "shims/withdrawal/former.h"

#include <linux/futex.h>

#include <algorithm>
#include <tuple>

#include "core/observe/cpu_time.h"
#include "shims/call/above.h"
#include "shims/call/user_memory.h"
#include "shims/futex/futex.h"
#include "shims/task/task.h"
#include "shims/task/threads.h"

namespace weft::former {

void take_real_tid(Fiber& fiber) {
  const auto replace_id = [&](auto* word) {
    uint32_t id = fiber.id();
    std::ignore = compare_exchange_user(reinterpret_cast<uint32_t*>(word), id, fiber.home()->tid());
  };
  if (!fiber.has_foreign_block()) replace_id(above::tid_in_block(thread_pointer()));
  replace_id(task_of(fiber).identity.exit_word());
}

void rename_owner_awaited_by(const SystemCall& call) {
  const int command = futex::command_of(static_cast<int>(call.args[1]));
  const bool locks = command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
  if (call.number != SYS_futex || !(locks || command == FUTEX_WAIT_REQUEUE_PI)) return;
  auto* word = reinterpret_cast<uint32_t*>(call.args[locks ? 0 : 4]);
  if (uint32_t value = 0; read_user(value, word)) rename_owner(word);
}

// The word of the thread block is the home's from here on, by which find() knows the caller.
Nanos begin(Fiber& fiber) {
  Machine& home = *fiber.home();
  const Nanos total = cpu_time_of(fiber);
  const Nanos at_home = cpu_time_of(home);
  fiber.cpu_time.store(std::max<Nanos>(total - at_home, 0));
  *anchor_word_in(thread_pointer()) = &home.anchor;
  return at_home;
}

Fiber* find(int32_t tid) {
  if (tid != 0) return find_thread(tid);
  const Anchor* own = read_anchor_word();
  return own == &no_fiber_anchor ? nullptr : machine_of(*own)->mailbox.owner();
}

int32_t tid_for(int32_t id) {
  const Fiber* thread = id >= kFirstFiberId ? fibers.find(id) : nullptr;
  return thread != nullptr ? thread->home()->tid() : id;
}

void rename_owner(uint32_t* word) {  // NOLINT(readability-non-const-parameter): a false alarm
  const std::atomic_ref owner(*word);
  for (uint32_t seen = owner.load(relaxed);;) {
    const uint32_t renamed =
        (seen & ~FUTEX_TID_MASK) | tid_for(static_cast<int32_t>(seen & FUTEX_TID_MASK));
    if (renamed == seen || owner.compare_exchange_weak(seen, renamed)) return;
  }
}

}  // namespace weft::former
