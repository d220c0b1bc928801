// Runs a seccomp filter, which is classic BPF, on a call that is only partly known in advance.
#pragma once

#include <linux/filter.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace weft::filters {

// Empty where the value differs from one call to the next, as an address does.
using Arguments = std::array<std::optional<long>, 6>;

// The program's own memory. It need not be readable, nor a valid filter.
using Program = std::span<const sock_filter>;

// What the filter does whatever the empty arguments are. A tracer or a supervisor may do anything.
enum class Verdict : uint8_t { allows, gives_error, traps_or_kills, unknown };
Verdict verdict_on(Program program, long number, const Arguments& arguments);

// Whether it may end a thread, and leave the process, at this call.
bool may_kill_thread(Program program, long number);

// Whether the filter anywhere asks which instruction made a call.
bool reads_call_address(Program program);

}  // namespace weft::filters
