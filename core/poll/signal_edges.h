// A descriptor that becomes readable for sysmon whenever a signal is sent to any thread.
//
// The kernel wakes every signalfd's pollers at such a signal, but each goes back to sleep unless
// one of its own is pending. So sysmon keeps a blocked SIGURG pending, and has a signalfd for that
// in an edge-triggered epoll set, which is Own::signal_edges.
#pragma once

namespace weft::signal_edges {

// For one thread at a time. Does nothing if they are open, or if the kernel refuses.
void open();
bool are_open();

// For sysmon, before it looks: the next signal will be a new edge.
void rearm();

}  // namespace weft::signal_edges
