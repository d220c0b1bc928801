// The races of the storm of timeouts, for other storms to mix in. Each starts its own threads,
// joins them and checks their counts. Different races may run at once.
#pragma once

#include "tests/stress/support/random.h"

namespace races {

void mutexes(Random& random);
void rwlocks(Random& random);
void conds(Random& random);
void semaphores(Random& random);
void futexes(Random& random);
// Every thread of the process must block SIGRTMIN.
void queued_signals(Random& random);
// No handler may run on the threads of these two.
void descriptors(Random& random);
void joins_and_barriers(Random& random);

}  // namespace races
