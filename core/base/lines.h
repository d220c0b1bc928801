// Reading small kernel files, such as those of /proc, without libc.
#pragma once

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "core/base/sys.h"
#include "core/base/text.h"

namespace weft {

// Calls `visit` with each line; long ones are cut short. False if the file cannot be read.
template <class Visit>
bool for_each_line(const char* path, Visit visit) {
  const long fd = sys::call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return false;
  std::array<char, 1024> block{};
  std::array<char, 512> line{};
  size_t length = 0;
  long got = 0;
  while ((got = sys::call(SYS_read, fd, block.data(), block.size())) > 0) {
    for (const char character : std::span(block.data(), got)) {
      if (character == '\n') {
        visit(std::string_view(line.data(), length));
        length = 0;
      } else if (length < line.size()) {
        line[length++] = character;
      }
    }
  }
  sys::call(SYS_close, fd);
  return got == 0;
}

// The letter for a kernel thread's state, or 0 if /proc cannot tell.
inline char state_in_kernel(int32_t tid) {
  Text<48> path;
  path << "/proc/" << tid << "/task/" << tid << "/stat";
  char state = 0;
  for_each_line(path.c_str(), [&](std::string_view line) {
    if (const size_t at = line.rfind(") "); at != std::string_view::npos && at + 2 < line.size())
      state = line[at + 2];
  });
  return state;
}

// Or ready to.
inline bool is_running_in_kernel(int32_t tid) { return state_in_kernel(tid) == 'R'; }

}  // namespace weft
