// A page of zeros that is missing until a thread of the program supplies it.
#pragma once

#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "tests/programs/support/program.h"

class LazyPage {
 public:
  enum Faults { kOfTheKernelToo = 0, kOfTheProgram = UFFD_USER_MODE_ONLY };

  explicit LazyPage(Faults faults)
      : fd_(static_cast<int>(syscall(SYS_userfaultfd, O_NONBLOCK | faults))),
        address_(mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (fd_ < 0) skip("the kernel refuses userfaultfd");
    uffdio_api api{UFFD_API, 0, 0};
    CHECK_EQUAL(ioctl(fd_, UFFDIO_API, &api), 0);
    uffdio_register missing{range(), UFFDIO_REGISTER_MODE_MISSING, 0};
    CHECK_EQUAL(ioctl(fd_, UFFDIO_REGISTER, &missing), 0);
  }

  [[nodiscard]] char* address() const { return static_cast<char*>(address_); }

  void supply() const {
    uffdio_zeropage zeros{range(), 0, 0};
    CHECK(ioctl(fd_, UFFDIO_ZEROPAGE, &zeros) == 0 || errno == EEXIST);
  }

  // Waits for a fault, and ends it.
  void serve() const {
    pollfd faults{fd_, POLLIN, 0};
    for (uffd_msg fault{}; read(fd_, &fault, sizeof fault) < 0; poll(&faults, 1, -1)) {
      CHECK_EQUAL(errno, EAGAIN);
    }
    supply();
  }

 private:
  static constexpr size_t kSize = 4096;

  [[nodiscard]] uffdio_range range() const {
    return {reinterpret_cast<uintptr_t>(address_), kSize};
  }

  int fd_;
  void* address_;
};
