// The files that tests read and make.
#pragma once

#include <string>

namespace weft::test {

// Absolute paths, from ones relative to the build folder and to the checkout.
std::string built(const std::string& path);
std::string in_checkout(const std::string& path);

// Empty if the file cannot be read.
std::string read_file(const std::string& path);

// A new folder that is removed with all it holds. Anyone may write in it, as some programs drop
// root.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string operator/(const std::string& name) const { return path_ + '/' + name; }

 private:
  std::string path_;
};

}  // namespace weft::test
