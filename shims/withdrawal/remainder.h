// What is left of a call that weft's withdrawal has cut short. Natively nothing has interrupted it,
// so starting it again will not do: its timeout must run on, and a transfer must end with its whole
// count. The thread makes the rest as a call of its own, and then goes on as if from the first.
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include <array>

#include "shims/call/call.h"

namespace weft::withdrawal {

// The kernel reads it after weft has gone, so it must stay where it is.
class Remainder {
 public:
  // `result` is the shim's.
  void plan(const SystemCall& call, long result);

  // If there is a remainder, makes `frame` go to it. The call's restart code has been settled.
  void begin(Frame& frame);

 private:
  [[nodiscard]] bool is_stream() const;
  bool skip_in_buffer();
  bool skip_in_vector(const iovec* vector, size_t count);
  bool plan_transfer();
  bool shorten_timeout();

  bool exists_;
  SystemCall call_;
  long done_;
  Deadline deadline_;
  timespec timeout_;
  msghdr message_;
  std::array<iovec, 1000> vector_;
};

}  // namespace weft::withdrawal
