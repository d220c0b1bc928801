// Recognises the paths in /proc that lead to this process or to one of its threads.
#pragma once

#include <span>
#include <string_view>

#include "core/base/text.h"
#include "core/model/fiber.h"

namespace weft::proc {

struct ThreadPath {
  enum class Form : uint8_t {
    task,     // /proc/self/task/TID, or /proc/thread-self/
    link,     // /proc/thread-self and no more
    by_tid,   // /proc/TID, which shows the process as that thread has it
    process,  // /proc/self, where the kernel takes the main thread
  };

  Fiber* fiber = nullptr;  // null if the path is none of those, or the thread has ended
  std::string_view rest;   // what follows the thread's directory: nothing, or from a slash on
  Form form = Form::task;
};

// `path` is the program's, and relative to `directory`. The result lies in `buffer`.
ThreadPath find_thread_path(int directory, const char* path, std::span<char> buffer);

// Empty if the program's string is unreadable, or longer than the buffer.
std::string_view read_string(const char* text, std::span<char> buffer);

// Notes that `fd`, or AT_FDCWD, is the fiber's directory, which the kernel cannot tell from its
// stand-in's.
void remember_directory(int fd, const Fiber& fiber);

enum class Directory : uint8_t { other, threads, descriptors };

// Which of this process's directories in /proc a descriptor is.
Directory identify(int fd);

// What stat reports for every file of /proc, and for few others.
inline constexpr long kBlockSize = 1024;

}  // namespace weft::proc
