// The program's signalfds. The kernel answers them, from the process's queue and from what a fiber
// has moved to its home's. But the signals that weft catches can wait only in weft's own queues. So
// weft answers a read that finds one of those, and restarts a blocked read when one arrives:
//   reader:  under the signal lock, look at the queues and begin its SignalfdRead
//   sender:  under that lock, queue the signal, outdate the SignalfdRead, and interrupt
#pragma once

#include <sys/uio.h>
#include "shims/call/call.h"
#include "shims/call/signal_set.h"
#include "shims/signal/signal.h"

namespace weft::signals {

// Some signalfd reads these signals.
void note_signalfd(SignalSet set);

// False as long as the kernel can answer every read.
bool some_signalfd_reads_caught();

// A read of an anonymous inode, which may be a signalfd. `read_file` is the read of any other file.
// `buffer` is its first.
long read_possible_signalfd(Call& call, iovec buffer, long (*read_file)(Call&));

// For the scope of a call of the poll family, whose set may hold a signalfd. Like a read, it is
// restarted when one of those signals arrives.
class SignalfdPoll {
 public:
  SignalfdPoll();
  ~SignalfdPoll();
  SignalfdPoll(const SignalfdPoll&) = delete;
  SignalfdPoll& operator=(const SignalfdPoll&) = delete;

  [[nodiscard]] bool has_signals() const { return caught_ != 0; }

  // Makes a call that does not wait, while the kernel holds copies of them for this thread.
  [[nodiscard]] long ask(const SystemCall& call) const;

 private:
  SignalSet caught_ = 0;
  bool is_looking_ = false;
};

}  // namespace weft::signals
