// Chooses what to overwrite for one site. It only reads, so it also works on a library that is
// mapped as data.
#pragma once

#include <optional>

#include "core/arch/x86_64/frame.h"
#include "interpose/objects/objects.h"

namespace weft::patch {

// The most bytes of the program that a stub repeats.
inline constexpr size_t kLongestRun = 48;

// How a stub knows that a spin loop has gone round, once it has come to the plan's `site`.
enum class Spin : uint8_t {
  none,       // the site is a `syscall`
  always,     // only the loop's own path leads there
  if_branch,  // the site is the loop's branch, which it takes
};

struct Plan {
  uintptr_t site = 0;
  Range overwritten;  // one instruction, from which all run straight on to the site
  Range hop;          // dead padding for the `jmp rel32`; empty if `overwritten` can hold it
  Spin spin = Spin::none;
  bool beyond_sse = false;  // the function uses x87, MMX, AVX or later registers
};

// Nothing if there is no safe way, or if `site` is not the start of a `syscall`. For a site that is
// patched already, the plan is for an instruction nearer to it.
std::optional<Plan> plan_site(const Segment& segment, uintptr_t site);

// Whether the instruction lies in a short loop that adds to a number in memory.
bool loop_counts_in_memory(const Segment& segment, uintptr_t address);

// For an instruction of a spin loop: its `pause`, if it has one.
std::optional<Plan> plan_spin(const Segment& segment, uintptr_t address);

}  // namespace weft::patch
