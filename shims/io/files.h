// The program's descriptors, as the other shims see them.
//
//   transfer          read, write, receive and send     open_file    the record of one file
//   poll              poll, select and epoll            file_table   from a number to its record
//   socket            accept, connect and creation      route        how a call on it waits
//   descriptor_calls  close, dup and fcntl              readiness    the wait itself
#pragma once

#include "shims/call/call.h"

namespace weft::files {

// An io_uring can close and open descriptors unseen, so from now on a record may be stale.
void note_io_uring();

// An epoll set drops a signalfd's event when another thread looks at the set and has no such signal
// pending. So from now on the netpoller stays away from the program's sets.
void stop_watching_epolls();

// Another process is about to get the files, so none is private any more. Returns once none has a
// temporary O_NONBLOCK.
void before_fork();

// This fiber has got a copy of the descriptor table, so its calls pass the records by from now on.
void leave_table();

// In a forked child: closes the duplicates that the parent's blocked calls hold.
void close_hidden_in_child();

// True for weft's own descriptors and for those duplicates: the program sees them as closed.
bool is_hidden(int fd);

// Sends the write family on `fd` to `shim`, until the descriptor is closed.
void set_emulated(int fd, long (*shim)(Call&, long cookie), long cookie);

}  // namespace weft::files
