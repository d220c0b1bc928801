// A thread's files under /proc are files like any other: every path leads to them, and one that is
// kept open gives new figures at each read.
#include <sys/stat.h>

#include "tests/programs/support/other_threads.h"
#include "tests/programs/support/proc_text.h"

namespace {

int open_folder(const char* path) { return open(path, O_RDONLY | O_DIRECTORY); }

void check_is_own_stat(int folder, const char* path) {
  const int fd = openat(folder, path, O_RDONLY);
  CHECK_THAT(fd >= 0, path);
  CHECK_EQUAL(atoi(reread(fd)), gettid());
}

}  // namespace

THREAD_CASE(relative_paths) {
  char path[64];
  snprintf(path, sizeof path, "task/%d/stat", gettid());
  check_is_own_stat(open_folder("/proc/self"), path);
  check_is_own_stat(open_folder("/proc"), "thread-self/stat");
  snprintf(path, sizeof path, "/proc/self/task/%d", gettid());
  CHECK_EQUAL(chdir(path), 0);
  CHECK_EQUAL(chdir("/"), 0);
}

THREAD_CASE(stat_reread) {
  const int fd = open("/proc/thread-self/stat", O_RDONLY);
  const auto ticks = [=] {
    const char* stat = reread(fd);
    return atol(field_of_stat(stat, 14)) + atol(field_of_stat(stat, 15));
  };
  const long before = ticks();
  compute_for(40);
  CHECK(ticks() > before);
}

THREAD_CASE(schedstat_reread, BOUND("proc_counters")) {
  const int fd = open("/proc/thread-self/schedstat", O_RDONLY);
  if (fd < 0) skip("needs the schedstat file of /proc");
  const long before = atol(reread(fd));
  compute_for(60);
  CHECK(atol(reread(fd)) - before >= 45'000'000);
}

THREAD_CASE(io_reread, BOUND("proc_counters")) {
  constexpr int kBlocks = 160;
  static char block[1 << 16];
  const int fd = open("/proc/thread-self/io", O_RDONLY);
  if (fd < 0) skip("needs the io file of /proc");
  const long before = number_after(reread(fd), "wchar:", 10);
  const int sink = open("/dev/null", O_WRONLY);
  for (int i = 0; i < kBlocks; ++i) CHECK_EQUAL(write(sink, block, sizeof block), sizeof block);
  compute_for(20);
  CHECK_EQUAL(number_after(reread(fd), "wchar:", 10) - before, kBlocks * sizeof block);
}

// It is two more than the number of threads. Sandboxes wait for it to fall before they go on.
CASE(task_link_count) {
  const auto links = [proc = open_folder("/proc")] {
    struct stat about{};
    CHECK_EQUAL(fstatat(proc, "self/task/", &about, 0), 0);
    return about.st_nlink;
  };
  join(start([] {}));
  WAIT_UNTIL(links() == 3);
}

CASE(status_opened_before_the_first_thread) {
  const int fd = open("/proc/self/status", O_RDONLY);
  for (int count = 0; count < 20; ++count) start_idler();
  CHECK_EQUAL(number_after(reread(fd), "Threads:", 10), 21);
}

THREAD_CASE(status_shows_the_programs_own_signal_actions) {
  signal(SIGURG, SIG_IGN);
  signal(SIGSYS, SIG_DFL);
  const char* status = text_of("/proc/self/status");
  CHECK((number_after(status, "SigIgn:", 16) >> (SIGURG - 1) & 1) != 0);
  CHECK_EQUAL(number_after(status, "SigCgt:", 16) & 0x7fffffff, 0);
}

CASE(old_getdents_lists_every_thread) {
  for (int count = 0; count < 20; ++count) start_idler();
  alignas(long) char entries[4096];
  const long size = syscall(SYS_getdents, open_folder("/proc/self/task"), entries, sizeof entries);
  constexpr int kLengthAt = 16;
  constexpr int kNameAt = 18;
  int threads = 0;
  for (long at = 0; at < size; at += *reinterpret_cast<uint16_t*>(entries + at + kLengthAt)) {
    threads += atoi(entries + at + kNameAt) > 0 ? 1 : 0;
  }
  CHECK_EQUAL(threads, 21);
}

CASE(main_thread_that_has_ended_still_counts) {
  for (int count = 0; count < 20; ++count) start_idler();
  start([main = pthread_self()] {
    join(main);
    CHECK_EQUAL(number_after(text_of("/proc/self/status"), "Threads:", 10), 22);
    puts("ok");
    exit(0);
  });
  pthread_exit(nullptr);
}

THREAD_CASE(negative_offset_is_refused) {
  char byte = 0;
  CHECK_FAILS(pread(open("/proc/thread-self/stat", O_RDONLY), &byte, 1, -1), EINVAL);
}
