// Runs a seccomp filter, which is classic BPF, on a call that is only partly known in advance.
#pragma once

#include <linux/filter.h>

#include <array>
#include <optional>
#include <span>

namespace weft::filters {

// Empty where the value differs from one call to the next, as an address does.
using Arguments = std::array<std::optional<long>, 6>;

// The program's own memory. It need not be readable, nor a valid filter.
using Program = std::span<const sock_filter>;

// True only if the filter lets the call through, whatever the empty arguments are.
bool surely_allows(Program program, long number, const Arguments& arguments);

// Whether the filter anywhere asks which instruction made a call.
bool reads_call_address(Program program);

}  // namespace weft::filters
