// What every process that loads the library pays for: the settings, and libc's addresses.
#pragma once

#include <string_view>

namespace weft {

// Reads the settings, once. Another library's constructor may start a thread before ours has run.
void ensure_configured();

// By WEFT_ONLY.
bool executable_is_selected();

// True unless this is the process that loaded the library.
bool is_forked_child();

// The process keeps its kernel threads for good. Unless `asked_to`, WEFT_STRICT stops it instead.
void stand_aside(const char* reason, bool asked_to);

// One line on standard error.
void say(std::string_view what, std::string_view detail = "");
[[noreturn]] void stop_with(std::string_view what, std::string_view detail = "");

}  // namespace weft
