// A new private folder, removed with all that it holds. All inline, as the tests use it too.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>

namespace weft::command {

class ScratchFolder {
 public:
  ScratchFolder() {
    const char* chosen = std::getenv("TMPDIR");
    const std::string parent =
        std::filesystem::absolute(chosen != nullptr && *chosen != '\0' ? chosen : "/tmp");
    path_ = parent + "/weft-XXXXXX";
    if (mkdtemp(path_.data()) != nullptr) return;
    throw std::system_error(errno, std::system_category(), "cannot write \"" + parent + '"');
  }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string operator/(const std::string& name) const { return path_ + '/' + name; }

 private:
  std::string path_;
};

}  // namespace weft::command
