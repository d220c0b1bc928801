// Child processes, and memory to share with them.
#pragma once

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/programs/support/program.h"

template <class Body>
pid_t in_child(const Body& body) {
  const pid_t child = fork();
  CHECK(child >= 0);
  if (child > 0) return child;
  body();
  _exit(0);
}

// Waits for the child. Gives its exit code, or minus the signal that ended it.
inline int status_of(pid_t child) {
  int status = 0;
  CHECK_EQUAL(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

// The status of a child process in which `body` runs on a second thread.
template <class Body>
int status_after(const Body& body) {
  return status_of(in_child([&] { join(start(body)); }));
}

[[noreturn]] inline void exec_role(const char* role) {
  execl("/proc/self/exe", "program", role, nullptr);
  FAIL("exec failed");
}

inline pid_t spawn_role(const char* role, const posix_spawn_file_actions_t* actions = nullptr,
                        const posix_spawnattr_t* attributes = nullptr) {
  char* arguments[] = {const_cast<char*>("program"), const_cast<char*>(role), nullptr};
  pid_t child = 0;
  CHECK_EQUAL(posix_spawn(&child, "/proc/self/exe", actions, attributes, arguments, environ), 0);
  return child;
}

inline void need_root() {
  if (geteuid() != 0) skip("needs root");
}

inline char* map_pages(size_t size, int protection = PROT_READ | PROT_WRITE,
                       int sharing = MAP_PRIVATE) {
  void* pages = mmap(nullptr, size, protection, sharing | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED);
  return static_cast<char*>(pages);
}

// Zeroed, and shared with the children forked from now on.
template <class T>
T& make_shared() {
  return *reinterpret_cast<T*>(map_pages(sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED));
}
