// Loads a shared library that neither the program nor glibc's loader gets to know of.
// interpose/objects/symbols.h says why dlopen will not do.
#pragma once

#include "interpose/objects/symbols.h"

namespace weft::patch {

// For a library with no constructors and no TLS, which may import memcpy, memset and strlen. Its
// other imports are null. The result has no symbols if the file cannot be loaded.
Symbols load_privately(const char* path);

}  // namespace weft::patch
