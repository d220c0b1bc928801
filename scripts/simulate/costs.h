// What a machine takes for the things that a scheduler does, in nanoseconds.
#pragma once

#include <array>

#include "core/base/clock.h"

namespace weft::simulation {

// The defaults stand for a large server with no hypervisor.
struct Costs {
  Nanos line = 70;
  Nanos call = 150;
  Nanos wake = 1'000;
  Nanos wake_delay = 4'000;
  Nanos thread_switch = 1'000;
  Nanos thread_start = 15'000;
  Nanos epoll_event = 150;
  Nanos timer = 500;
  Nanos request = 1;  // other cores take the network's interrupts
};

struct CostOption {
  const char* name;
  Nanos Costs::* cost;
  const char* meaning;
};

inline constexpr std::array<CostOption, 9> kCostOptions{{
    {"line", &Costs::line, "to get a cache line from another core"},
    {"call", &Costs::call, "any system call"},
    {"wake", &Costs::wake, "to wake a kernel thread, for the waker"},
    {"wake-delay", &Costs::wake_delay, "until the woken thread runs on an idle core"},
    {"thread-switch", &Costs::thread_switch, "from one kernel thread to another on a core"},
    {"thread-start", &Costs::thread_start, "to start a kernel thread"},
    {"epoll-event", &Costs::epoll_event, "for each event that epoll reports, under its lock"},
    {"timer", &Costs::timer, "to set a kernel timer, and again when it goes off"},
    {"request", &Costs::request, "the interrupt that brings a server's request"},
}};

}  // namespace weft::simulation
