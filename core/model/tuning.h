// Every number that the scheduler is tuned by. Each names the rows of the benchmarks that would
// suffer from another value.
#pragma once

#include "core/base/clock.h"

namespace weft::tuning {

// What the machine takes.

// To bring a fiber or a lock over from another core: mutex-few-2 against mutex 64.
inline constexpr Nanos kMoveCost = 2 * kMicrosecond;
// So many locks of a mutex that another core uses too cost as much, and one contention speaks for
// so many at most: mutex 192 against mutex-few-2.
inline constexpr uint32_t kLocksPerMove = 16;
inline constexpr uint32_t kLongestStreak = 512;
// To wake a kernel thread, for its waker and itself. A searcher spins for as long: handoff-5.
inline constexpr Nanos kWakeUpCost = 12 * kMicrosecond;
// A run or a call this long outlasts a wake-up on another core: wake+pair, gunicorn, disk 32.
inline constexpr Nanos kLongRun = 25 * kMicrosecond;

// Turns and slices.

// How often sysmon looks at the Ps while it is awake: compute 2 against echo+chatter.
inline constexpr Nanos kTick = kMillisecond;
// What has lasted this long is not about to end. It is Linux's timer slack too, and so sysmon's
// shortest sleep: disk+tasks, idle-poll-1.
inline constexpr Nanos kGlance = 50 * kMicrosecond;
// How long a fiber may keep a P while others wait. Near the kernel's own slice: fair-hogs,
// collector.
inline constexpr Nanos kSlice = 3 * kMillisecond;
// The credits of one turn. A pick costs one: cond 1000 against fair-pairs.
inline constexpr int32_t kTurn = 64;
// What a read or write costs, unless it is between fibers: mariadb-select against its p99.
inline constexpr int32_t kTransferCost = 8;
// So few switches in a tick can each be timed and charged for: idle-server against sem 2.
inline constexpr uint32_t kFewSwitches = 4;

// Spin-waits.

// A fiber's slice is halved at most so often, which leaves it one round of sysmon's: spin-ticket.
inline constexpr uint8_t kMostHalvings = 6;
// How many halvings one sight of a spin adds. A miss takes one away, so slices stay short while
// more than a quarter of the time goes into spinning: spin-barrier gains, and spin-tas would lose.
inline constexpr uint8_t kHalvingsForSpin = 3;

// The number of Ps.

// Ps are lent by what they have got in this time, which is a few of the kernel's slices:
// compute+tasks. An unused stack is kept as long: memory-after-burst.
inline constexpr Nanos kReviewPeriod = 16 * kMillisecond;
// The kernel shares the cores by thread. With so many Ps for each thread that competes with them,
// their fibers get four fifths of the cores if they need it: compute+tasks, phases+neighbour.
inline constexpr uint32_t kProcessorsPerRival = 4;
// Any P that can be preempted has switched by then.
inline constexpr Nanos kStuck = 50 * kMillisecond;
// With two, the one that leaves with work need not wake a successor: idle-timers.
inline constexpr uint32_t kMostPollers = 2;

// Many Ps. These rows are those of `make simulate`.

// From so many on, Ps linger when they run dry: barrier.
inline constexpr uint32_t kManyProcessors = 4;
// So many Ps at most look for work through all the others, or are told of a fiber that was woken
// from outside: pool.
inline constexpr uint32_t kFewProcessors = 4;
// Pauses between two looks at a lock. With more Ps, more are looking, and each waits for longer:
// barrier against sleepers.
constexpr uint32_t longest_gap(uint32_t procs) { return procs * procs / 32; }
// A spin of so many pauses counts as a move. That is about twice what it takes, as it also holds
// up the lock's holder: hot-barrier against barrier.
inline constexpr uint32_t kPausesPerContention = 32;
// One epoll set can keep so many Ps busy twice over: server.
inline constexpr uint32_t kProcessorsPerEpoll = 16;

// Blocking calls.

// A call that has slept is trusted again after so many quick ones: disk 32 against pread 200.
inline constexpr uint8_t kQuickCallsToTrust = 3;
// One in so many waits is checked against the kernel's count of sleeps: disk 32, pool-1.
inline constexpr uint32_t kWaitsPerReview = 16;

// Placement.

// Evidence for a kernel thread, of which 62 convince. Every wait halves it, so it takes two used-up
// slices or four sleeps in the kernel with no wait between them, or five lone wake-ups in a row:
// audio+hogs, disk+hogs.
inline constexpr uint8_t kWeightOfEvidence = 32;
inline constexpr uint8_t kWeightOfKernelSleep = 16;
// A poll that wakes so many fibers has saved the kernel's wake-ups for them: the HTTP server.
inline constexpr int32_t kCrowd = 4;
// Two such polls show a crowd, but a dozen after many wake-ups that came alone: idle-timers.
inline constexpr int32_t kSavingsOfCrowd = 8;
inline constexpr int32_t kMostLoneWakeUps = 64;
// How often weft looks for what changes seldom: a crowd's end, a spin in a placed fiber, other
// CPUs, and stealing that has begun to pay: fair-hogs, more-cpus, gunicorn.
inline constexpr Nanos kSampleInterval = 100 * kMillisecond;
// Placed fibers that seem to wait alone may be waking each other, through a pipe or a socket. So
// they all come back for a slice, at first after so many calls and then ever less often. The trial
// goes on for as long as the Ps find wake-ups for free: pipe-big, tcp 2.
inline constexpr uint32_t kCallsBeforeTrial = 256;
// A placed fiber that computes this long for each wait for another loses nothing by it: pool-1.
inline constexpr Nanos kLongTurn = 500 * kMicrosecond;
// Limits on the kernel threads that are there for speed.
constexpr uint32_t most_threads(uint32_t cpus) { return 64 + 8 * cpus; }
constexpr uint32_t most_of_a_few(uint32_t cpus) { return 24 + 4 * cpus; }  // idle-timers, tomcat
// Fibers that are placed for their rivals come back to see whether those are still there, after an
// eighth of this and then ever less often: gunicorn.
inline constexpr Nanos kLongestRivalry = 16 * kSecond;

// A look for signals from outside wakes each home that has told its tid. With so long between looks
// for each kernel thread, that takes a five-hundredth of a core: java, mariadb-select.
inline constexpr Nanos kPauseForEachHome = 4 * kMillisecond;

// So many faults, traps and kicks within a review period cost more in wake-ups than a look at each
// tick. A program's first calls trap fewer times: fault 2.
inline constexpr uint32_t kSignalsOfStorm = 256;

// Files.

// A reader leaves the epoll set after so many direct wakes in a row: pipe 2.
inline constexpr uint32_t kDirectWakesToUnwatch = 32;
// So many events that nobody waits for cost about as much as leaving the epoll set and coming
// back: hackbench.
inline constexpr uint32_t kUnheededToUnwatch = 4;

// One in so many polls of a placed fiber's takes its files out of the netpoller: tcp-poll 2.
inline constexpr uint32_t kOddsOfLongWay = 256;

// For how long a kernel thread or a record that is not needed is kept, at least: disk 32 against
// the count of threads in the scale benchmark.
inline constexpr Nanos kSpareLifetime = kSecond;

}  // namespace weft::tuning
