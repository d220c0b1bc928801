// What the program's seccomp filters leave to weft. Filters cannot be removed, so what is forbidden
// stays so.
//
// weft runs only under a filter that allows its own calls, and also those of the program's that it
// answers without the kernel: own_calls.def has both. Then none of weft's calls trips the filter,
// and each call of the program's that the filter would refuse reaches it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace weft::filters {

// Each reason names a call that the filter may not allow. Null if there is none.
struct Judgement {
  const char* against_starting = nullptr;
  const char* against_running = nullptr;
  bool forbids_reporting = false;
  uint8_t refused =
      0;  // a bit for each of kPassable that the filter refuses whatever its arguments
};

// Empty unless the call is a prctl or seccomp that can install a filter. Makes no system call.
// While weft is not active a bad address is fatal, so the kernel must have accepted the call.
std::optional<Judgement> judge(long number, const std::array<long, 6>& args);

// For a filter that the kernel has accepted.
void remember(const Judgement& judgement);

// The sum of what was remembered, whichever threads it applies to, and the number of filters.
Judgement so_far();
int64_t count();

// Every thread's filter refuses this call, so its shim must let the kernel say how.
bool refuses(long number);

// An inherited filter cannot be read. So a child process tries the calls to no effect, and what it
// finds is remembered. The process must have one thread.
void probe_inherited();

}  // namespace weft::filters
