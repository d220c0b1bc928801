// Signals and cancellation rain on threads that stream bytes through blocking descriptors. Every
// byte arrives once and in order, every queued signal is handled once on the thread it was sent to,
// every cancelled thread unwinds, and only a handler explains EINTR or a short write.
#include <poll.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "tests/programs/support/signals.h"
#include "tests/stress/storms/storm.h"
#include "tests/stress/support/calls.h"
#include "tests/stress/support/channels.h"
#include "tests/stress/support/stream.h"

namespace {

constexpr int kRestarting = SIGUSR1;
constexpr int kInterrupting = SIGUSR2;

thread_local std::atomic<int> handlers_run;
thread_local std::atomic<int> interrupting_handlers_run;
thread_local std::atomic<long>* signals_owed;  // writers only

void on_signal(int number, siginfo_t* info, void*) {
  ++handlers_run;
  if (number == kInterrupting) ++interrupting_handlers_run;
  if (number == SIGRTMIN) *signals_owed -= info->si_int;
}

// A piece of the stream. The count is 0 at the end of the stream, and -1 if interrupted.
ssize_t transfer(const Transfer& transfer, int fd, char* data, size_t size, int flags) {
  const int before = interrupting_handlers_run;
  const ssize_t count = transfer.call(fd, data, size, flags);
  CHECK(count >= 0 || (errno == EINTR && interrupting_handlers_run != before));
  return count;
}

// One writer, and a succession of readers that each go on where the last was cancelled.
class Line {
 public:
  void start(Random& random) {
    const Kind kind = random.pick(kStreamKinds);
    on_socket_ = kind != Kind::pipe;
    channel_ = open_channel(kind);
    if (on_socket_) set_option(channel_.out, SOL_SOCKET, SO_SNDBUF, 65536);
    writer_ = spawn([this, own = Random(random.next())]() mutable { write_all(own); });
    start_reader(random);
  }

  [[nodiscard]] bool is_busy() const { return !all_written_; }

  void strike(Random& random) {
    const int choice = random.below(8);
    if (choice == 0) {
      CHECK(pthread_cancel(reader_) == 0);
      join_reader();
      start_reader(random);
    } else if (choice == 1) {
      const sigval value{.sival_int = random.between(1, 1000)};
      owed_ += value.sival_int;
      CHECK(pthread_sigqueue(writer_, SIGRTMIN, value) == 0);
    } else {
      const pthread_t target = random.one_of({reader_, writer_});
      CHECK(pthread_kill(target, random.one_of({kRestarting, kInterrupting})) == 0);
    }
  }

  void finish() {
    WAIT_UNTIL(owed_ <= 0);
    may_exit_.post();
    join(writer_);
    CHECK(!join_reader());
    CHECK(read_ == written_ && owed_ == 0);
    CHECK(close(channel_.in) == 0);
  }

 private:
  void write_all(Random& random) {
    signals_owed = &owed_;
    unblock({SIGRTMIN});
    for (int piece = 0; piece < 40; ++piece) {
      const int size = random.size(kLargestPiece);
      const int before = handlers_run;
      const ssize_t count =
          transfer(pick_write(random, on_socket_), channel_.out, stream_at(written_), size, 0);
      CHECK(count == size || handlers_run != before);
      if (count > 0) written_ += count;
      random.dawdle(1000);
    }
    CHECK(close(channel_.out) == 0);
    all_written_ = true;
    may_exit_.wait();
  }

  // Before 2.41, glibc can cancel a read that has already taken data. So a reader may be cancelled
  // only in calls that take none.
  void read_all(Random& random) {
    std::vector<char> piece(65536);
    for (ssize_t count = -1; count != 0;) {
      pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, nullptr);
      const int choice = random.below(4);
      if (choice == 0) CHECK(pick_wait(random).call(channel_.in, POLLIN, -1) > 0 || errno == EINTR);
      if (choice == 1 && on_socket_) recv(channel_.in, piece.data(), 1, MSG_PEEK);
      random.dawdle(50);
      pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
      const int flags = random.one_of<int>({0, MSG_WAITALL});
      count = transfer(pick_read(random, on_socket_), channel_.in, piece.data(),
                       random.between(1, piece.size()), flags);
      if (count <= 0) continue;
      CHECK(matches_stream(read_, piece.data(), count));
      read_ += count;
    }
  }

  void start_reader(Random& random) {
    reader_ = spawn([this, own = Random(random.next())]() mutable {
      pthread_cleanup_push([](void* flag) { *static_cast<bool*>(flag) = true; }, &unwound_);
      read_all(own);
      pthread_cleanup_pop(0);
    });
  }

  // Says whether it was cancelled.
  bool join_reader() {
    const bool cancelled = join(reader_) == PTHREAD_CANCELED;
    CHECK(std::exchange(unwound_, false) == cancelled);
    return cancelled;
  }

  Channel channel_{};
  bool on_socket_ = false;
  pthread_t writer_{};
  pthread_t reader_{};
  size_t written_ = 0;    // the writer's
  size_t read_ = 0;       // the current reader's
  bool unwound_ = false;  // the current reader's
  std::atomic<bool> all_written_ = false;
  std::atomic<long> owed_ = 0;  // the values of queued signals, less those handled
  Semaphore may_exit_;          // a thread's pending signals end with it
};

// A thread that waits for what never comes is cancelled before, on its way into, or in the call.
void cancel_idle_reader(Random& random) {
  const Kind kind = random.pick(kStreamKinds);
  const Channel idle = open_channel(kind);
  const Transfer* call = nullptr;
  do call = &pick_read(random, kind != Kind::pipe);
  while (call->name == std::string_view("syscall"));  // no cancellation point
  const pthread_t thread = spawn([&] {
    char byte = 0;
    call->call(idle.in, &byte, 1, 0);
  });
  random.dawdle();
  CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED);
  write_stream(idle.out, 1);
  CHECK(read_stream(idle.in, 1) == 1);
  close_channel(idle);
}

void stream_under_fire(Random& random) {
  handle(kRestarting, on_signal, SA_RESTART);
  handle(kInterrupting, on_signal);
  handle(SIGRTMIN, on_signal, SA_RESTART);
  block({SIGRTMIN});

  std::array<Line, 6> lines;
  for (Line& line : lines) line.start(random);
  // A bound on strikes, as calls that are always interrupted get nowhere.
  for (int strikes = 0; strikes < 2000 && std::ranges::any_of(lines, &Line::is_busy); ++strikes) {
    random.pick(lines).strike(random);
    random.dawdle();
    if (random.one_in(32)) cancel_idle_reader(random);
  }
  for (Line& line : lines) line.finish();
}

}  // namespace

CASE(interruptions) { run_storm(stream_under_fire); }
