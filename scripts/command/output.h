// Reads what a command has printed, from the file that caught it.
#pragma once

#include <functional>
#include <string_view>

#include "scripts/command/files.h"

namespace weft::command {

// A line ends with LF or CRLF, or with the CR by which a progress line starts over.
void for_each_output_line(const fs::path& output,
                          const std::function<void(std::string_view)>& visit);

// Copies the last lines to standard error, indented.
void show_last_lines(const fs::path& output);

}  // namespace weft::command
