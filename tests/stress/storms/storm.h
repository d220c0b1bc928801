// A storm repeats a round of bounded work, at whose end every count and byte must be accounted for,
// until its time is over. So a slow machine runs fewer rounds, but checks each in full. The seed
// fixes every choice that the program makes; the schedule is the kernel's, or weft's.
//
//   SEED=7 MILLISECONDS=500 storms/program timeouts
#pragma once

#include "tests/stress/support/threads.h"

// A lost wake-up ends in SIGABRT from the watchdog.
void run_storm(void (*round)(Random&));
