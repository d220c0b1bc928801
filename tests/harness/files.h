// The files that tests read and make.
#pragma once

#include <string>

#include "scripts/command/files.h"
#include "scripts/command/scratch_folder.h"

namespace weft::test {

// Absolute paths, from ones relative to the build folder and to the checkout.
std::string built(const std::string& path);
std::string in_checkout(const std::string& path);

using command::read_file;

// Anyone may write in it, as some programs drop root.
struct ScratchFolder : command::ScratchFolder {
  ScratchFolder() { std::filesystem::permissions(path(), std::filesystem::perms{01777}); }
};

}  // namespace weft::test
