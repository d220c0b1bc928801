// Recognises the paths in /proc that lead to one of the process's threads.
#pragma once

#include <string_view>

#include "core/base/text.h"
#include "shims/task/task.h"

namespace weft::proc {

struct ThreadPath {
  Fiber* fiber = nullptr;   // null if the path is none of those, or the thread has ended
  std::string_view rest;    // what follows the thread's directory: nothing, or from a slash on
  std::string_view parent;  // what leads to that directory
  bool is_link = false;     // the path is /proc/thread-self and no more
};

// `path` is the program's, and relative to `directory`. The result lies in `buffer`.
ThreadPath find_thread_path(int directory, const char* path, std::span<char> buffer);

// Notes that `fd` is the fiber's directory, which the kernel cannot tell from its stand-in's.
void remember_directory(int fd, const Fiber& fiber);

enum class Directory : uint8_t { other, threads, one_thread, descriptors };

// Which of this process's directories in /proc a descriptor, or AT_FDCWD, is.
Directory identify(int fd);

}  // namespace weft::proc
