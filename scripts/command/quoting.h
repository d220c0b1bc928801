// Keeps the user's text as text, wherever it is written.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::command {

using Words = std::vector<std::string>;

// For a message: in double quotes, on one line, and safe on a terminal.
std::string quote(std::string_view text);

// The same without the quotes, for text that stands alone.
std::string printable(std::string_view text);

// One word of a script for any POSIX shell.
std::string shell_word(std::string_view word);

// A command to show on one line, and to paste into bash.
std::string shell_line(const Words& words);

// Puts a backslash before each character of `text` that is one of `special`.
std::string escaped(std::string_view text, std::string_view special);

std::string replaced(std::string text, std::string_view from, std::string_view to);

}  // namespace weft::command
