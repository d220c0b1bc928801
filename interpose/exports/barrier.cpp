// Private barriers, on glibc's layout and counters, so that its init and destroy still apply.
#include <climits>

#include "interpose/exports/word.h"
#include "interpose/libc/libc.h"

namespace weft {
namespace {

// glibc starts the counters again before they pass this.
constexpr uint32_t kRestartNear = UINT_MAX / 2;

struct Barrier {
  solo::Atomic<uint32_t> arrivals;
  solo::Atomic<uint32_t> released;  // arrivals up to this one may leave; a futex
  uint32_t size;
  int shared;
  solo::Atomic<uint32_t> departures;  // destroy raises it, so that the last to leave restarts
};

uint32_t* futex_of(solo::Atomic<uint32_t>& word) { return reinterpret_cast<uint32_t*>(&word); }

void await_release(Barrier& barrier, uint32_t arrival) {
  for (uint32_t released = 0; (released = barrier.released.load(acquire)) < arrival;) {
    wait_on_word(futex_of(barrier.released), released);
  }
}

}  // namespace

WEFT_EXPORT(int, pthread_barrier_wait, (pthread_barrier_t * address)) {
  auto& barrier = *reinterpret_cast<Barrier*>(address);
  if (fiber_to_serve() == nullptr || barrier.shared != 0) return libc.pthread_barrier_wait(address);
  const uint32_t size = barrier.size;
  const uint32_t last = kRestartNear - kRestartNear % size;
  uint32_t arrival = 0;
  while ((arrival = barrier.arrivals.fetch_add(1) + 1) > last) {
    for (; arrival > last; arrival = barrier.arrivals.load(acquire)) {
      wait_on_word(futex_of(barrier.arrivals), arrival);
    }
  }

  const bool completes_round = arrival % size == 0;
  if (completes_round) {
    uint32_t released = barrier.released.load(relaxed);
    while (released < arrival && !barrier.released.compare_exchange_strong(released, arrival)) {
    }
    wake_word(futex_of(barrier.released), wait_table::kEveryone);
  }
  await_release(barrier, arrival);

  if (barrier.departures.fetch_add(1) + 1 == last) {
    barrier.released.store(0, relaxed);
    barrier.departures.store(0, relaxed);
    barrier.arrivals.store(0, release);
    wake_word(futex_of(barrier.arrivals), wait_table::kEveryone);
  }
  return completes_round ? PTHREAD_BARRIER_SERIAL_THREAD : 0;
}

}  // namespace weft
