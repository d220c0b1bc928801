// A profile as one SVG file that needs nothing else. Each way of spending time has a graph of its
// own, as idle threads would otherwise leave no room for the busy ones.
#pragma once

#include "scripts/command/profile/folded.h"

namespace weft::command {

// `title` must be printable().
std::string as_flame_graph(const Paths& paths, const std::string& title);

}  // namespace weft::command
