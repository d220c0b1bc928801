// Reading the files under /proc.
#pragma once

#include <dirent.h>

#include "tests/programs/support/program.h"

// Fields are numbered as in proc(5), from the third on.
inline const char* field_of_stat(const char* stat, int number) {
  const char* field = strrchr(stat, ')');
  CHECK(field != nullptr);
  for (int i = 2; i < number; ++i) field = strchr(field, ' ') + 1;
  return field;
}

// The text of an open file, from its start. Good until this thread's next call.
inline const char* reread(int fd) {
  static thread_local char text[4096];
  const long size = pread(fd, text, sizeof text - 1, 0);
  CHECK(size >= 0);
  text[size] = '\0';
  return text;
}

// Gives the status of each kernel thread of another process to `check`. Returns how many there are.
inline int check_each_task_of(pid_t pid, void (*check)(const char* status)) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/task", pid);
  DIR* tasks = opendir(path);
  int count = 0;
  while (const dirent* entry = readdir(tasks)) {
    const char* status = text_of("%s/%d/status", path, atoi(entry->d_name));
    if (*status == '\0') continue;
    check(status);
    ++count;
  }
  closedir(tasks);
  return count;
}
