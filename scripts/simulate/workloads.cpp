#include "scripts/simulate/workloads.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "scripts/simulate/fibers.h"

// What is only the workload's bookkeeping costs no simulated time.
#define FREE_OF_CHARGE [[gnu::no_sanitize("thread"), gnu::noinline]]

namespace weft::simulation {
namespace {

constexpr Nanos kWindow = 5 * kMillisecond;

struct alignas(64) Seat {
  std::atomic<uint32_t> word{0};
  uint64_t operations = 0;
  Random random;
};

uint32_t cores = 0;
std::span<Seat> seats;  // one for each fiber
const Workload* measured = nullptr;
Findings* results = nullptr;

// By lengths that are equally likely, from half of the mean to one and a half.
Nanos around(Nanos mean, Seat& seat) { return mean / 2 + seat.random.below(mean); }

FREE_OF_CHARGE void count_operation(Seat& seat) { ++seat.operations; }

FREE_OF_CHARGE uint64_t count_operations() {
  uint64_t sum = 0;
  for (const Seat& seat : seats) sum += seat.operations;
  return sum;
}

void spawn_many(uint32_t count, void (*body)(uint32_t)) {
  seats = {static_cast<Seat*>(sys::map(count * sizeof(Seat))), count};
  for (uint32_t index = 0; index < count; ++index) {
    seats[index].random.seed(index * 0x9e37'79b9'7f4a'7c15);
    spawn(body, index);
  }
}

constexpr double per_second(double count, Nanos length) { return count * kSecond / length; }

// For fibers that alternate between working and waiting, with so many for each core.
constexpr double ideal_for(uint32_t all_cores, uint32_t fibers, Nanos work, Nanos wait) {
  return all_cores * std::min(per_second(1, work), per_second(fibers, work + wait));
}

namespace barrier {

constexpr Nanos kPhase = 75 * kMicrosecond;
constexpr Nanos kLongPhase = 200 * kMicrosecond;  // in which idle Ms fall asleep
alignas(64) std::atomic<uint32_t> arrived{0};
std::atomic<uint32_t> round{0};

// The last to come works on alone for that long.
void meet(uint32_t own_round, Nanos alone) {
  if (++arrived == seats.size()) {
    work(alone);
    arrived = 0;
    ++round;
    return futex_wake(round, INT_MAX);
  }
  while (round == own_round) futex_wait(round, own_round);
}

template <Nanos kTogether, Nanos kAlone>
void take_part(uint32_t index) {
  for (uint32_t own_round = 0;; ++own_round) {
    work(kTogether);
    count_operation(seats[index]);
    meet(own_round, kAlone);
  }
}

}  // namespace barrier

namespace reads {

constexpr uint32_t kFibers = 4;
constexpr Nanos kWork = 50 * kMicrosecond;
constexpr Nanos kWait = 100 * kMicrosecond;

void read_and_work(uint32_t index) {
  for (Seat& seat = seats[index];; count_operation(seat)) {
    block_for(around(kWait, seat));
    work(kWork);
  }
}

}  // namespace reads

// The producer offers jobs at a steady rate, each to the next worker that has none.
namespace pool {

constexpr Nanos kJob = 50 * kMicrosecond;

constexpr Nanos interval(uint32_t all_cores) { return kJob * 10 / 7 / (all_cores - 1); }

FREE_OF_CHARGE uint32_t replace(std::atomic<uint32_t>& word, uint32_t value) {
  return __atomic_exchange_n(reinterpret_cast<uint32_t*>(&word), value, __ATOMIC_SEQ_CST);
}
FREE_OF_CHARGE bool has_job(const Seat& seat) {
  return __atomic_load_n(reinterpret_cast<const uint32_t*>(&seat.word), __ATOMIC_SEQ_CST) != 0;
}

void produce() {
  size_t next = 0;
  for (Nanos due = now();; due += interval(cores)) {
    const Nanos time = now();
    due = std::max(due, time - kJob);  // jobs that it is too late for are lost
    work(std::max<Nanos>(due - time, 1));
    for (size_t tried = 1; tried < seats.size(); ++tried) {
      Seat& worker = seats[1 + next++ % (seats.size() - 1)];
      if (has_job(worker)) continue;
      replace(worker.word, 1);
      futex_wake(worker.word, 1);
      break;
    }
  }
}

void take_part(uint32_t index) {
  if (index == 0) produce();
  for (Seat& seat = seats[index];; count_operation(seat)) {
    while (!has_job(seat)) futex_wait(seat.word, 0);
    work(kJob);
    replace(seat.word, 0);
  }
}

}  // namespace pool

namespace server {

constexpr uint32_t kConnections = 16;
constexpr Nanos kRequest = 10 * kMicrosecond;
constexpr Nanos kEagerClient = 50 * kMicrosecond;
constexpr Nanos kCalmClient = 310 * kMicrosecond;

template <Nanos kPause>
void serve(uint32_t index) {
  const int connection = open_connection();
  for (Seat& seat = seats[index];; count_operation(seat)) {
    const Nanos done = world::answer_client(connection, around(kPause, seat));
    await_request(connection);
    work(kRequest - done);
  }
}

}  // namespace server

namespace sleepers {

constexpr uint32_t kFibers = 200;
constexpr Nanos kWork = 2 * kMicrosecond;

void sleep_and_work(uint32_t index) {
  for (Seat& seat = seats[index];; count_operation(seat)) {
    sleep_for(around(kMillisecond, seat));
    work(kWork);
  }
}

}  // namespace sleepers

namespace lock {

constexpr uint32_t kFibers = 4;
constexpr Nanos kInside = kMicrosecond;
constexpr Nanos kOutside = 20 * kMicrosecond;
constexpr uint32_t kFree = 0, kTaken = 1, kAwaited = 2;
alignas(64) std::atomic<uint32_t> mutex{kFree};

template <Nanos kHeld, Nanos kBetween>
void contend(uint32_t index) {
  for (Seat& seat = seats[index];; count_operation(seat)) {
    work(around(kBetween, seat));
    if (uint32_t expected = kFree; !mutex.compare_exchange_strong(expected, kTaken)) {
      note_contention();
      while (mutex.exchange(kAwaited) != kFree) futex_wait(mutex, kAwaited);
    }
    work(kHeld);
    if (mutex.exchange(kFree) == kAwaited) futex_wake(mutex, 1);
  }
}

}  // namespace lock

// Each parent starts a batch, and waits for it.
namespace spawning {

constexpr uint32_t kBatch = 16;
constexpr Nanos kLife = 10 * kMicrosecond;

void live(uint32_t parent) {
  work(kLife);
  if (--seats[parent].word == 0) futex_wake(seats[parent].word, 1);
}

void start_batches(uint32_t index) {
  for (Seat& seat = seats[index];; seat.operations += kBatch) {
    seat.word = kBatch;
    for (uint32_t count = 0; count < kBatch; ++count) spawn(live, index);
    while (const uint32_t left = seat.word) futex_wait(seat.word, left);
  }
}

}  // namespace spawning

constexpr std::array<Target, 2> kUsualTargets{{{64, 0.85}, {192, 0.70}}};

constexpr std::array<Workload, 11> kWorkloads{{
    {"barrier",
     "a fiber for each core, and 75 us phases",
     [] { spawn_many(cores, barrier::take_part<barrier::kPhase, 0>); },
     [](uint32_t all) { return per_second(all, barrier::kPhase); },
     15 * kMillisecond,
     {{{16, 0.75}, {64, 0.55}}},
     80},
    {"reads", "4 fibers for each core block for 100 us and work for 50",
     [] { spawn_many(reads::kFibers * cores, reads::read_and_work); },
     [](uint32_t all) { return ideal_for(all, reads::kFibers, reads::kWork, reads::kWait); },
     60 * kMillisecond, kUsualTargets, 18},
    {"pool", "one producer keeps the other cores 70% busy with 50 us jobs",
     [] { spawn_many(2 * cores + 1, pool::take_part); },
     [](uint32_t all) { return per_second(1, pool::interval(all)); }, 20 * kMillisecond,
     kUsualTargets, 50},
    {"server", "16 connections for each core saturate it with 10 us requests",
     [] { spawn_many(server::kConnections * cores, server::serve<server::kEagerClient>); },
     [](uint32_t all) { return per_second(all, server::kRequest); }, 15 * kMillisecond,
     kUsualTargets, 20},
    {"sleepers", "200 fibers for each core sleep for 1 ms and work for 2 us",
     [] { spawn_many(sleepers::kFibers * cores, sleepers::sleep_and_work); },
     [](uint32_t all) { return ideal_for(all, sleepers::kFibers, sleepers::kWork, kMillisecond); },
     10 * kMillisecond, kUsualTargets, 25},
    {"fork-join",
     "a fiber for each core works for 200 us, and then one alone for as long",
     [] { spawn_many(cores, barrier::take_part<barrier::kLongPhase, barrier::kLongPhase>); },
     [](uint32_t all) { return per_second(all, 2 * barrier::kLongPhase); },
     15 * kMillisecond,
     {},
     0},
    {"hot-barrier",
     "4 fibers for each core, and 200 ns phases",
     [] { spawn_many(4 * cores, barrier::take_part<200, 0>); },
     [](uint32_t) { return per_second(1, 200); },
     15 * kMillisecond,
     {},
     0},
    {"hot-lock",
     "4 fibers for each core hold one mutex for 100 ns in 300",
     [] { spawn_many(lock::kFibers * cores, lock::contend<100, 200>); },
     [](uint32_t) { return per_second(1, 100); },
     15 * kMillisecond,
     {},
     0},
    {"calm-server",
     "the server at half of that load",
     [] { spawn_many(server::kConnections * cores, server::serve<server::kCalmClient>); },
     [](uint32_t all) {
       return ideal_for(all, server::kConnections, server::kRequest, server::kCalmClient);
     },
     15 * kMillisecond,
     {},
     0},
    {"lock",
     "4 fibers for each core hold one mutex for 1 us in 21",
     [] { spawn_many(lock::kFibers * cores, lock::contend<lock::kInside, lock::kOutside>); },
     [](uint32_t all) {
       return std::min(per_second(all, lock::kInside + lock::kOutside),
                       per_second(1, lock::kInside));
     },
     15 * kMillisecond,
     {},
     0},
    {"spawn",
     "a parent for every 4 cores starts batches of 16 fibers that live for 10 us",
     [] { spawn_many((cores + 3) / 4, spawning::start_batches); },
     [](uint32_t all) { return per_second(all, spawning::kLife); },
     15 * kMillisecond,
     {},
     0},
}};

[[noreturn]] void start_and_watch() {
  activate(cores);
  measured->start();
  sleep_for(measured->warm_up * world::length_factor());

  world::begin_measuring();
  const Nanos began = now();
  const Nanos cpu_time = now(CLOCK_PROCESS_CPUTIME_ID);
  const uint64_t operations = count_operations();
  sleep_for(kWindow * world::length_factor());
  results->operations = count_operations() - operations;
  results->length = now() - began;
  results->cpu_time = now(CLOCK_PROCESS_CPUTIME_ID) - cpu_time;
  world::end_measuring(*results);
  sys::call(SYS_exit_group, 0);
  __builtin_unreachable();
}

}  // namespace

std::span<const Workload> workloads() { return kWorkloads; }

void measure(const Workload& workload, uint32_t all_cores, const Costs& costs, Findings& findings) {
  cores = all_cores;
  measured = &workload;
  results = &findings;
  world::run(cores, costs, start_and_watch);
}

}  // namespace weft::simulation
