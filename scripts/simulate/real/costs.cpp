// Measures what this machine takes for each of the model's costs.
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "scripts/simulate/world.h"

namespace weft::simulation::world {
namespace {

constexpr int kSamples = 301;

template <class Measure>
Nanos median_of(Measure measure) {
  std::vector<Nanos> samples(kSamples);
  std::ranges::generate(samples, measure);
  std::ranges::sort(samples);
  return samples[kSamples / 2];
}

template <class Step>
Nanos time_of(int count, Step step) {
  return median_of([&] {
    const Nanos began = now();
    for (int done = 0; done < count; ++done) step();
    return (now() - began) / count;
  });
}

// Runs the two on threads of their own, each on that one of the allowed CPUs.
template <class First, class Second>
void run_pair(First first, int second_cpu, Second second) {
  const auto pinned = [](int nth, auto body) {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &cpus) && nth-- != 0) CPU_CLR(cpu, &cpus);
    }
    sched_setaffinity(0, sizeof cpus, &cpus);
    body();
  };
  const std::jthread one([&] { pinned(0, first); });
  const std::jthread other([&] { pinned(second_cpu, second); });
}

// Of one way of a ping-pong. The first thread makes the count odd, and the second even.
template <class Await, class Tell>
Nanos time_of_handing_over(int second_cpu, Await await, Tell tell) {
  constexpr uint32_t kRounds = 20;
  std::atomic<uint32_t> count{0};
  const auto pass = [&](uint32_t from) {
    await(count, from);
    count = from + 1;
    tell(count);
  };
  Nanos round_trip = 0;
  uint32_t own = 0;
  run_pair([&] { round_trip = time_of(kRounds, [&] { pass(std::exchange(own, own + 2)); }); },
           second_cpu,
           [&] {
             for (uint32_t from = 1; from < 2 * kRounds * kSamples; from += 2) pass(from);
           });
  return round_trip / 2;
}

void spin_for(const std::atomic<uint32_t>& word, uint32_t wanted) {
  while (word != wanted) continue;
}

void sleep_for(const std::atomic<uint32_t>& word, uint32_t wanted) {
  while (word != wanted) sleep_on_word(&word, wanted - 1);
}

void wake(const std::atomic<uint32_t>& word) { wake_word_sleepers(&word, 1); }

// The sleeper's core has been idle for a few tens of microseconds, as between two phases.
void measure_wake_ups(Costs& costs) {
  std::atomic<uint32_t> count{0};
  std::atomic<Nanos> answered_at{0};
  std::vector<Nanos> delays;
  const auto wake_once = [&] {
    for (const Deadline idle = Deadline::after(50 * kMicrosecond); idle.remaining() != 0;) continue;
    answered_at = 0;
    ++count;
    const Nanos began = now();
    wake(count);
    const Nanos ended = now();
    while (answered_at == 0) continue;
    delays.push_back(std::max<Nanos>(answered_at - ended, 1));
    return ended - began;
  };
  run_pair([&] { costs.wake = median_of(wake_once); }, 1,
           [&] {
             for (uint32_t wanted = 1; wanted <= kSamples; ++wanted) {
               sleep_for(count, wanted);
               answered_at = now();
             }
           });
  costs.wake_delay = median_of([&, next = delays.begin()] mutable { return *next++; });
}

Nanos time_of_epoll_event() {
  std::array<epoll_event, 64> events{};
  const int set = epoll_create1(EPOLL_CLOEXEC);
  for (epoll_event& event : events) {
    event.events = EPOLLIN;
    epoll_ctl(set, EPOLL_CTL_ADD, eventfd(1, EFD_CLOEXEC), &event);
  }
  return time_of(4, [&] { epoll_wait(set, events.data(), events.size(), 0); }) / events.size();
}

// For one that is the core's earliest, so that the hardware must be told.
Nanos time_of_timer() {
  const int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
  const itimerspec soon{.it_interval = {}, .it_value = to_timespec(100 * kMicrosecond)};
  return time_of(4, [&] { timerfd_settime(timer, 0, &soon, nullptr); });
}

}  // namespace

Costs costs_of(const Costs&) {
  Costs costs;
  costs.line = time_of_handing_over(1, spin_for, [](const auto&) {});
  costs.call = time_of(100, getppid);
  measure_wake_ups(costs);
  costs.thread_switch =
      std::max<Nanos>(time_of_handing_over(0, sleep_for, wake) - 2 * costs.call, 1);
  costs.thread_start = median_of([] {
    const Nanos began = now();
    const std::jthread thread([] {});
    return now() - began;
  });
  costs.epoll_event = time_of_epoll_event();
  costs.timer = time_of_timer();
  costs.request = costs.timer;  // a timer stands in for the client
  return costs;
}

}  // namespace weft::simulation::world
