// A profile: how much time each thread has spent in each stack. Its text is safe on a terminal.
#pragma once

#include <array>
#include <optional>

#include "core/base/clock.h"
#include "scripts/command/quoting.h"

namespace weft::command {

enum class Spent : uint8_t { on_cpu, queued, waiting };
inline constexpr std::array<std::string_view, 3> kSpent{"on-cpu", "queued", "waiting"};

// The outermost frame of a stack that is not whole.
inline constexpr std::string_view kNotUnwound = "[generated code, not unwound]";

// The reason of a wait on a futex that is part of one.
inline constexpr std::string_view kMutex = "mutex";

struct Whereabouts {
  int32_t id = 0;
  std::string name;
  Words frames;          // outermost first
  std::string function;  // the innermost that is not of a system library
};

struct ProfileEntry {
  Spent spent;
  Whereabouts thread;
  std::string reason;  // for waiting
  std::optional<Whereabouts> holder;
  Nanos time;
};

using ProfileEntries = std::vector<ProfileEntry>;

}  // namespace weft::command
