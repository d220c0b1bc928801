// What the `weft` command and the gdb script must know to read a process from outside. The library
// exports one of these as `weft_debug`, so neither tool needs symbols or debug information.
#pragma once

#include <cstdint>

namespace weft {

inline constexpr uint64_t kDebugVersion = 4;  // scripts/weft-gdb.py has it too

struct DebugDescriptor {
  uint64_t version;  // first in every version; 0 until the library's constructors have run
  uint64_t names;    // of the words below, each followed by a space, for readers that are not C++
#define WORD(name, value) uint64_t name;
#include "interpose/activation/debug.def"
#undef WORD
};

}  // namespace weft
