#include "shims/kernel_state/real_tids.h"

#include <algorithm>

#include "core/poll/signal_edges.h"
#include "core/threads/homes.h"
#include "core/threads/machines.h"
#include "shims/kernel_state/kinds.h"
#include "shims/task/task.h"

namespace weft::real_tids {
namespace {

constexpr Nanos kInterval = kSecond / kPerSecond;

constinit SpinLock<Rank::real_tids> lock;
constinit Nanos paid_until = 0;  // each new home moves it on by kInterval

bool may_start_home() {
  lock.assert_held();
  const Nanos time = now();
  if (paid_until >= time + kMostAtOnce * kInterval) return false;
  paid_until = std::max(paid_until, time) + kInterval;
  uint32_t count = 0;
  for (const Machine& machine : machines) {
    const bool has_told_tid = (machine.thread.kernel_state() & kernel_state::kRealTid) != 0;
    count += has_told_tid && machine.mailbox.owner() != nullptr ? 1 : 0;
  }
  return count < kMostAtOnce;
}

[[gnu::noinline]] void choose(Fiber& fiber, int32_t id) {
  const Locked locked(lock);
  KnownTid& known = task_of(fiber).known_tid;
  if (known.is_chosen(id)) return;
  const bool is_real = (fiber.home() != nullptr || may_start_home()) &&
                       homes::ensure(fiber, kernel_state::kRealTid) != nullptr;
  if (fiber.id() == id) known.choose(id, is_real);
  if (is_real) signal_edges::open();
}

}  // namespace

int32_t real_tid(Fiber& fiber) {
  const Locked locked(lock);
  const Machine* home = homes::ensure(fiber, kernel_state::kRealTid);
  if (home != nullptr) signal_edges::open();
  return home != nullptr ? home->tid() : 0;
}

int32_t known_tid(Fiber& fiber) {
  const int32_t id = fiber.id();
  if (id < kFirstFiberId) return id;
  const KnownTid& known = task_of(fiber).known_tid;
  if (!known.is_chosen(id)) choose(fiber, id);
  if (!known.is_real(id)) return id;
  const Machine* home = fiber.home();
  return home != nullptr ? home->tid() : 0;
}

bool has_made_up_tid(Fiber& fiber) {
  const KnownTid& known = task_of(fiber).known_tid;
  return known.is_chosen(fiber.id()) && !known.is_real(fiber.id());
}

}  // namespace weft::real_tids
