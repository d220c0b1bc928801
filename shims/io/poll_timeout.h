// The timeout of poll, select or epoll_wait, in any of its three forms.
#pragma once

#include "core/sched/switch.h"
#include "shims/io/readiness.h"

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
    if (length_ != kNever) deadline_ = is_zero() ? Deadline{0} : Deadline::after(length_);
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

  // Lets the kernel wait. A restart would begin milliseconds anew, so a call that weft has broken
  // off for a reason of its own goes on from here.
  [[nodiscard]] long wait_in_kernel(SystemCall call, Pace pace = Pace::unknown) const {
    for (;;) {
      const long result = call_blocking(call, pace);
      if (!is_restart(result) || form_ != Form::milliseconds || deadline_.never() ||
          this_fiber().needs(~(kPreempt | kReconsider))) {
        return result;
      }
      if (this_fiber().take(kPreempt)) preempt();
      call.args[argument_] = (deadline_.remaining() + kMillisecond - 1) / kMillisecond;
    }
  }

  // As in Linux, a timeout in read-only memory is no error.
  void write_back() const {
    if (form_ == Form::milliseconds || is_zero() || deadline_.never()) return;
    timespec left = to_timespec(deadline_.remaining());
    if (form_ == Form::timeval) left.tv_nsec /= kMicrosecond;
    static_cast<void>(write_user(address(), left));
  }

 private:
  [[nodiscard]] timespec* address() const { return reinterpret_cast<timespec*>(value_); }

  long value_;
  uint8_t argument_;
  Form form_;
  Nanos length_ = kNever;
  Deadline deadline_;
};

}  // namespace weft
