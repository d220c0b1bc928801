// An io_uring with one request at a time.
#pragma once

#include <linux/io_uring.h>
#include <sys/mman.h>

#include "tests/programs/support/program.h"

class Ring {
 public:
  Ring() : fd_(static_cast<int>(syscall(SYS_io_uring_setup, 1, &layout_))) {
    if (fd_ < 0 || (layout_.features & IORING_FEAT_SINGLE_MMAP) == 0) skip("needs io_uring");
    queues_ = static_cast<char*>(map(IORING_OFF_SQ_RING));
    request_ = static_cast<io_uring_sqe*>(map(IORING_OFF_SQES));
  }

  void submit(const io_uring_sqe& request) {
    *request_ = request;
    ++counter(layout_.sq_off.tail);
    CHECK_EQUAL(syscall(SYS_io_uring_enter, fd_, 1, 0, 0, nullptr, 0L), 1);
  }

  // Waits for the request, and gives its result or minus its error.
  int result() {
    CHECK_EQUAL(syscall(SYS_io_uring_enter, fd_, 0, 1, IORING_ENTER_GETEVENTS, nullptr, 0L), 0);
    std::atomic<uint32_t>& head = counter(layout_.cq_off.head);
    CHECK_EQUAL(counter(layout_.cq_off.tail), head + 1);
    const auto* completions = reinterpret_cast<io_uring_cqe*>(queues_ + layout_.cq_off.cqes);
    const int outcome = completions[head % layout_.cq_entries].res;
    ++head;
    return outcome;
  }

 private:
  void* map(off_t part) const {
    void* page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd_, part);
    CHECK(page != MAP_FAILED);
    return page;
  }

  std::atomic<uint32_t>& counter(uint32_t offset) {
    return *reinterpret_cast<std::atomic<uint32_t>*>(queues_ + offset);
  }

  io_uring_params layout_{};
  int fd_;
  char* queues_;
  io_uring_sqe* request_;
};
