// What a thread does through an io_uring has the same effect on other threads as the system call.
#include <sys/signalfd.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/futex.h"
#include "tests/programs/support/other_threads.h"
#include "tests/programs/support/ring.h"
#include "tests/programs/support/signals.h"

namespace {

// From Linux 6.7 on.
enum FutexOperation : uint8_t { kFutexWait = 51, kFutexWake = 52 };

io_uring_sqe request_for(uint8_t operation, int fd, const void* address = nullptr) {
  io_uring_sqe request{};
  request.opcode = operation;
  request.fd = fd;
  request.addr = reinterpret_cast<uintptr_t>(address);
  return request;
}

io_uring_sqe futex_request(FutexOperation operation, Word& word, uint32_t value) {
  io_uring_sqe request = request_for(operation, FUTEX_32 | FUTEX_PRIVATE_FLAG, &word);
  request.addr2 = value;
  request.addr3 = FUTEX_BITSET_MATCH_ANY;
  return request;
}

int futex_result(Ring& ring) {
  const int result = ring.result();
  if (result == -EINVAL) skip("needs futexes in io_uring");
  return result;
}

}  // namespace

CASE(closed_sockets_number_is_reused_for_a_file, BOUND("io_uring_setup")) {
  use_a_thread();
  const Channel channel = make_unix_pair();
  put(channel.out);
  take(channel.in);
  join(start([&] {
    Ring ring;
    ring.submit(request_for(IORING_OP_CLOSE, channel.in));
    CHECK_EQUAL(ring.result(), 0);
  }));
  const int file = open("/tmp", O_TMPFILE | O_RDWR, 0600);
  if (file < 0) skip("needs O_TMPFILE in /tmp");
  CHECK_EQUAL(file, channel.in);
  CHECK_EQUAL(write(file, "data", 4), 4);
}

CASE(ring_waits_on_futex, BOUND("io_uring_setup")) {
  Word word{};
  std::atomic<bool> submitted{};
  const pthread_t waker = start([&] {
    WAIT_UNTIL(submitted);
    word = 1;
    wake(word, 1);
  });
  Ring ring;
  ring.submit(futex_request(kFutexWait, word, 0));
  submitted = true;
  CHECK_EQUAL(futex_result(ring), 0);
  join(waker);
}

CASE(ring_wakes_a_futex, BOUND("io_uring_setup")) {
  Word word{};
  const Sleeper waiter = start_sleeper([&] { wait_once(word); });
  Ring ring;
  ring.submit(futex_request(kFutexWake, word, 1));
  CHECK_EQUAL(futex_result(ring), 1);
  join(waiter.thread);
}

THREAD_CASE(ring_reads_what_another_thread_writes, BOUND("io_uring_setup")) {
  const Channel channel = make_unix_pair();
  Ring ring;
  char byte = 0;
  io_uring_sqe request = request_for(IORING_OP_READ, channel.in, &byte);
  request.len = 1;
  ring.submit(request);
  const pthread_t writer = put_soon(channel.out);
  CHECK(ring.result() == 1 && byte == 'x');
  join(writer);
}

THREAD_CASE(ring_polls_a_signalfd_for_sigpipe, GIVEN_BACK("io_uring"), BOUND("io_uring_setup")) {
  const sigset_t set = block({SIGPIPE});
  Ring ring;
  io_uring_sqe request = request_for(IORING_OP_POLL_ADD, signalfd(-1, &set, 0));
  request.poll_events = POLLIN;
  ring.submit(request);
  soon([] { kill(getpid(), SIGPIPE); });
  CHECK_EQUAL(ring.result(), POLLIN);
}
