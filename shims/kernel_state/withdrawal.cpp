#include "shims/kernel_state/withdrawal.h"

#include "core/threads/fence.h"
#include "core/threads/homes.h"
#include "shims/task/threads.h"

namespace weft::withdrawal {
namespace {

// About what the kernel's usual limits on pids and mappings allow a process natively.
constexpr uint32_t kMostThreads = 32768;

bool set_threads_aside() {
  if (live_threads.count() > kMostThreads) return false;
  fence_all_threads();
  uint32_t homeless = 0;
  fibers.for_each([&](const Fiber& fiber) { homeless += fiber.home() == nullptr ? 1 : 0; });
  return homes::reserve(homeless);
}

}  // namespace

// A signal handler may ask in the middle of pthread_create.
bool main_is_alone() {
  return this_fiber().id() == fibers.pid() && live_threads.count() == 1 &&
         !this_task().stacks.is_creating();
}

bool request(const char* why, Term term) {
  Fiber& fiber = this_fiber();
  spin_until([&] {
    Fiber* nobody = nullptr;
    return pending.is_granted.load() || pending.leader.compare_exchange_strong(nobody, &fiber);
  });
  if (!pending.is_granted.load()) {
    if (!set_threads_aside()) {
      pending.leader.store(nullptr);
      return false;
    }
    pending.why = why;
    pending.term = term;
    pending.is_granted.store(true);
  }
  fiber.attend_to(kWithdraw);
  return true;
}

}  // namespace weft::withdrawal
