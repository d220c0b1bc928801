// A profile as folded stacks: the form that flame graph tools read.
#pragma once

#include <map>

#include "scripts/command/profile/entries.h"

namespace weft::command {

// Each path is: how the time was spent, the thread, its frames, and what it waits for. After a
// mutex come its holder and the holder's frames.
using Paths = std::map<Words, Nanos>;

enum class Threads : bool { by_name, by_tid };

Paths paths_of(const ProfileEntries& entries, Threads threads);

// A line for each path, with semicolons between its parts, and then its microseconds.
std::string as_folded(const Paths& paths);

}  // namespace weft::command
