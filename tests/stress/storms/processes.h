// One child of the storm of processes, for other storms to mix in.
#pragma once

#include "tests/stress/support/random.h"

// By fork, vfork, posix_spawn, popen or system. Takes over SIGUSR1.
void start_and_reap_child(Random& random);
