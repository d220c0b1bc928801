// Blocking reads and writes on pipes, stream sockets, terminals and files.
#include <pty.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/processes.h"

namespace {

template <class Body>
void for_every_stream(const Body& body) {
  for (const auto make : {make_pipe, +[] { return make_unix_pair(); }, make_tcp_pair}) body(make());
}

int make_file(long size) {
  const int fd = open(".", O_TMPFILE | O_RDWR, 0600);
  CHECK_EQUAL(pwrite(fd, plenty, size, 0), size);
  return fd;
}

}  // namespace

CASE(many_readers_each_get_a_byte) {
  for_every_stream([](Channel channel) {
    std::atomic<int> sum{};
    const Threads readers(40, [&](int) { sum += take(channel.in); });
    settle();
    char ones[40];
    memset(ones, 1, sizeof ones);
    CHECK_EQUAL(write(channel.out, ones, sizeof ones), 40);  // one event for all of them
    readers.join();
    CHECK_EQUAL(sum, 40);
  });
}

CASE(many_writers_lose_nothing) {
  for_every_stream([](Channel channel) {
    const pthread_t reader = soon([&] { CHECK_EQUAL(drain(channel.in), 8 << 20); });
    Threads(8, [&](int) { CHECK_EQUAL(write(channel.out, plenty, 1 << 20), 1 << 20); }).join();
    close(channel.out);
    join(reader);
  });
}

CASE(small_pipe_writes_are_atomic) {
  const Channel channel = make_pipe();
  const Threads writers(6, [&](int index) {
    char record[3000];
    memset(record, index, sizeof record);
    for (int i = 0; i < 50; ++i) CHECK_EQUAL(write(channel.out, record, sizeof record), 3000);
  });
  for (int i = 0; i < 300; ++i) {
    CHECK_EQUAL(read(channel.in, plenty, 3000), 3000);
    CHECK(memcmp(plenty, plenty + 1, 2999) == 0);
  }
  writers.join();
}

CASE(last_bytes_and_the_end_arrive_together) {
  for_every_stream([](Channel channel) {
    const Threads readers(4, [&](int) { drain(channel.in); });
    settle();
    put(channel.out);
    close(channel.out);
    readers.join();
    CHECK_EQUAL(read(channel.in, plenty, 1), 0);
  });
}

CASE(blocked_writer_learns_that_the_reader_left) {
  signal(SIGPIPE, SIG_IGN);
  for_every_stream([](Channel channel) {
    const pthread_t writer = start([&] {
      const long written = write(channel.out, plenty, sizeof plenty);
      CHECK(written > 0 && written < static_cast<long>(sizeof plenty));
      CHECK(write(channel.out, "x", 1) == -1 && (errno == EPIPE || errno == ECONNRESET));
    });
    take(channel.in);
    settle();
    close(channel.in);
    join(writer);
  });
}

THREAD_CASE(nonblocking_flag_is_followed_however_it_is_set) {
  for_every_stream([](Channel channel) {
    const auto check_blocks = [&](bool blocks) {
      if (blocks) put_soon(channel.out);
      CHECK_EQUAL(read(channel.in, plenty, 1), blocks ? 1 : -1);
      CHECK(blocks || errno == EAGAIN);
    };
    check_blocks(true);
    fcntl(dup(channel.in), F_SETFL, O_NONBLOCK);
    check_blocks(false);
    int off = 0;
    ioctl(channel.in, FIONBIO, &off);
    check_blocks(true);
    CHECK_EQUAL(status_of(in_child([&] { fcntl(channel.in, F_SETFL, O_NONBLOCK); })), 0);
    check_blocks(false);
  });
}

THREAD_CASE(empty_and_misdirected_transfers_do_not_wait) {
  for_every_stream([](Channel channel) {
    CHECK_EQUAL(read(channel.in, plenty, 0), 0);
    CHECK_EQUAL(readv(channel.in, nullptr, 0), 0);
    CHECK_EQUAL(write(channel.out, plenty, 0), 0);
    CHECK_FAILS(pread(channel.in, plenty, 1, 0), ESPIPE);
  });
  const Channel channel = make_pipe();
  CHECK_FAILS(read(channel.out, plenty, 1), EBADF);
  CHECK_FAILS(write(channel.in, plenty, 1), EBADF);
  CHECK_FAILS(recv(channel.in, plenty, 1, 0), ENOTSOCK);
  CHECK_FAILS(read(INT32_MAX, plenty, 1), EBADF);
}

THREAD_CASE(number_is_reused_for_other_kinds_of_file) {
  const int number = dup(0);
  for (int round = 0; round < 2; ++round) {
    for_every_stream([&](Channel channel) {
      dup2(channel.in, number);  // the earlier file lives on through its first number
      put_soon(channel.out);
      CHECK_EQUAL(take(number), 'x');
      if (round == 1) close(number);
      dup2(make_file(10), number);
      CHECK_EQUAL(drain(number), 10);
    });
  }
}

THREAD_CASE(waiting_leaves_no_copy_of_the_file_open) {
  for_every_stream([](Channel channel) {
    const long held = fill(channel.out);
    const pthread_t reader = soon([&] { CHECK_EQUAL(drain(channel.in), held + (1 << 20)); });
    CHECK_EQUAL(write(channel.out, plenty, 1 << 20), 1 << 20);
    close(channel.out);
    join(reader);
  });
}

THREAD_CASE(sendfile_and_splice_wait) {
  const Channel sockets = make_unix_pair();
  const Channel pipes = make_pipe();
  const pthread_t reader = soon([&] { CHECK_EQUAL(drain(sockets.in), (2 << 20) + 1); });
  CHECK_EQUAL(sendfile(sockets.out, make_file(2 << 20), nullptr, 2 << 20), 2 << 20);
  put_soon(pipes.out);
  CHECK_EQUAL(splice(pipes.in, nullptr, sockets.out, nullptr, 9, 0), 1);
  close(sockets.out);
  join(reader);
}

THREAD_CASE(fifo_ends_wait_for_each_other) {
  CHECK_EQUAL(mkfifo("fifo", 0600), 0);
  soon([] {
    const int out = open("fifo", O_WRONLY);
    CHECK_EQUAL(write(out, plenty, 1 << 20), 1 << 20);
    close(out);
  });
  CHECK_EQUAL(drain(open("fifo", O_RDONLY)), 1 << 20);
  unlink("fifo");
}

THREAD_CASE(terminal_read_waits_for_a_line) {
  Channel terminal{};
  if (openpty(&terminal.out, &terminal.in, nullptr, nullptr, nullptr) != 0)
    skip("needs a terminal");
  put(terminal.out);
  soon([&] { put(terminal.out, '\n'); });
  CHECK_EQUAL(read(terminal.in, plenty, 9), 2);
}

THREAD_CASE(partly_cached_file_is_read_whole) {
  const int fd = make_file(1 << 20);
  fdatasync(fd);
  posix_fadvise(fd, 1 << 19, 0, POSIX_FADV_DONTNEED);
  CHECK_EQUAL(read(fd, plenty, sizeof plenty), 1 << 20);
}

THREAD_CASE(record_locks_survive_reading_and_polling) {
  const int fd = make_file(10);
  CHECK_EQUAL(lockf(fd, F_LOCK, 0), 0);
  pollfd never{fd, POLLPRI, 0};
  CHECK_EQUAL(poll(&never, 1, 1), 0);
  CHECK_EQUAL(drain(fd), 10);
  lseek(fd, 0, SEEK_SET);
  CHECK_EQUAL(status_of(in_child([&] { CHECK_FAILS(lockf(fd, F_TLOCK, 0), EAGAIN); })), 0);
}
