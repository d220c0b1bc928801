// Where a workload runs. virtual/ is a model of a machine with any number of cores, and real/ is
// this machine. Each makes a program of its own, with the same scheduler and workloads.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/model/machine.h"
#include "scripts/simulate/costs.h"

namespace weft::simulation {

struct HotLine {
  std::array<char, 96> name{};
  double moves = 0;
  Nanos stall = 0;
};

// Of one run. It lies in memory that the run shares with its parent.
struct Findings {
  double operations = 0;
  Nanos length = 0;
  Nanos cpu_time = 0;
  double line_moves = 0;  // only a model knows these two
  std::array<HotLine, 6> hottest{};
};

namespace world {

bool is_simulated();
uint32_t most_cores();
// How many times longer a run must be than the shortest that shows a steady state.
int length_factor();

// The model's are those that were chosen, and this machine's are measured.
Costs costs_of(const Costs& chosen);

// In a new process. `main_fiber` must end it.
[[noreturn]] void run(uint32_t cores, const Costs& costs, void (*main_fiber)());
void machine_started(Machine& machine);

// The rest is for fibers.

// Spends CPU time. Returns what is left of it, which is more than 0 if a signal may have come.
Nanos compute(Nanos length);
// The system call of a request that is answered from outside the process after `delay`, which makes
// the timerfd readable. Returns how much of a request's work that has stood for.
Nanos answer_client(int timerfd, Nanos delay);

void begin_measuring();
void end_measuring(Findings& findings);

}  // namespace world
}  // namespace weft::simulation
