#include "shims/withdrawal/switch_off.h"

#include "core/poll/signal_watch.h"
#include "core/sched/wake.h"
#include "shims/kernel_state/withdrawal.h"
#include "shims/task/threads.h"

namespace weft::switch_off {

constinit std::atomic<Request> request{Request::none};

namespace {

bool is_asked() { return request.load() == Request::asked; }

// Only a withdrawal finishes a transfer that it has broken off. As the kernel may yet refuse the
// threads, the leader had better be in none. One that is asleep in weft also answers at once.
enum class Fitness : uint8_t { asleep_with_no_transfer, in_program, unknown };

Fitness fitness_of(const Fiber& fiber) {
  if (fiber.in_program()) return Fitness::in_program;
  const WaitReason reason = fiber.parking.reason();
  const bool may_transfer =
      reason == WaitReason::none || reason == WaitReason::read || reason == WaitReason::write;
  return may_transfer ? Fitness::unknown : Fitness::asleep_with_no_transfer;
}

}  // namespace

bool is_doorbell(const SignalInfo& info) {
  return info.code == SI_QUEUE && info.rest[0] == reinterpret_cast<uintptr_t>(&request);
}

void remind() {
  if (is_asked()) [[unlikely]] {
    signal_watch::look_soon();
  }
}

void find_leader() {
  if (!is_asked()) return;
  for (const Fitness least :
       {Fitness::asleep_with_no_transfer, Fitness::in_program, Fitness::unknown}) {
    Fiber* fiber =
        fibers.find_if([least](Fiber& each) { return is_live(each) && fitness_of(each) <= least; });
    if (fiber != nullptr) return interrupt(*fiber, kWithdraw | kSignal);
  }
}

bool lead() {
  Request asked = Request::asked;
  if (!request.compare_exchange_strong(asked, Request::taken)) return false;
  if (withdrawal::request("weft off was run", withdrawal::Term::for_good))
    return this_fiber().take(kWithdraw);
  request.store(Request::refused);
  return false;
}

}  // namespace weft::switch_off
