// Work of every kind, for the storms that change something under it. A job takes a few
// milliseconds, starts and joins the threads that it needs, and checks its own counts and bytes.
#pragma once

#include <csignal>
#include <vector>

#include "tests/stress/support/random.h"

using Job = void (*)(Random&);

// Once, before any thread starts. Jobs need the signal mask that this sets, and they must also
// block any signal that the storm itself handles. They take SIGUSR1 and SIGRTMIN to SIGRTMIN + 2.
void prepare_for_jobs();
inline int first_free_signal() { return SIGRTMIN + 3; }

// At least one job, each to have a thread of its own. They can run together, but not beside another
// mix, and have at most `threads` threads in all.
std::vector<Job> mix_jobs(Random& random, int threads);
