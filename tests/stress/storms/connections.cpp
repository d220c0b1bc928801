// Connections come and go, a thread to each end, and finish by half-close or by a reset from either
// side. Each is accepted once. One that is not reset echoes every byte; one that is reset delivers
// nothing wrong and leaves no thread waiting. Descriptor numbers are reused all the while.
//
// The accepting end speaks and the connecting end echoes, so that TIME_WAIT takes up one port.
#include <netinet/tcp.h>
#include <poll.h>

#include "tests/stress/storms/storm.h"
#include "tests/stress/support/calls.h"
#include "tests/stress/support/channels.h"
#include "tests/stress/support/stream.h"

namespace {

constexpr int kClients = 16;
constexpr int kConnectionsEach = 8;
constexpr int kAcceptors = 4;
static_assert(kClients * kConnectionsEach % kAcceptors == 0);

enum class Ending { half_close, client_resets, server_resets };

// The server's first words.
struct Plan {
  Ending ending;
  int size;
};

struct Totals {
  std::atomic<long> planned = 0;  // bytes, on connections that end by half-close
  std::atomic<long> echoed = 0;
  Semaphore served;
};

bool peer_has_gone() { return errno == EPIPE || errno == ECONNRESET; }

void speak(int fd, const Plan& plan, Random& random) {
  for (int sent = 0; sent < plan.size;) {
    const int size = std::min(random.size(kLargestPiece), plan.size - sent);
    const ssize_t count = pick_write(random, true).call(fd, stream_at(sent), size, 0);
    if (count < 0) {
      CHECK(plan.ending != Ending::half_close && peer_has_gone());
      return;
    }
    sent += count;
  }
  if (plan.ending == Ending::half_close) CHECK(shutdown(fd, SHUT_WR) == 0);
}

void serve(int fd, Totals& totals, Random& random) {
  const Plan plan{random.one_of({Ending::half_close, Ending::half_close, Ending::client_resets,
                                 Ending::server_resets}),
                  random.size(300'000)};
  CHECK(write(fd, &plan, sizeof plan) == sizeof plan);
  // One thread writes while another reads the same descriptor.
  const pthread_t speaker = spawn([&] { speak(fd, plan, random); });
  const bool resets = plan.ending == Ending::server_resets;
  const size_t echoed = read_stream(fd, resets ? (plan.size + 1) / 2 : SIZE_MAX);
  if (resets) shutdown(fd, SHUT_RDWR);  // frees the speaker, whose echo nobody reads now
  join(speaker);
  if (plan.ending == Ending::half_close) {
    totals.planned += plan.size;
    totals.echoed += echoed;
  }
  CHECK(echoed <= static_cast<size_t>(plan.size));
  close_with_reset(fd);
  totals.served.post();
}

void echo(int fd, Random& random) {
  Plan plan{};
  CHECK(recv(fd, &plan, sizeof plan, MSG_WAITALL) == sizeof plan);
  const int last = plan.ending == Ending::client_resets ? random.below(plan.size) : INT32_MAX;
  char piece[32768];
  int position = 0;
  while (position < last) {
    if (random.one_in(4)) CHECK(TEMP_FAILURE_RETRY(pick_wait(random).call(fd, POLLIN, -1)) > 0);
    ssize_t count = pick_read(random, true).call(fd, piece, random.between(1, sizeof piece), 0);
    if (count == 0) break;
    if (count > 0) CHECK(matches_stream(position, piece, count));
    for (ssize_t left = count; left > 0; left -= count, position += count) {
      count = write(fd, stream_at(position), left);
      if (count < 0) break;
    }
    if (count < 0) {
      CHECK(plan.ending == Ending::server_resets && peer_has_gone());
      break;
    }
  }
  if (plan.ending == Ending::half_close) {
    CHECK(position == plan.size && close(fd) == 0);
  } else {
    close_with_reset(fd);
  }
}

void churn(Random& random) {
  static const Endpoint listeners[] = {make_listener(AF_INET), make_listener(AF_UNIX)};
  static Totals totals;  // a detached thread may still be inside its last sem_post
  const bool over_tcp = !random.one_in(3);
  const Endpoint& listener = listeners[over_tcp ? 0 : 1];
  const auto without_delay = [&](int fd) {
    if (over_tcp) set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    return fd;
  };
  Crew crew;
  crew.add(kAcceptors, random, [&](int, Random& own) {
    for (int count = 0; count < kClients * kConnectionsEach / kAcceptors; ++count) {
      spawn([fd = without_delay(accept_from(listener)), session = Random(own.next())]() mutable {
        pthread_detach(pthread_self());
        serve(fd, totals, session);
      });
    }
  });
  crew.add(kClients, random, [&](int, Random& own) {
    for (int count = 0; count < kConnectionsEach; ++count) {
      echo(without_delay(listener.new_client()), own);
    }
  });
  crew.join_all();
  totals.served.wait(kClients * kConnectionsEach);
  CHECK(totals.planned > 0 && totals.echoed == totals.planned);
  CHECK(pick_wait(random).call(listener.fd, POLLIN, 0) == 0);
}

}  // namespace

CASE(connections) { run_storm(churn); }
