// What the process holds, as /proc shows it.
#pragma once

#include <dirent.h>

#include "tests/programs/support/program.h"

inline long status(const char* label) {
  return number_after(text_of("/proc/self/status"), label, 10);
}

inline long open_descriptors() {
  DIR* folder = opendir("/proc/self/fd");
  CHECK(folder != nullptr);
  long count = 0;
  while (readdir(folder) != nullptr) ++count;
  closedir(folder);
  return count;
}
