// What the workloads' threads do, each by the same steps as the library's shim for it. The layers
// between the scheduler and the program are left out, and fibers.cpp stands in for them. So a fiber
// has no thread block, and must not call libc.
#pragma once

#include <atomic>
#include <cstdint>

#include "core/base/clock.h"

namespace weft::simulation {

// The caller becomes the main fiber.
void activate(uint32_t cores);

void spawn(void (*body)(uint32_t), uint32_t argument);

// It can be preempted, and placed.
void work(Nanos length);
void sleep_for(Nanos length);
// A call that sleeps in the kernel, as a read from a disk does.
void block_for(Nanos length);

void futex_wait(const std::atomic<uint32_t>& word, uint32_t expected);
void futex_wake(const std::atomic<uint32_t>& word, int most);

int open_connection();
void await_request(int connection);

}  // namespace weft::simulation
