// The signals of the process's CPU-time timers, which the kernel sends to the thread that is
// running. If they wait for the router, those of two cores merge. So once a handler has had one,
// workers receive them directly, except during the calls of a fiber that blocks them.
#pragma once

#include "shims/signal/signal.h"

namespace weft::signals {

inline constexpr SignalSet kSamples = bit_of(SIGPROF) | bit_of(SIGVTALRM);

// Those that workers have ever received directly. Every call looks at it.
alignas(64) inline constinit std::atomic<SignalSet> samples_seen{0};

// A handler is about to run for this signal.
void note_sample(const SignalInfo& info);
// The signal has lost its handler.
void stop_direct_samples(int signal);

// Gives this worker the mask for them that suits its fiber.
[[gnu::cold]] void sync_sample_mask(Fiber& fiber);

}  // namespace weft::signals
