// This machine's side of world.h.
#include "scripts/simulate/world.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <csignal>

#include "core/base/cpu_mask.h"

namespace weft::simulation::world {
namespace {

// Work is a count of steps, so that time without a core does not pass for it.
constexpr long kStepsToTime = 100'000;
Nanos time_for_steps = kNever;

void take_steps(long count) {
  for (uint64_t value = 1; count > 0; --count) asm volatile("imul %0, %0" : "+r"(value));
}

void time_the_steps() {
  for (int round = 0; round < 300; ++round) {
    const Nanos began = now();
    take_steps(kStepsToTime);
    time_for_steps = std::min(time_for_steps, now() - began);
  }
}

void keep_only(uint32_t cores) {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  for (int cpu = CPU_SETSIZE - 1; static_cast<uint32_t>(CPU_COUNT(&allowed)) > cores; --cpu) {
    CPU_CLR(cpu, &allowed);
  }
  sched_setaffinity(0, sizeof allowed, &allowed);
}

// No call of the workloads is ever broken off.
void on_kick(int) { this_machine().call.accept_kick(); }

}  // namespace

bool is_simulated() { return false; }
uint32_t most_cores() { return CpuMask::of(0).count(); }
int length_factor() { return 50; }

void run(uint32_t cores, const Costs&, void (*main_fiber)()) {
  keep_only(cores);
  read_clock_quickly = clock_gettime;
  time_the_steps();
  prctl(PR_SET_TIMERSLACK, 1);  // as a disk has none
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  struct sigaction action{};
  action.sa_handler = on_kick;
  sigaction(SIGURG, &action, nullptr);
  sys::set_signal_mask(SIG_SETMASK, ~(1UL << (SIGINT - 1)));
  main_fiber();
  __builtin_unreachable();
}

void machine_started(Machine& machine) {
  if (machine.role() != Role::monitor) sys::set_signal_mask(SIG_UNBLOCK, 1UL << (SIGURG - 1));
}

Nanos compute(Nanos length) {
  const Nanos piece = std::min(length, 10 * kMicrosecond);
  take_steps(piece * kStepsToTime / time_for_steps);
  return length - piece;
}

Nanos answer_client(int timerfd, Nanos delay) {
  const Nanos began = now();
  const itimerspec setting{.it_interval = {}, .it_value = to_timespec(delay)};
  sys::call(SYS_timerfd_settime, timerfd, 0, &setting, nullptr);
  return now() - began;
}

void begin_measuring() {}
void end_measuring(Findings&) {}

}  // namespace weft::simulation::world
