// A thread waits in a page fault while the process reads from disk, as if the page came from there.
#include <sys/prctl.h>
#include <sys/resource.h>

#include "tests/programs/support/lazy_page.h"

namespace {

bool read_a_block(int file) {
  alignas(4096) static char block[4096];
  rusage before{};
  rusage after{};
  getrusage(RUSAGE_SELF, &before);
  const bool has_read = pread(file, block, sizeof block, 0) > 0;
  getrusage(RUSAGE_SELF, &after);
  return has_read && after.ru_inblock > before.ru_inblock;
}

void keep_the_disk_busy() {
  const int file = open("/proc/self/exe", O_RDONLY | O_DIRECT);
  if (!read_a_block(file)) skip("this program does not lie on a disk");
  static std::atomic<bool> bound;
  start([file] {
    CHECK_EQUAL(prctl(PR_SET_KEEPCAPS, 1), 0);  // from now on it needs no P
    bound = true;
    for (;; usleep(200)) read_a_block(file);
  });
  WAIT_UNTIL(bound);
}

}  // namespace

CASE(fault_is_served_by_a_waiting_thread, BOUND("prctl"), PERHAPS_BOUND("page_fault")) {
  const LazyPage page(LazyPage::kOfTheProgram);
  keep_the_disk_busy();
  std::atomic<bool> needed = false;
  const pthread_t server = start([&] {
    WAIT_UNTIL(needed);
    page.supply();
  });
  needed = true;
  CHECK_EQUAL(*static_cast<volatile char*>(page.address()), 0);
  join(server);
}
