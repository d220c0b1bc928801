// The program's descriptors, as the rest of weft sees them. file_table.h has the inside.
#pragma once

#include <atomic>

#include "shims/call/call.h"

namespace weft::files {

// A seccomp filter on the whole process may forbid weft's calls on files, so it makes none.
inline constinit std::atomic<bool> filtered{false};

// An io_uring can close and open descriptors unseen, so a record may be stale.
inline constinit std::atomic<bool> ring_in_use{false};

// Forgets every file: at activation, and in a forked child, where locks may be held.
void reset();

// Another process is about to get the files, so none is private any more. Returns once none has a
// temporary O_NONBLOCK.
void before_fork();

// This fiber has got a copy of the descriptor table, so its calls pass the records by from now on.
void leave_table();

// Closes the duplicates that the parent's blocked calls hold. Must come before reset().
void close_hidden_in_child();

// An epoll set drops a signalfd's event when another thread looks at the set and has no such signal
// pending. So from now on the netpoller stays away from the program's sets.
void stop_watching_epolls();

// True for weft's own descriptors and for those duplicates: the program sees them as closed.
bool is_hidden(int fd);

// Sends the write family on `fd` to `shim`, until the descriptor is closed.
void set_emulated(int fd, long (*shim)(Call&, long cookie), long cookie);

}  // namespace weft::files

namespace weft {

// The shim of read, for all that the kernel can answer. The table leads to it by way of
// signal_fd.h.
long shim_read(Call& call);

}  // namespace weft
