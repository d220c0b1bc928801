#include "tests/harness/files.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>

namespace weft::test {

namespace fs = std::filesystem;

std::string built(const std::string& path) { return WEFT_BUILD_DIRECTORY "/" + path; }

std::string in_checkout(const std::string& path) { return WEFT_SOURCE_DIRECTORY "/" + path; }

std::string read_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

ScratchFolder::ScratchFolder() : path_(fs::temp_directory_path() / "weft-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr)
    throw std::system_error(errno, std::system_category(), path_);
  fs::permissions(path_, fs::perms::all | fs::perms::sticky_bit);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace weft::test
