// A call blocks in one thread until another acts. Each scene ends the same whether the act comes
// before the call, on its way in, or after it has gone to sleep, and the seed varies which.
#include <sys/eventfd.h>

#include <utility>

#include "tests/programs/support/signals.h"
#include "tests/stress/properties/transcript.h"
#include "tests/stress/support/calls.h"
#include "tests/stress/support/channels.h"
#include "tests/stress/support/stream.h"

namespace {

constexpr int kScenes = 120;
constexpr int kInterrupting = SIGUSR1;
constexpr int kRestarting = SIGUSR2;
constexpr int kIgnored = SIGHUP;
constexpr int kBlocked = SIGTERM;

// A thread in one call.
class Sleeper {
 public:
  Sleeper(const std::function<long()>& call, Random& random)
      // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the thread frees its body
      : thread_(spawn([this, call] {
          result_ = told(call());
          done_ = true;
        })) {
    random.dawdle(1000);
  }

  void signal(int number) const { CHECK_EQUAL(pthread_kill(thread_, number), 0); }
  // A signal that comes before the call interrupts nothing.
  void signal_until_done(int number) const {
    for (; !done_; usleep(200)) signal(number);
  }
  const std::string& result() {
    join(thread_);
    return result_;
  }

 private:
  std::string result_;
  std::atomic<bool> done_ = false;
  pthread_t thread_;
};

struct Stage {
  Random& random;
  Kind kind;
  Channel channel = open_channel(kind);

  [[nodiscard]] bool on_socket() const { return kind != Kind::pipe; }
  [[nodiscard]] bool is_stream() const { return kind <= Kind::tcp; }
};

char buffer[kLargestPiece];

// A read or a wait for input.
struct Input {
  explicit Input(Stage& stage) : waits(stage.random.one_in(2)) {
    const Wait& wait = pick_wait(stage.random);
    const Transfer& read = pick_read(stage.random, stage.on_socket());
    name = waits ? wait.name : read.name;
    call = [&wait, &read, waits = waits, fd = stage.channel.in]() -> long {
      return waits ? wait.call(fd, POLLIN, -1) : read.call(fd, buffer, 100, 0);
    };
  }
  bool waits;
  const char* name;
  std::function<long()> call;
};

void data_arrives(Stage& stage) {
  const Input input(stage);
  Sleeper sleeper(input.call, stage.random);
  const int harmless = stage.random.one_of({0, kIgnored, kBlocked, input.waits ? 0 : kRestarting});
  sleeper.signal(harmless);
  stage.random.dawdle();
  write_stream(stage.channel.out, stage.random.size(200));
  record("data", input.name, harmless, sleeper.result());
}

void input_ends(Stage& stage) {
  const Input input(stage);
  Sleeper sleeper(input.call, stage.random);
  // The end of a datagram socket's peer wakes nobody.
  const int way = stage.kind == Kind::unix_datagram ? 0
                  : stage.on_socket()               ? stage.random.below(4)
                                                    : 2;
  if (way == 0) CHECK_EQUAL(shutdown(stage.channel.in, SHUT_RD), 0);
  if (way == 1) CHECK_EQUAL(shutdown(stage.channel.out, SHUT_WR), 0);
  if (way == 2) CHECK_EQUAL(close(std::exchange(stage.channel.out, -1)), 0);
  if (way == 3) close_with_reset(std::exchange(stage.channel.out, -1));
  std::string result = sleeper.result();
  // A reset sets its three events one after another, and a wait may look in between.
  if (input.waits && way == 3 && atoi(result.c_str()) > 0) result = "ready";
  record("end", input.name, way, result);
}

// Waits are never restarted, and neither is a read with a timeout.
void signal_interrupts(Stage& stage) {
  const Input input(stage);
  const bool timed = stage.on_socket() && stage.random.one_in(2);
  if (timed) set_timeout(stage.channel.in, SO_RCVTIMEO, kForeverMs);
  const int number = input.waits || timed ? kRestarting : kInterrupting;
  Sleeper sleeper(input.call, stage.random);
  sleeper.signal_until_done(number);
  record("signal", input.name, timed, sleeper.result());
}

void pieces_add_up(Stage& stage) {
  if (!stage.on_socket()) return;
  const int pieces = stage.random.between(1, 5);
  const int wanted = stage.random.between(1, 600);
  Sleeper sleeper([&] { return recv(stage.channel.in, buffer, wanted, MSG_WAITALL); },
                  stage.random);
  for (int piece = 0; piece < pieces; ++piece) {
    write_stream(stage.channel.out, 100);
    stage.random.dawdle();
  }
  CHECK_EQUAL(shutdown(stage.channel.out, SHUT_WR), 0);
  record("MSG_WAITALL", pieces, wanted, sleeper.result());
}

// The write is far larger than the channel, and has begun once a byte has come out.
void long_write(Stage& stage) {
  if (!stage.is_stream()) return;
  const auto [in, out] = stage.channel;
  if (stage.on_socket()) {
    set_option(out, SOL_SOCKET, SO_SNDBUF, 32768);
    set_option(in, SOL_SOCKET, SO_RCVBUF, 65536);
  }
  const Transfer& write = pick_write(stage.random, stage.on_socket());
  Sleeper sleeper([&, fd = out] { return write.call(fd, stream_at(0), kLargestPiece, 0); },
                  stage.random);
  CHECK_EQUAL(read_stream(in, 1), 1);
  const int way = stage.random.below(5);
  if (way == 0) close_with_reset(std::exchange(stage.channel.in, -1));
  if (way == 1) sleeper.signal_until_done(kRestarting);
  if (way == 2) CHECK_EQUAL(close(std::exchange(stage.channel.out, -1)), 0);
  if (way == 3) CHECK_EQUAL(dup2(STDIN_FILENO, out), out);
  for (ssize_t done = 1, count = 0; way >= 2 && done < kLargestPiece; done += count) {
    count = read(in, buffer, sizeof buffer);
    CHECK(count > 0 && matches_stream(done, buffer, count));
  }
  const std::string result = sleeper.result();
  const int count = atoi(result.c_str());
  record("long", write.name, way, count > 0 && count < kLargestPiece ? "partial" : result);
}

// Each unit that is written wakes exactly one of the readers of one descriptor.
void readers_share(Stage& stage) {
  const bool counts = stage.random.one_in(3);
  const int counter = eventfd(0, EFD_SEMAPHORE);
  const int readers = stage.random.between(2, 6);
  std::atomic<uint64_t> sum = 0;
  Crew crew;
  crew.add(readers, stage.random, [&](int, Random& own) {
    uint64_t unit = 0;
    const Transfer& read = pick_read(own, !counts && stage.on_socket());
    const int fd = counts ? counter : stage.channel.in;
    CHECK_EQUAL(read.call(fd, reinterpret_cast<char*>(&unit), sizeof unit, 0), sizeof unit);
    sum += unit;
  });
  for (uint64_t unit = 1; unit <= static_cast<uint64_t>(readers); ++unit) {
    stage.random.dawdle();
    CHECK_EQUAL(write(counts ? counter : stage.channel.out, &unit, sizeof unit), sizeof unit);
  }
  crew.join_all();
  record("readers", counts, readers, sum.load());
  close(counter);
}

}  // namespace

CASE(blocking) {
  Random random = begin_transcript();
  handle(kInterrupting, note);
  handle(kRestarting, note, SA_RESTART);
  signal(kIgnored, SIG_IGN);
  block({kBlocked});
  for (int scene = 0; scene < kScenes; ++scene) {
    Stage stage{random, random.one_of({Kind::pipe, Kind::unix_stream, Kind::tcp, Kind::tcp,
                                       Kind::unix_datagram, Kind::unix_packet})};
    record("channel", static_cast<int>(stage.kind), stage.channel.in, stage.channel.out);
    random.one_of({data_arrives, input_ends, signal_interrupts, pieces_add_up, long_write,
                   readers_share})(stage);
    close(stage.channel.out);
    close(stage.channel.in);
  }
}
