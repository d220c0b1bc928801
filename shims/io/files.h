// The program's descriptors, as the other shims see them.
//
//   transfer          read, write, receive and send     open_file    the record of one file
//   poll              poll, select and epoll            file_table   from a number to its record
//   socket            accept, connect and creation      route        how a call on it waits
//   descriptor_calls  close, dup and fcntl              readiness    the wait itself
#pragma once

#include <sys/uio.h>
#include "shims/call/call.h"

namespace weft::files {

// An io_uring can close and open descriptors unseen, so from now on a record may be stale.
void note_io_uring();

// Another process is to share the table of descriptors. No record can be trusted from now on.
void note_shared_table();

// An epoll set drops a signalfd's event when another thread looks at the set and has no such signal
// pending. And a set in the netpoller's counts against the kernel's limits on nesting. So the
// netpoller stays away from the program's sets, until each such call has been undone by the second.
void stop_watching_epolls();
void watch_epolls_again();

// Another process is about to get the files, so none is private any more. Returns once none has a
// temporary O_NONBLOCK.
void before_fork();

// This fiber has got a copy of the descriptor table, so its calls pass the records by from now on.
void leave_table();

// In a forked child: closes the duplicates that the parent's blocked calls hold.
void close_hidden_in_child();

// True for weft's own descriptors and for those duplicates: the program sees them as closed.
bool is_hidden(int fd);

// For a call that has failed with EMFILE: frees the numbers that weft holds below the limit.
enum class Shortage : uint8_t { stands, may_be_over, ends_with_withdrawal };
Shortage relieve_shortage(const Call& call);

// One buffer of a read or a write.
struct Piece {
  int fd;
  bool is_write;
  iovec buffer;
  long offset;  // negative for the file's position

  [[nodiscard]] SystemCall as_call() const {
    const long number =
        offset < 0 ? (is_write ? SYS_write : SYS_read) : (is_write ? SYS_pwrite64 : SYS_pread64);
    return {number, {fd, sys::word(buffer.iov_base), sys::word(buffer.iov_len), offset}};
  }
};

// Sends the read and write families on `fd` to `serve`, until the descriptor is closed.
void set_emulated(int fd, long (*serve)(const Piece&, long cookie), long cookie);

// The number has been closed, or is about to be, by a way that passes the shims by.
void forget(int fd);

}  // namespace weft::files
