// Seccomp filters that judge a call by its number.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

#include "tests/programs/support/program.h"

using Calls = std::initializer_list<uint32_t>;

inline constexpr int kAllThreads = SECCOMP_FILTER_FLAG_TSYNC;

class Filter {
 public:
  Filter(Calls calls, uint32_t verdict, uint32_t otherwise = SECCOMP_RET_ALLOW) {
    add(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)));
    for (const uint32_t call : calls) {
      add(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
      add(BPF_STMT(BPF_RET | BPF_K, verdict));
    }
    add(BPF_STMT(BPF_RET | BPF_K, otherwise));
  }

  // Gives what the call gives.
  long try_install(int flags = 0) {
    const sock_fprog program{size_, code_};
    CHECK_EQUAL(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    const long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    if (result < 0 && errno == ENOSYS) skip("needs seccomp");
    return result;
  }

  void install(int flags = 0) { CHECK_EQUAL(try_install(flags), 0); }

 private:
  static constexpr uint16_t kLongest = 64;

  void add(const sock_filter& instruction) {
    CHECK(size_ < kLongest);
    code_[size_++] = instruction;
  }

  sock_filter code_[kLongest]{};
  uint16_t size_ = 0;
};

inline Filter refusing(Calls calls) { return {calls, SECCOMP_RET_ERRNO | EPERM}; }
inline Filter killing_for(Calls calls) { return {calls, SECCOMP_RET_KILL_PROCESS}; }
inline Filter killing_for_all_but(Calls calls) {
  return {calls, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS};
}
