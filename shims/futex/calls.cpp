// The arguments of futex(2), and of the newer calls that each do one of its jobs.
#include <algorithm>
#include <optional>

#include "core/sched/binding.h"
#include "shims/call/above.h"
#include "shims/futex/priority_inheritance.h"
#include "shims/futex/vector_wait.h"
#include "shims/kernel_state/kinds.h"
#include "shims/kernel_state/real_tids.h"
#include "shims/seccomp/filters.h"

namespace weft::futex {
namespace {

using wait_table::kAnyBit;

// In the newest kernels, these make an unlock release the word and the list's pending entry
// together.
constexpr int kRobustUnlock = 0x200;
constexpr int kRobustList32 = 0x400;

// Reads an absolute timeout, which may be null. Returns 0 or minus an errno.
long read_deadline(const timespec* timeout, clockid_t clock, Deadline& deadline) {
  if (timeout == nullptr) return 0;
  if (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME) return -EINVAL;
  deadline.clock = clock;
  return read_time(deadline.at, timeout);
}

// The arguments of the call, by the names that they have for its command.
struct Request {
  const Call& call;

  [[nodiscard]] int command() const { return command_of(call.arg<int>(1)); }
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
    if (command() == FUTEX_WAIT && !deadline.never())
      deadline = kept_deadline::or_after(deadline.at);
    return error;
  }
};

bool may_be_woken_by_ring(const Call& call) {
  return is_shared_with_rings() && call.arg(5) != kOnBehalfOfGlibc &&
         !above::is_glibcs_own_call(call.call_site());
}

long wait_as_asked(const Request& request, uint32_t bitset) {
  const Cancellation must_move = until_shared_with_rings();
  if (request.first().in_kernel() || may_be_woken_by_ring(request.call)) {
    return request.command() == FUTEX_WAIT
               ? pass_with_timeout(request.call.system_call(), 3, Pace::slow)
               : pass(request.call, Pace::slow);
  }
  Deadline deadline;
  if (const long error = request.read_timeout(deadline)) return error;
  const long result = wait(request.first(), request.value(), bitset, deadline, must_move);
  const bool timed = request.call.arg(3) != 0;
  if (result != kRestartIfAsked || !timed) return result;
  return kept_deadline::across(kRestartIfNoHandler,
                               request.command() == FUTEX_WAIT ? deadline : Deadline{});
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
  const bool is_bound = bind(this_fiber(), kernel_state::kInheritingLock, "shared_lock") != nullptr;
  return is_bound ? pass(call) : -ENOMEM;
}

// The tid that a priority-inheriting futex holds for the caller. glibc uses the one in its block.
uint32_t own_tid_in(const Request& request) {
  Fiber& fiber = this_fiber();
  return above::is_glibcs_own_call(request.call.call_site()) ? fiber.id()
                                                             : real_tids::known_tid(fiber);
}

long requeue_pi(const Request& request) {
  const Futex from = request.first();
  const Futex to = request.second();
  const bool waits = request.command() == FUTEX_WAIT_REQUEUE_PI;
  // No waiter can move between the kernel and weft, so both futexes are the kernel's if either is.
  if (from.in_kernel() || to.in_kernel()) {
    if (!to.in_kernel()) shared_memory::add_word(to.word);
    return waits ? pass_from_home(request.call) : pass(request.call);
  }
  Deadline deadline;
  if (const long error = waits ? request.read_timeout(deadline) : 0) return error;
  if (from.word == to.word) return -EINVAL;
  if (const long error = validate(from, to)) return error;
  if (waits)
    return pi::wait_for_requeue(from.word, request.value(), to.word, own_tid_in(request), deadline);
  if (request.limit() != 1 || request.second_limit() < 0) return -EINVAL;
  if (wait_table::LockedBucket(bucket_of(from.key()))->has_waiter(from.key())) return -EINVAL;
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
  return command == FUTEX_TRYLOCK_PI ? pi::try_lock(futex.word, own_tid_in(request))
                                     : pi::lock(futex.word, own_tid_in(request), deadline);
}

// The kernel makes the stores for a plain futex, and tells whether it knows the flags at all.
long unlock_robustly(const Request& request) {
  const int command = request.command() & ~(kRobustUnlock | kRobustList32);
  if (command == FUTEX_UNLOCK_PI && request.first().in_kernel())
    return pass_from_home(request.call);
  SystemCall call = request.call.system_call();
  if (command != FUTEX_UNLOCK_PI) {
    const long woken = pass_quick(call);
    if (woken < 0 || request.first().in_kernel()) return woken;
    return woken + std::max(wake(request.first(), request.limit(),
                                 command == FUTEX_WAKE ? kAnyBit : request.last()),
                            0L);
  }
  uint32_t spare_word = 0;
  uint64_t spare_entry = 0;
  call.args = {sys::word(&spare_word),
               call.args[1] ^ FUTEX_UNLOCK_PI ^ FUTEX_WAKE,
               1,
               0,
               sys::word(&spare_entry),
               0};
  if (const long error = pass_quick(call)) return error;
  if (const long error = request.first().validate()) return error;
  if (const long error = pi::unlock(request.first().word)) return error;
  constexpr uint64_t kNone = 0;
  return copy_user(request.second().word, &kNone, request.has(kRobustList32) ? 4 : 8) ? 0 : -EFAULT;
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
    default: return request.has(kRobustUnlock) ? unlock_robustly(request) : -ENOSYS;
  }
}

// A call that the kernel lacks must not work for private futexes alone. With zero for every
// argument, each of them is merely invalid.
template <long Number>
bool kernel_has() {
  static constinit std::atomic<long> answer{0};
  if (answer.load(relaxed) == 0 && !filters::refuses(Number))
    answer.store(sys::raw(Number), relaxed);
  return answer.load(relaxed) == -EINVAL && !filters::refuses(Number);
}

}  // namespace
}  // namespace weft::futex

namespace weft {

using futex::kernel_has;
using futex::kMostFutexes;
using futex::read_deadline;
using futex::VectorEntry;

long shim_futex(Call& call) { return futex::perform({call}); }

long shim_futex_waitv(Call& call) {
  if (!kernel_has<SYS_futex_waitv>() || futex::is_shared_with_rings()) return pass(call);
  const auto* entries = call.arg<const VectorEntry*>(0);
  const auto count = call.arg<uint32_t>(1);
  if (entries == nullptr || count == 0 || count > kMostFutexes || call.arg<uint32_t>(2) != 0) {
    return -EINVAL;
  }
  Deadline deadline;
  if (const long error = read_deadline(call.arg<const timespec*>(3), call.arg<int>(4), deadline)) {
    return error;
  }
  return futex::wait_for_any(call, {entries, count}, deadline);
}

long shim_futex_wait(Call& call) {
  const VectorEntry entry{call.arg<uint64_t>(1), call.arg<uint32_t*>(0), call.arg<uint32_t>(3), 0};
  if (!kernel_has<SYS_futex_wait>() || entry.futex().in_kernel() || futex::is_shared_with_rings())
    return pass(call, Pace::slow);
  const auto bitset = call.arg<uint64_t>(2);
  if (!entry.is_valid() || bitset > UINT32_MAX) return -EINVAL;
  Deadline deadline;
  if (const long error = read_deadline(call.arg<const timespec*>(4), call.arg<int>(5), deadline)) {
    return error;
  }
  return futex::wait(entry.futex(), entry.value, bitset, deadline);
}

long shim_futex_wake(Call& call) {
  if (!kernel_has<SYS_futex_wake>()) return pass(call);
  const auto bitset = call.arg<uint64_t>(1);
  const VectorEntry entry{bitset, call.arg<uint32_t*>(0), call.arg<uint32_t>(3), 0};
  if (!entry.is_valid() || bitset == 0) return -EINVAL;
  const int limit = call.arg<int>(2);
  return limit == 0 ? entry.futex().validate() : futex::wake(entry.futex(), limit, bitset);
}

long shim_futex_requeue(Call& call) {
  if (!kernel_has<SYS_futex_requeue>()) return pass(call);
  if (call.arg(0) == 0 || call.arg<uint32_t>(1) != 0) return -EINVAL;
  std::array<VectorEntry, 2> entries{};
  if (const long error = read_entries(entries, call.arg<const VectorEntry*>(0))) return error;
  const auto& [from, to] = entries;
  return futex::requeue(
      from.futex(), to.futex(),
      {call.arg<int>(2), call.arg<int>(3), from.word, static_cast<uint32_t>(from.value)});
}

}  // namespace weft
