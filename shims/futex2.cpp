// The newer futex calls: futex_waitv, futex_wait, futex_wake and futex_requeue.
#include <algorithm>
#include <memory>

#include "shims/call.h"
#include "shims/futex.h"

namespace weft {
namespace {

using futex::Futex;
using wait_table::Waiter;

constexpr uint32_t kSize32 = 2;
constexpr size_t kMostFutexes = 128;

// The kernel's struct futex_waitv.
struct Entry {
  uint64_t value;
  uint32_t* word;
  uint32_t flags;
  uint32_t reserved;

  [[nodiscard]] bool is_valid() const {
    return (flags & ~FUTEX_PRIVATE_FLAG) == kSize32 && reserved == 0 && value <= UINT32_MAX;
  }
  [[nodiscard]] Futex futex() const { return {word, (flags & FUTEX_PRIVATE_FLAG) == 0}; }
};

// A call that the kernel lacks must not work for private futexes alone. With zero for every
// argument, each of them is merely invalid.
template <long Number>
bool kernel_has() {
  static constinit std::atomic<long> answer{0};
  if (answer.load(relaxed) == 0) answer.store(sys::raw(Number), relaxed);
  return answer.load(relaxed) == -EINVAL;
}

long read_entries(std::span<Entry> entries, const Entry* source) {
  for (Entry& entry : entries) {
    if (!read_user(entry, source++)) return -EFAULT;
    if (!entry.is_valid()) return -EINVAL;
  }
  return 0;
}

long read_timeout(const timespec* timeout, clockid_t clock, Deadline& deadline) {
  if (timeout != nullptr && clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME) return -EINVAL;
  return futex::read_deadline(timeout, clock, deadline);
}

// One futex_waitv call. It lives in the fiber's scratch area.
class VectorWait {
 public:
  long read(const Entry* source, size_t count) {
    count_ = count;
    if (const long error = read_entries({entries_.data(), count}, source)) return error;
    for (size_t index = 0; index < count; ++index) {
      const Entry& entry = entries_[index];
      if (const long error = entry.futex().validate()) return error;
      if (!entry.futex().in_kernel()) continue;
      kernel_entries_[kernel_count_] = entry;
      kernel_indexes_[kernel_count_++] = index;
    }
    return 0;
  }

  [[nodiscard]] bool all_in_kernel() const { return kernel_count_ == count_; }

  long run(Deadline deadline) {
    long result = join_all();
    if (result == 0) result = kernel_count_ == 0 ? wait_in_table(deadline) : wait_in_both(deadline);
    for (size_t at = 0; at < joined_; ++at) {
      if (!withdraw(waiters()[at])) result = table_indexes_[at];
    }
    return result;
  }

 private:
  Waiter* waiters() { return reinterpret_cast<Waiter*>(waiters_.data()); }

  bool any_woken() {
    return std::any_of(waiters(), waiters() + joined_,
                       [](const Waiter& waiter) { return waiter.is_woken(); });
  }

  long join_all() {
    for (size_t index = 0; index < count_; ++index) {
      const Entry& entry = entries_[index];
      if (entry.futex().in_kernel()) continue;
      Waiter& waiter = *std::construct_at(waiters() + joined_, this_fiber(), entry.futex().key());
      if (const long error = join(waiter, entry.word, entry.value)) return error;
      table_indexes_[joined_++] = index;
    }
    return 0;
  }

  // The result stands only if no waiter turns out to be woken.
  long wait_in_table(Deadline deadline) {
    const Wake wake =
        wait_until([this] { return any_woken(); }, WaitReason::futex, entries_[0].word, deadline);
    return wake == Wake::timed_out ? -ETIMEDOUT : kRestartIfAsked;
  }

  // A wake in the table cannot end a wait in the kernel, so that wait is cut into slices.
  long wait_in_both(Deadline deadline) {
    while (!any_woken() && deadline.remaining() > 0) {
      const timespec until = to_timespec(now() + std::min(deadline.remaining(), kMillisecond));
      const long result =
          call_blocking({SYS_futex_waitv,
                         {sys::word(kernel_entries_.data()), sys::word(kernel_count_), 0,
                          sys::word(&until), CLOCK_MONOTONIC}},
                        Pace::slow);
      if (result >= 0) return kernel_indexes_[result];
      if (result != -ETIMEDOUT) return result;
    }
    return -ETIMEDOUT;
  }

  size_t count_ = 0;
  size_t kernel_count_ = 0;
  size_t joined_ = 0;
  std::array<Entry, kMostFutexes> entries_;
  std::array<Entry, kMostFutexes> kernel_entries_;
  std::array<uint8_t, kMostFutexes> kernel_indexes_;
  std::array<uint8_t, kMostFutexes> table_indexes_;
  alignas(Waiter) std::array<std::byte, kMostFutexes * sizeof(Waiter)> waiters_;
};
static_assert(sizeof(VectorWait) <= sizeof(SideArea::scratch));

}  // namespace

long shim_futex_waitv(Call& call) {
  if (!kernel_has<SYS_futex_waitv>()) return pass(call);
  const auto* entries = call.arg<const Entry*>(0);
  const auto count = call.arg<uint32_t>(1);
  if (entries == nullptr || count == 0 || count > kMostFutexes || call.arg<uint32_t>(2) != 0) {
    return -EINVAL;
  }
  Deadline deadline;
  if (const long error = read_timeout(call.arg<const timespec*>(3), call.arg<int>(4), deadline)) {
    return error;
  }
  auto& wait = *new (this_fiber().side().scratch.data()) VectorWait;
  if (const long error = wait.read(entries, count)) return error;
  return wait.all_in_kernel() ? pass(call, Pace::slow) : wait.run(deadline);
}

long shim_futex_wait(Call& call) {
  const Entry entry{call.arg<uint64_t>(1), call.arg<uint32_t*>(0), call.arg<uint32_t>(3), 0};
  if (!kernel_has<SYS_futex_wait>() || entry.futex().in_kernel()) return pass(call, Pace::slow);
  const auto bitset = call.arg<uint64_t>(2);
  if (!entry.is_valid() || bitset > UINT32_MAX) return -EINVAL;
  Deadline deadline;
  if (const long error = read_timeout(call.arg<const timespec*>(4), call.arg<int>(5), deadline)) {
    return error;
  }
  return futex::wait(entry.futex(), entry.value, bitset, deadline);
}

long shim_futex_wake(Call& call) {
  if (!kernel_has<SYS_futex_wake>()) return pass(call);
  const auto bitset = call.arg<uint64_t>(1);
  const Entry entry{bitset, call.arg<uint32_t*>(0), call.arg<uint32_t>(3), 0};
  if (!entry.is_valid() || bitset == 0) return -EINVAL;
  const int limit = call.arg<int>(2);
  return limit == 0 ? entry.futex().validate() : futex::wake(entry.futex(), limit, bitset);
}

long shim_futex_requeue(Call& call) {
  if (!kernel_has<SYS_futex_requeue>()) return pass(call);
  if (call.arg(0) == 0 || call.arg<uint32_t>(1) != 0) return -EINVAL;
  std::array<Entry, 2> entries{};
  if (const long error = read_entries(entries, call.arg<const Entry*>(0))) return error;
  const auto& [from, to] = entries;
  return futex::requeue(
      from.futex(), to.futex(),
      {call.arg<int>(2), call.arg<int>(3), from.word, static_cast<uint32_t>(from.value)});
}

}  // namespace weft
