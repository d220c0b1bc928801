#include "shims/futex/futex.h"

#include <algorithm>
#include "core/base/lines.h"
#include "core/sched/wake.h"

namespace weft::futex {
namespace {

using wait_table::kAnyBit;

// A requeue from shared memory has left a thread waiting in the kernel on private memory. So from
// now on a wake that the table cannot satisfy goes on to the kernel.
constinit std::atomic<bool> kernel_has_waiters{false};

alignas(64) constinit CancelRequests sharing_with_rings;

bool may_wait_in_kernel(Futex futex) { return futex.shared && kernel_has_waiters.load(relaxed); }

bool waits_again(const Fiber& fiber) {
  const Machine* machine = machine_running(fiber);
  return !fiber.needs(kStartAgain) &&
         (fiber.parking.is_asleep() || (machine != nullptr && machine->call.read().in_call() &&
                                        !is_running_in_kernel(machine->tid())));
}

long wake_in_kernel(Futex futex, int limit, uint32_t bitset) {
  return sys::call(SYS_futex, futex.word, FUTEX_WAKE_BITSET, limit, nullptr, nullptr, bitset);
}

long wake_in_private_memory(Futex futex, int limit, uint32_t bitset) {
  const int count = wait_table::wake(futex.key(), limit, bitset);
  if (count == limit || !may_wait_in_kernel(futex)) return count;
  return count + std::max(wake_in_kernel(futex, limit - count, bitset), 0L);
}

long requeue_in_kernel(Futex from, Futex to, const wait_table::Requeue& request) {
  return sys::call(SYS_futex, from.word,
                   request.word != nullptr ? FUTEX_CMP_REQUEUE : FUTEX_REQUEUE, request.to_wake,
                   request.to_move, to.word, request.expected);
}

// A waiter that cannot move between the table and the kernel wakes early, which a futex may.
wait_table::Requeue waking_instead(wait_table::Requeue request) {
  request.to_wake = std::min<long>(long{request.to_wake} + request.to_move, INT_MAX);
  request.to_move = 0;
  return request;
}

}  // namespace

// The word may be unmapped by now, so it is not validated.
void wake_joiner(uint32_t* tid_word) {  // NOLINT(readability-non-const-parameter): a false alarm
  const Futex futex{tid_word, true};
  if (futex.in_kernel()) {
    wake_in_kernel(futex, 1, kAnyBit);
  } else {
    wake_in_private_memory(futex, 1, kAnyBit);
  }
}

void share_with_rings() {
  if (is_shared_with_rings()) return;
  ++wait_table::kernel_takes_part;  // first, so that no waiter is in the kernel before its waker
  sharing_with_rings.add();
  // A waiter looks at its word again as it moves, so no wake is lost. It is waited for only so that
  // the ring's first wake counts it, and not for long, as it may have found the word changed.
  const Deadline patience = Deadline::after(tuning::kStuck);
  fibers.for_each([&](Fiber& fiber) {
    if (&fiber == current_fiber()) return;
    const bool waits = fiber.parking.reason() == WaitReason::futex;
    interrupt(fiber, kStartAgain);
    spin_until([&] { return !waits || waits_again(fiber) || patience.remaining() == 0; });
  });
}

bool is_shared_with_rings() { return sharing_with_rings.count() != 0; }

Cancellation until_shared_with_rings() { return Cancellation(sharing_with_rings); }

long wait(Futex futex, uint32_t expected, uint32_t bitset, Deadline deadline,
          Cancellation cancellation) {
  if (bitset == 0) return -EINVAL;
  if (const long error = futex.validate()) return error;
  wait_table::Waiter waiter(this_fiber(), futex.key(), bitset);
  if (const long error = join(waiter, futex.word, expected)) return error;
  const Wake wake = await(waiter, WaitReason::futex, futex.word, deadline, cancellation);
  if (wake == Wake::ready) return 0;
  return wake == Wake::timed_out ? -ETIMEDOUT : kRestartIfAsked;
}

long wake(Futex futex, int limit, uint32_t bitset) {
  if (futex.in_kernel()) return wake_in_kernel(futex, limit, bitset);
  if (bitset == 0) return -EINVAL;
  if (const long error = futex.validate()) return error;
  return wake_in_private_memory(futex, std::max(limit, 1), bitset);
}

long requeue(Futex from, Futex to, const wait_table::Requeue& request) {
  if (request.to_wake < 0 || request.to_move < 0) return -EINVAL;
  if (const long error = validate(from, to)) return error;
  if (from.in_kernel()) {
    if (to.in_kernel()) return requeue_in_kernel(from, to, request);
    if (!to.shared) return requeue_in_kernel(from, from, waking_instead(request));
    kernel_has_waiters.store(true);
    return requeue_in_kernel(from, to, request);
  }
  const long count =
      wait_table::requeue(from.key(), to.key(), to.in_kernel() ? waking_instead(request) : request);
  if (count < 0) return count;
  if (wait_table::kernel_takes_part.load() != 0) {
    const long rest = waking_instead(request).to_wake - count;
    return count + (rest > 0 ? wake_in_private_memory(from, static_cast<int>(rest), kAnyBit) : 0);
  }
  if (!may_wait_in_kernel(from)) return count;
  const int woken = std::min<long>(count, request.to_wake);
  const wait_table::Requeue rest{request.to_wake - woken,
                                 static_cast<int>(request.to_move - (count - woken))};
  return count + std::max(requeue_in_kernel(from, to, to.shared ? rest : waking_instead(rest)), 0L);
}

}  // namespace weft::futex
