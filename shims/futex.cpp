// futex(2).
#include "shims/futex.h"

#include <algorithm>
#include <optional>

#include "core/home.h"
#include "shims/call.h"
#include "shims/futex_pi.h"
#include "shims/robust_list.h"

namespace weft::futex {
namespace {

using wait_table::kAnyBit;

// The arguments of the call, by the names that they have for its command.
struct Request {
  const Call& call;

  [[nodiscard]] int command() const { return call.arg<int>(1) & FUTEX_CMD_MASK; }
  [[nodiscard]] bool has(int flag) const { return (call.arg<int>(1) & flag) != 0; }
  [[nodiscard]] Futex first() const { return {call.arg<uint32_t*>(0), !has(FUTEX_PRIVATE_FLAG)}; }
  [[nodiscard]] Futex second() const { return {call.arg<uint32_t*>(4), !has(FUTEX_PRIVATE_FLAG)}; }
  [[nodiscard]] uint32_t value() const { return call.arg<uint32_t>(2); }
  [[nodiscard]] int limit() const { return call.arg<int>(2); }
  [[nodiscard]] int second_limit() const { return call.arg<int>(3); }
  [[nodiscard]] uint32_t last() const { return call.arg<uint32_t>(5); }

  [[nodiscard]] long read_timeout(Deadline& deadline) const {
    const bool on_wall_clock = has(FUTEX_CLOCK_REALTIME) || command() == FUTEX_LOCK_PI;
    const long error = read_deadline(call.arg<const timespec*>(3),
                                     on_wall_clock ? CLOCK_REALTIME : CLOCK_MONOTONIC, deadline);
    if (command() == FUTEX_WAIT && !deadline.never()) deadline = Deadline::after(deadline.at);
    return error;
  }
};

long validate(Futex first, Futex second) {
  const long error = first.validate();
  return error != 0 ? error : second.validate();
}

// A stray waits in the kernel on private memory, where a requeue from shared memory has put it.
constinit std::atomic<bool> has_strays{false};

bool may_have_strays(Futex futex) { return futex.shared && has_strays.load(relaxed); }

long wake_in_kernel(Futex futex, int limit, uint32_t bitset) {
  return sys::call(SYS_futex, futex.word, FUTEX_WAKE_BITSET, limit, nullptr, nullptr, bitset);
}

long wake_in_private_memory(Futex futex, int limit, uint32_t bitset) {
  const int count = wait_table::wake(futex.key(), limit, bitset);
  if (count == limit || !may_have_strays(futex)) return count;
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

long wait_as_asked(const Request& request, uint32_t bitset) {
  if (request.first().in_kernel()) return pass(request.call, Pace::slow);
  Deadline deadline;
  if (const long error = request.read_timeout(deadline)) return error;
  const long result = wait(request.first(), request.value(), bitset, deadline);
  const bool timed = request.call.arg(3) != 0;
  return result == kRestartIfAsked && timed ? kRestartIfNoHandler : result;
}

// The last argument of FUTEX_WAKE_OP.
class Operation {
 public:
  explicit Operation(uint32_t code) : code_(code) {}

  [[nodiscard]] std::optional<uint32_t> apply(uint32_t old) const {
    uint32_t operand = twelve_bits_at(12);
    if ((code_ >> 28 & FUTEX_OP_OPARG_SHIFT) != 0) operand = 1U << (operand & 31);
    switch (code_ >> 28 & 7) {
      case FUTEX_OP_SET: return operand;
      case FUTEX_OP_ADD: return old + operand;
      case FUTEX_OP_OR: return old | operand;
      case FUTEX_OP_ANDN: return old & ~operand;
      case FUTEX_OP_XOR: return old ^ operand;
      default: return std::nullopt;
    }
  }

  [[nodiscard]] std::optional<bool> test(int32_t old) const {
    const int32_t operand = twelve_bits_at(0);
    switch (code_ >> 24 & 15) {
      case FUTEX_OP_CMP_EQ: return old == operand;
      case FUTEX_OP_CMP_NE: return old != operand;
      case FUTEX_OP_CMP_LT: return old < operand;
      case FUTEX_OP_CMP_LE: return old <= operand;
      case FUTEX_OP_CMP_GT: return old > operand;
      case FUTEX_OP_CMP_GE: return old >= operand;
      default: return std::nullopt;
    }
  }

 private:
  [[nodiscard]] int32_t twelve_bits_at(int shift) const {
    return static_cast<int32_t>(code_ << (20 - shift)) >> 20;
  }

  uint32_t code_;
};

long change_and_wake(const Request& request) {
  if (const long error = validate(request.first(), request.second())) return error;
  const Operation operation(request.last());
  uint32_t old = 0;
  for (;;) {
    const uint32_t guess = old;
    const std::optional<uint32_t> changed = operation.apply(guess);
    if (!changed) return -ENOSYS;
    if (!compare_exchange_user(request.second().word, old, *changed)) return -EFAULT;
    if (old == guess) break;
  }
  const std::optional<bool> holds = operation.test(old);
  if (!holds) return -ENOSYS;
  // Whoever wakes may unmap either word, so a failure from here on only means "no waiters".
  const long count = std::max(wake(request.first(), request.limit()), 0L);
  return count + (*holds ? std::max(wake(request.second(), request.second_limit()), 0L) : 0);
}

// The kernel takes the calling kernel thread for the owner.
long pass_from_home(const Call& call) {
  return bind(this_fiber(), "shared_lock", Heredity::own) == nullptr ? -ENOMEM : pass(call);
}

long requeue_pi(const Request& request) {
  const Futex from = request.first();
  const Futex to = request.second();
  const bool waits = request.command() == FUTEX_WAIT_REQUEUE_PI;
  if (from.in_kernel() && to.in_kernel()) {
    return waits ? pass_from_home(request.call) : pass(request.call);
  }
  // No waiter can move between the kernel and weft.
  if (from.in_kernel() || to.in_kernel()) return -ENOSYS;
  Deadline deadline;
  if (const long error = waits ? request.read_timeout(deadline) : 0) return error;
  if (from.word == to.word) return -EINVAL;
  if (const long error = validate(from, to)) return error;
  if (waits) return pi::wait_for_requeue(from.word, request.value(), to.word, deadline);
  if (request.limit() != 1 || request.second_limit() < 0) return -EINVAL;
  return pi::requeue(from.word, request.last(), to.word, request.second_limit());
}

long lock_or_unlock_pi(const Request& request) {
  const Futex futex = request.first();
  if (futex.in_kernel()) return pass_from_home(request.call);
  const int command = request.command();
  Deadline deadline;
  if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2) {
    if (const long error = request.read_timeout(deadline)) return error;
  }
  if (const long error = futex.validate()) return error;
  if (command == FUTEX_UNLOCK_PI) return pi::unlock(futex.word);
  return command == FUTEX_TRYLOCK_PI ? pi::try_lock(futex.word) : pi::lock(futex.word, deadline);
}

long perform(const Request& request) {
  const int command = request.command();
  if (request.has(FUTEX_CLOCK_REALTIME) && command != FUTEX_WAIT_BITSET &&
      command != FUTEX_WAIT_REQUEUE_PI && command != FUTEX_LOCK_PI2) {
    return -ENOSYS;
  }
  switch (command) {
    case FUTEX_WAIT: return wait_as_asked(request, kAnyBit);
    case FUTEX_WAIT_BITSET: return wait_as_asked(request, request.last());
    case FUTEX_WAKE: return wake(request.first(), request.limit());
    case FUTEX_WAKE_BITSET: return wake(request.first(), request.limit(), request.last());
    case FUTEX_WAKE_OP: return change_and_wake(request);
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
      return requeue(
          request.first(), request.second(),
          {request.limit(), request.second_limit(),
           command == FUTEX_CMP_REQUEUE ? request.first().word : nullptr, request.last()});
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI2:
    case FUTEX_TRYLOCK_PI:
    case FUTEX_UNLOCK_PI: return lock_or_unlock_pi(request);
    case FUTEX_WAIT_REQUEUE_PI:
    case FUTEX_CMP_REQUEUE_PI: return requeue_pi(request);
    default: return -ENOSYS;
  }
}

}  // namespace

bool reset() {
  pi::reset();
  return wait_table::reset();
}

void release_owned(Fiber& fiber) {
  robust::release_all(fiber);
  pi::release_all(fiber);
}

// The word may be unmapped by now, so it is not validated.
void wake_joiner(uint32_t* tid_word) {  // NOLINT(readability-non-const-parameter): a false alarm
  const Futex futex{tid_word, true};
  if (futex.in_kernel()) {
    wake_in_kernel(futex, 1, kAnyBit);
  } else {
    wake_in_private_memory(futex, 1, kAnyBit);
  }
}

long wait(Futex futex, uint32_t expected, uint32_t bitset, Deadline deadline) {
  if (bitset == 0) return -EINVAL;
  if (const long error = futex.validate()) return error;
  wait_table::Waiter waiter(this_fiber(), futex.key(), bitset);
  if (const long error = join(waiter, futex.word, expected)) return error;
  const auto never = [] { return false; };
  const Wake wake = await(waiter, never, WaitReason::futex, futex.word, deadline);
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
    has_strays.store(true);
    return requeue_in_kernel(from, to, request);
  }
  const long count =
      wait_table::requeue(from.key(), to.key(), to.in_kernel() ? waking_instead(request) : request);
  if (count < 0 || !may_have_strays(from)) return count;
  const int woken = std::min<long>(count, request.to_wake);
  const wait_table::Requeue rest{request.to_wake - woken,
                                 static_cast<int>(request.to_move - (count - woken))};
  return count + std::max(requeue_in_kernel(from, to, to.shared ? rest : waking_instead(rest)), 0L);
}

long read_deadline(const timespec* timeout, clockid_t clock, Deadline& deadline) {
  if (timeout == nullptr) return 0;
  timespec time{};
  if (!read_user(time, timeout)) return -EFAULT;
  if (!is_valid(time)) return -EINVAL;
  deadline = {to_nanos(time), clock};
  return 0;
}

}  // namespace weft::futex

long weft::shim_futex(Call& call) { return futex::perform({call}); }
