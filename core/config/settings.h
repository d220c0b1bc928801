// The rows of settings.def as a struct, and their parser.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/base/text.h"

namespace weft {

// Holds copies: programs overwrite their environment, to set a process title for example.
struct Settings {
  using String = std::array<char, 4096>;  // NUL-terminated; empty when not set

#define NUMBER(field, variable, flag, fallback, ...) int64_t field = fallback;
#define SWITCH(field, variable, flag, fallback, help) bool field = fallback;
#define PATH(field, ...) String field{};  // absolute, so that it outlives a chdir
#define NAMES(field, ...) String field{};
#include "core/config/settings.def"
#undef NUMBER
#undef SWITCH
#undef PATH
#undef NAMES

  // Applies one "NAME=value" entry of the environment; other names and empty values change nothing.
  // On a bad value, returns false and names the variable and what it accepts in `complaint`.
  [[nodiscard]] bool apply(std::string_view entry, TextWriter& complaint);
};

// Written while the library loads, read-only afterwards.
extern constinit Settings settings;

// Appends a PATH setting with this process's id in place of each "%p".
void expand_path(const Settings::String& path, TextWriter& into);

}  // namespace weft
