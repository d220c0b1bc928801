// The lists of a control group's threads, to which the program writes a tid to move that thread.
#pragma once

#include <string_view>

namespace weft::proc {

// `fd` has just been opened for writing by this path. Does nothing for any other file.
void take_over_if_thread_list(int fd, std::string_view path);

}  // namespace weft::proc
