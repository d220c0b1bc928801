// Memory, descriptors and kernel threads stay flat over many threads and connections, and go back
// down after a burst.
//
//   COUNT=1000000 leaks/program connections
#include <sys/file.h>

#include "tests/stress/support/channels.h"
#include "tests/stress/support/deadline.h"
#include "tests/stress/support/parameter.h"
#include "tests/stress/support/threads.h"
#include "tests/stress/support/usage.h"

namespace {

constexpr int kBatch = 50;

struct Usage {
  long kib = status("VmRSS:");
  long descriptors = open_descriptors();
  long kernel_threads = ::kernel_threads();
};

// The slack is for what the Ps, and malloc's arenas, may set up only when they first need it. Each
// P may keep a worker.
const long kProcessors = std::max(parameter("WEFT_PROCS", 0), 8L);
const long kSlackKib = kProcessors * 512;
const long kSlackThreads = kProcessors + 4;
constexpr long kSlackDescriptors = 12;

// Caches take some seconds to drain; the deadline only turns a hang into a message.
void check_returns_to(const Usage& base, long slack_kib) {
  const Deadline deadline(40'000'000);
  for (;; usleep(50'000)) {
    const Usage now;
    if (now.kib <= base.kib + slack_kib &&
        now.descriptors <= base.descriptors + kSlackDescriptors &&
        now.kernel_threads <= base.kernel_threads + kSlackThreads) {
      return;
    }
    if (!deadline.passed()) continue;
    fail_at(__FILE__, __LINE__, "from %ld to %ld KiB, %ld to %ld descriptors, %ld to %ld threads",
            base.kib, now.kib, base.descriptors, now.descriptors, base.kernel_threads,
            now.kernel_threads);
  }
}

// The first tenth of the batches warms the caches up.
template <class Batch>
void check_stays_flat(const Batch& batch) {
  const long batches = parameter("COUNT", 5000) / kBatch;
  for (long index = 0; index < batches / 10; ++index) batch();
  const Usage base;
  const long peak_kib = status("VmHWM:");
  for (long index = batches / 10; index < batches; ++index) batch();
  CHECK(status("VmHWM:") <= peak_kib + 4 * kSlackKib);
  check_returns_to(base, kSlackKib);
}

}  // namespace

CASE(threads) {
  static Semaphore done;
  check_stays_flat([] {
    const Threads joined(kBatch / 2, [](int index) {
      if (index % 8 == 0) sched_yield();
    });
    for (int index = 0; index < kBatch / 2; ++index) {
      start([] {
        pthread_detach(pthread_self());
        done.post();
      });
    }
    joined.join();
    done.wait(kBatch / 2);
  });
}

// A thread for each connection, which waits in poll and then, with a timeout, in read.
CASE(connections) {
  const Endpoint listener = make_listener();
  check_stays_flat([&] {
    const Threads servers(kBatch, [&](int) {
      const int fd = accept_from(listener);
      set_timeout(fd, SO_RCVTIMEO, kForeverMs);
      pollfd input{fd, POLLIN, 0};
      CHECK_EQUAL(poll(&input, 1, kForeverMs), 1);
      put(fd, take(fd));
      char byte = 0;
      CHECK_FAILS(read(fd, &byte, 1), ECONNRESET);
      close(fd);
    });
    int clients[kBatch];
    for (int& fd : clients) fd = listener.new_client();
    for (const int fd : clients) put(fd, 'y');
    for (const int fd : clients) {
      CHECK_EQUAL(take(fd), 'y');
      close_with_reset(fd);
    }
    servers.join();
  });
}

// Every thread dirties its stack and waits on a socket of its own. Some then block in the kernel.
CASE(burst) {
  constexpr int kThreads = 400;
  constexpr int kInKernel = 60;
  constexpr long kStackKib = 256;
  join(start([] {}));
  const Usage base;
  const int holder = open(".", O_RDONLY);
  CHECK_EQUAL(flock(holder, LOCK_EX), 0);
  Channel channels[kThreads];
  for (Channel& channel : channels) channel = make_unix_pair();
  const Threads threads(kThreads, [&](int index) {
    char dirty[kStackKib << 10];
    explicit_bzero(dirty, sizeof dirty);
    put(channels[index].in);
    if (index < kInKernel) {
      const int waiter = open(".", O_RDONLY);
      CHECK(flock(waiter, LOCK_SH) == 0 && close(waiter) == 0);
    }
    take(channels[index].in);
  });
  for (const Channel& channel : channels) take(channel.out);
  WAIT_UNTIL(kernel_threads() > kInKernel);
  CHECK(Usage().kib > base.kib + kThreads * kStackKib * 9 / 10);
  close(holder);
  for (const Channel& channel : channels) put(channel.out);
  threads.join();
  for (const Channel& channel : channels) close_channel(channel);
  check_returns_to(base, kThreads * kStackKib / 8);
}
