// The numbers behind placement and time slices. Each names the rows of the patterns benchmark, or
// the workload, that would suffer from another value.
#pragma once

#include "core/base/clock.h"

namespace weft::tuning {

// How long a fiber may keep a P while others wait. Near the kernel's own slice: fair-hogs,
// collector.
inline constexpr Nanos kSlice = 3 * kMillisecond;

// A fiber's slice is halved at most so often, which leaves it one round of sysmon's: spin-ticket.
inline constexpr uint8_t kMostHalvings = 6;
// How many halvings one sight of a spin adds. A miss takes one away, so slices stay short while
// more than a quarter of the time goes into spinning: spin-barrier gains, and spin-tas would lose.
inline constexpr uint8_t kHalvingsForSpin = 3;
// A loop that reads the clock may be a spin or a computation. Its fiber gets this many halvings,
// which cost next to nothing, so that it is soon seen again: spin-barrier.
inline constexpr uint8_t kHalvingsForClock = 2;
// Between sysmon's rounds while it preempts spinners. The kernel's timer slack adds 50 us.
inline constexpr Nanos kSpinRound = 5 * kMicrosecond;
// How often placed fibers are looked at for a spin. Each look is a signal: fair-hogs.
inline constexpr Nanos kSampleInterval = 100 * kMillisecond;

// Evidence for a kernel thread. Every wait halves it, so it takes two used-up slices or four sleeps
// in the kernel with no wait between them, or five lone wake-ups in a row: audio+hogs, disk+hogs.
inline constexpr uint8_t kMostEvidence = 63;
inline constexpr uint8_t kConvincing = 62;
inline constexpr uint8_t kWeightOfSlice = 32;
inline constexpr uint8_t kWeightOfKernelSleep = 16;
inline constexpr uint8_t kWeightOfLoneWakeUp = 32;

// A poll that wakes so many fibers has saved the kernel's wake-ups for them: the HTTP server.
inline constexpr uint32_t kCrowd = 4;
inline constexpr Nanos kCrowdLasts = 100 * kMillisecond;

// Placed fibers that seem to wait alone may be waking each other, through a pipe or a socket. So
// they all come back for a trial, at first after a few calls and then ever less often. The trial
// goes on for as long as the Ps find wake-ups for free: pipe-big, tcp 2.
inline constexpr uint32_t kCallsBeforeFirstTrial = 256;
inline constexpr uint32_t kMostCallsBeforeTrial = 16384;
inline constexpr Nanos kTrial = 4 * kMillisecond;

// Limits on the kernel threads that are there for speed.
constexpr uint32_t most_threads(uint32_t cpus) { return 64 + 8 * cpus; }
constexpr uint32_t most_lone_waiters(uint32_t cpus) { return 24 + 4 * cpus; }  // idle-timers
inline constexpr uint32_t kMostPlacedByChaos = 4;

// A placed fiber is reviewed after so many waits for other fibers. It stays if it has slept in the
// kernel as often for other reasons, or has computed for kLongTurn each time: pool-1, mutex 64.
inline constexpr uint32_t kWaitsPerReview = 16;
inline constexpr Nanos kLongTurn = 500 * kMicrosecond;
// It also gives its kernel thread back after this long in one wait for other fibers.
inline constexpr Nanos kLongestPlacedWait = kSecond;

// The kernel shares the cores by thread. With so many more Ps for each placed fiber that is
// running, the fibers that wait for a P get four fifths of them if they need it: compute+tasks.
inline constexpr uint32_t kProcessorsPerRunner = 4;
// Ps are added once fibers have waited in so many ticks in a row, and stay for this long.
inline constexpr uint32_t kTicksBeforeLending = 3;
inline constexpr Nanos kLendingLasts = 50 * kMillisecond;

}  // namespace weft::tuning
