#include "shims/futex/vector_wait.h"

#include <algorithm>
#include <memory>

namespace weft::futex {
namespace {

using wait_table::Waiter;

// One futex_waitv call. It lives in the fiber's scratch area.
class VectorWait {
 public:
  long read(const VectorEntry* source, size_t count) {
    count_ = count;
    if (const long error = read_entries({entries_.data(), count}, source)) return error;
    for (size_t index = 0; index < count; ++index) {
      const VectorEntry& entry = entries_[index];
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
      if (!leave(waiters()[at])) result = table_indexes_[at];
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
      const VectorEntry& entry = entries_[index];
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

  // The fiber sleeps on its park state too, as it does at home, so that a notify ends the wait.
  // There is room for that entry, since one of the program's is in the table.
  long wait_in_both(Deadline deadline) {
    Parking& parking = this_fiber().parking;
    // It comes first, as the kernel reports only the last entry that was woken.
    kernel_entries_[kernel_count_] = kernel_entries_[0];
    kernel_indexes_[kernel_count_] = kernel_indexes_[0];
    kernel_entries_[0] = {static_cast<uint32_t>(ParkState::asleep_in_kernel), parking.word(),
                          VectorEntry::kSize32 | FUTEX_PRIVATE_FLAG, 0};
    const timespec until = to_timespec(deadline.at);
    const SystemCall call{SYS_futex_waitv,
                          {sys::word(kernel_entries_.data()), sys::word(kernel_count_ + 1), 0,
                           deadline.never() ? 0 : sys::word(&until), deadline.clock}};
    std::optional<long> result;
    const auto sleep = [&](Fiber&) {
      if (!parking.begin_kernel_sleep()) return;
      const long answer = call_blocking(call, Pace::slow);
      const bool notified = !parking.end_kernel_sleep();
      if (answer > 0) {
        result = kernel_indexes_[answer];
      } else if (answer < 0 && (answer != -EAGAIN || !notified)) {
        result =
            answer == kRestartAlways ? kRestartIfAsked : answer;  // the program's wait had begun
      }
    };
    // The kernel keeps the deadline, as it must compare its futexes even if that has passed.
    sleep_until([&] { return result || any_woken(); }, sleep, {});
    return result.value_or(kRestartIfAsked);
  }

  size_t count_ = 0;
  size_t kernel_count_ = 0;
  size_t joined_ = 0;
  std::array<VectorEntry, kMostFutexes> entries_;
  std::array<VectorEntry, kMostFutexes> kernel_entries_;
  std::array<uint8_t, kMostFutexes> kernel_indexes_;
  std::array<uint8_t, kMostFutexes> table_indexes_;
  alignas(Waiter) std::array<std::byte, kMostFutexes * sizeof(Waiter)> waiters_;
};

}  // namespace

long read_entries(std::span<VectorEntry> entries, const VectorEntry* source) {
  for (VectorEntry& entry : entries) {
    if (!read_user(entry, source++)) return -EFAULT;
    if (!entry.is_valid()) return -EINVAL;
  }
  return 0;
}

long wait_for_any(const Call& call, std::span<const VectorEntry> entries, Deadline deadline) {
  auto& wait = *new (&this_fiber().side().scratch.as<VectorWait>()) VectorWait;
  if (const long error = wait.read(entries.data(), entries.size())) return error;
  return wait.all_in_kernel() ? pass(call, Pace::slow) : wait.run(deadline);
}

}  // namespace weft::futex
