#include "tests/harness/files.h"

namespace weft::test {

std::string built(const std::string& path) { return WEFT_BUILD_DIRECTORY "/" + path; }

std::string in_checkout(const std::string& path) { return WEFT_SOURCE_DIRECTORY "/" + path; }

}  // namespace weft::test
