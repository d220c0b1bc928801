// Pending signals: who gets which, and how a fiber takes its own.
#pragma once

#include "shims/signal/signal.h"

namespace weft::signals {

// For a fiber that find_thread(tid) has given. Returns 0 or minus an errno.
long send(Fiber& target, int32_t tid, const SignalInfo& info);

void send_to_process(const SignalInfo& info);

// Changes this fiber's mask.
void set_mask(Fiber& fiber, SignalSet mask);

// All that is pending for the fiber, blocked or not.
SignalSet pending_for(Fiber& fiber);

// These two need the lock.
void discard_pending(int signal);
void update_watch();

}  // namespace weft::signals
