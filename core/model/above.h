// What core needs from the layers above it. They define these functions, and the linker joins them.
#pragma once

#include <cstdint>
#include <string_view>

namespace weft {

struct Fiber;
struct Machine;

namespace above {

// A kernel thread takes up its role. It starts with every signal blocked.
void machine_started(Machine& machine);
// A new fiber's first code.
[[noreturn]] void fiber_started(Fiber& fiber);
// A fiber that called exit_fiber() has left its stack; its record is freed next.
void fiber_ended(Fiber& fiber);
// Whether a home with these kinds of kernel state is as good as new once it has the process's CPUs.
bool can_serve_again(uint32_t kernel_state);
// False if a worker would serve the fiber worse than the Ps do.
bool may_be_placed(Fiber& fiber);
// Signals may be pending for the process.
void signals_arrived();
// See core/monitor/outside_watch.h. The first runs on sysmon, and may have idle homes run the
// second.
void look_at_homes(bool for_signals);
void look_at_own_home(Machine& home);

// A child process in the same memory may have woken futexes. It is called after each review period,
// while sysmon is told to.
void look_for_missed_wakes();

// Give spare memory back. It is called after each review period, until it returns false.
bool trim();

// Plain look-ups, which may run anywhere.
std::string_view name_of(Fiber& fiber);
const char* describe_error(int error);

}  // namespace above
}  // namespace weft
