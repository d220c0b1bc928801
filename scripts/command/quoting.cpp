#include "scripts/command/quoting.h"

#include <fmt/core.h>

#include <iterator>
#include <sstream>

#include "core/base/text.h"

namespace weft::command {

namespace {

// Bash's $'...' form, the only one that can hold a control character without sending it.
std::string dollar_quoted(std::string_view word) {
  std::string result = "$'";
  for (const unsigned char byte : escaped(word, "\\'")) {
    result += std::isprint(byte) ? std::string(1, byte) : fmt::format("\\x{:02x}", byte);
  }
  return result + '\'';
}

}  // namespace

std::string quote(std::string_view text) {
  std::vector<char> buffer(text.size() * sizeof "\\u00ff" + sizeof "\"\"");
  TextWriter writer(buffer);
  writer << Quoted{text};
  return std::string(writer.view());
}

std::string printable(std::string_view text) {
  const std::string safe = quote(text);
  std::string result;
  for (size_t i = 1; i + 1 < safe.size(); ++i) {
    if (safe[i] == '\\' && safe[i + 1] != 'u') ++i;
    result += safe[i];
  }
  return result;
}

std::string shell_line(const Words& words) {
  std::string line;
  for (const std::string& word : words) {
    if (!line.empty()) line += ' ';
    line += printable(word) == word ? shell_word(word) : dollar_quoted(word);
  }
  return line;
}

std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char character : text) {
    if (special.contains(character)) result += '\\';
    result += character;
  }
  return result;
}

Words words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

}  // namespace weft::command
