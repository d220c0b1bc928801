// Makes the files that a tool is tried on.
#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "tests/harness/expect.h"
#include "tests/harness/files.h"
#include "tests/harness/process.h"

namespace weft::test {

inline void plant(const std::filesystem::path& path, const std::string& text) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream file(path);
  file << text << std::flush;
  cr_assert(file.good(), "cannot write %s", path.c_str());
}

// The tool has failed with a finding that holds this text.
inline void expect_finding(const Outcome& outcome, const std::string& text) {
  cr_expect(outcome.status == 1 && contains(outcome.output, text), "expected: %s\n%s", text.c_str(),
            outcome.report().c_str());
}

}  // namespace weft::test
