// The timeout of poll, select or epoll_wait, in any of its three forms.
#pragma once

#include "core/sched/switch.h"
#include "shims/io/readiness.h"
#include "shims/signal/signalfd.h"
#include "shims/task/task.h"

namespace weft {

class Timeout {
 public:
  enum class Form : uint8_t { milliseconds, timespec, timeval };

  Timeout(const Call& call, uint8_t argument, Form form)
      : value_(call.arg(argument)), argument_(argument), form_(form) {}

  // Returns 0 or minus an errno.
  long start() {
    if (form_ == Form::milliseconds) {
      if (static_cast<int>(value_) >= 0) length_ = static_cast<int>(value_) * kMillisecond;
    } else if (value_ != 0) {
      timespec time{};
      if (!read_user(time, address())) return -EFAULT;
      if (form_ == Form::timeval) {  // its microseconds may exceed a second
        constexpr long kPerSecond = kSecond / kMicrosecond;
        time = {sum(time.tv_sec, time.tv_nsec / kPerSecond),
                time.tv_nsec % kPerSecond * kMicrosecond};
      }
      if (!is_valid(time)) return -EINVAL;
      length_ = to_nanos(time);
    }
    if (length_ != kNever) deadline_ = is_zero() ? Deadline{0} : kept_deadline::or_after(length_);
    return 0;
  }

  [[nodiscard]] bool is_zero() const { return length_ == 0; }
  [[nodiscard]] Deadline deadline() const { return deadline_; }

  // Makes the call without waiting.
  [[nodiscard]] long ask(SystemCall call) const {
    timespec zero{};
    call.args[argument_] = form_ == Form::milliseconds ? 0 : sys::word(&zero);
    return files::poll_once(call);
  }

  // The same, with the signals that only weft can show to a signalfd.
  [[nodiscard]] long ask(SystemCall call, const signals::SignalfdPoll& signalfds) const {
    timespec zero{};
    call.args[argument_] = form_ == Form::milliseconds ? 0 : sys::word(&zero);
    return signalfds.ask(call);
  }

  // Lets the kernel wait, for what is left of the time.
  [[nodiscard]] long wait_in_kernel(SystemCall call, Pace pace = Pace::unknown) const {
    if (!is_resumed_) return call_blocking(call, pace);
    timespec left = time_left();
    call.args[argument_] = form_ == Form::milliseconds
                               ? (deadline_.remaining() + kMillisecond - 1) / kMillisecond
                               : sys::word(&left);
    return call_blocking(call, pace);
  }

  // For the call's result.
  [[nodiscard]] long across(long result) const {
    return is_zero() ? result : kept_deadline::across(result, deadline_);
  }

  // For poll and select.
  [[nodiscard]] bool writes_back() const { return form_ != Form::milliseconds; }

  // As in Linux, a timeout in read-only memory is no error.
  void write_back() const {
    if (!writes_back() || is_zero() || deadline_.never()) return;
    static_cast<void>(write_user(address(), time_left()));
  }

 private:
  [[nodiscard]] timespec time_left() const {
    timespec left = to_timespec(deadline_.remaining());
    if (form_ == Form::timeval) left.tv_nsec /= kMicrosecond;
    return left;
  }
  [[nodiscard]] timespec* address() const { return reinterpret_cast<timespec*>(value_); }

  long value_;
  uint8_t argument_;
  Form form_;
  bool is_resumed_ = this_task().call.has_kept_deadline();
  Nanos length_ = kNever;
  Deadline deadline_;
};

}  // namespace weft
