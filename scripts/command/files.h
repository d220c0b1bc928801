// The files that the command reads and writes. What cannot be written is a Failure.
#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

namespace weft::command {

namespace fs = std::filesystem;

// Empty if the file cannot be read. Inline, as the tests use it too.
inline std::string read_file(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

void write_file(const fs::path& path, std::string_view text);

// Fails now if write_file() would fail later. Leaves the path as it was.
void check_writable(const fs::path& path);

// A pipe or a terminal is not, as it can take one text after another; a file would keep the last.
bool are_one_file(const fs::path& one, const fs::path& other);

fs::path own_executable();

}  // namespace weft::command
