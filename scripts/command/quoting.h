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

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

// One word of a script for any POSIX shell. Inline, as the tests use it too.
inline std::string shell_word(std::string_view word) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string_view::npos) {
    return std::string(word);
  }
  return '\'' + replaced(std::string(word), "'", "'\\''") + '\'';
}

// A command to show on one line, and to paste into bash.
std::string shell_line(const Words& words);

// Puts a backslash before each character of `text` that is one of `special`.
std::string escaped(std::string_view text, std::string_view special);

// Splits at white space.
Words words_of(const std::string& text);

}  // namespace weft::command
