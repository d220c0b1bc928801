// The files that the command reads and writes. What cannot be written is a Failure.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace weft::command {

namespace fs = std::filesystem;

// Empty if the file cannot be read.
std::string read_file(const fs::path& path);

void write_file(const fs::path& path, std::string_view text);

// Fails now if write_file() would fail later. Leaves the path as it was.
void check_writable(const fs::path& path);

// Copies the last lines of a command's output to standard error, indented.
void show_last_lines(const fs::path& path);

fs::path own_executable();

// A new private folder, removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace weft::command
