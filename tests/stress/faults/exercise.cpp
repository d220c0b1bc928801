#include "tests/stress/faults/exercise.h"

#include <sys/file.h>

#include "tests/programs/support/locks.h"
#include "tests/programs/support/signals.h"
#include "tests/stress/support/deadline.h"
#include "tests/stress/support/stream.h"

namespace {

constexpr int kCounters = 4;
constexpr int kTurns = 20;
constexpr size_t kBytes = 1 << 20;

}  // namespace

Exercise::Exercise() {
  handle(SIGUSR1, note, SA_RESTART);
  CHECK_EQUAL(flock(lock_holder_, LOCK_EX), 0);
  add([this] { CHECK_EQUAL(take(idle_.in), 'x'); });  // the first thread gets the signal
  add([this] { CHECK_EQUAL(flock(lock_waiter_, LOCK_SH), 0); });
  add([this] {
    spinning_ = true;
    spin_until(over_);
  });
  add_stream(pipe_);
  add_stream(sockets_);
  for (int counter = 0; counter < kCounters; ++counter) {
    add([this] {
      for (int turn = 0; turn < kTurns; ++turn) {
        lock(mutex_);
        const int before = count_;
        sched_yield();
        count_ = before + 1;
        unlock(mutex_);
      }
    });
  }
  ready_.wait(crew_.threads().size());
}

Exercise::~Exercise() {
  for (const Channel& channel : {pipe_, sockets_, idle_, Channel{lock_holder_, lock_waiter_}}) {
    close_channel(channel);
  }
}

void Exercise::run() {
  go_.post(crew_.threads().size());
  WAIT_UNTIL(spinning_);
  over_ = true;
  const Deadline deadline(2000);
  pollfd nothing{idle_.in, POLLIN, 0};
  CHECK(poll(&nothing, 1, 2) == 0 && deadline.passed());
  signal_times(crew_.threads().front(), SIGUSR1, 1);
  put(idle_.out);
  CHECK_EQUAL(flock(lock_holder_, LOCK_UN), 0);
  crew_.join_all();
  CHECK_EQUAL(count_, kCounters * kTurns);
  CHECK_EQUAL(flock(lock_waiter_, LOCK_UN), 0);
}

void Exercise::add(const std::function<void()>& body) {
  crew_.add([this, body] {
    ready_.post();
    go_.wait();
    body();
  });
}

void Exercise::add_stream(const Channel& channel) {
  add([&] { write_stream(channel.out, kBytes); });
  add([&] {
    pollfd input{channel.in, POLLIN, 0};
    CHECK_EQUAL(poll(&input, 1, -1), 1);
    CHECK_EQUAL(read_stream(channel.in, kBytes), kBytes);
  });
}

// For tests that bring the fault themselves.
ROLE(exercise) {
  for (int round = 0; round < 3; ++round) Exercise().run();
  puts("ok");
}
