// Each call that weft answers itself, given a pointer that it cannot use, fails with EFAULT. Every
// try has a process of its own, so that one run names all that crash or hang.
#include <linux/sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/futex.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/signals.h"

namespace {

constexpr long kSetSize = 8;  // the kernel's sigset_t

// Good arguments to go with the bad one.
struct Props {
  explicit Props(void* bad) : bad_part{bad, 1} {
    put(pipe.out);
    put(socket.out);
    listener.new_client();
    block({SIGUSR1});
    raise(SIGUSR1);
  }

  Channel pipe = make_pipe();  // both have a byte to read
  Channel socket = make_unix_pair();
  Channel idle = make_unix_pair();
  Endpoint listener = make_listener(AF_UNIX);  // has a connection to accept
  int epoll = watch(pipe.in);
  int word = 0;
  socklen_t size = sizeof(sockaddr_storage);
  timespec brief{0, 1000};
  sigset_t pending = set_of({SIGUSR1});
  char room[256] = {};
  iovec bad_part;
  msghdr bad_data{nullptr, 0, &bad_part, 1, nullptr, 0, 0};
  msghdr bad_parts{nullptr, 0, static_cast<iovec*>(bad_part.iov_base), 1, nullptr, 0, 0};
  struct {
    void* set;
    long size;
  } bad_mask{bad_part.iov_base, kSetSize};
};

struct Try {
  const char* text;
  bool writes;  // so read-only memory is bad too
  long (*call)(Props& p, void* bad);
};

// Six arguments always, so that those left out are zero.
template <class... Arguments>
long call(long number, Arguments... arguments) {
  const long words[6] = {
      (long)arguments...};  // NOLINT(modernize-avoid-c-style-cast): numbers and pointers
  return syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

#define TRY(writes, name, ...)                                      \
  Try {                                                             \
    #name "(" #__VA_ARGS__ ")", writes,                             \
        []([[maybe_unused]] Props& p, [[maybe_unused]] void* bad) { \
          return call(SYS_##name, __VA_ARGS__);                     \
        }                                                           \
  }
#define READS(...) TRY(false, __VA_ARGS__)
#define WRITES(...) TRY(true, __VA_ARGS__)

constexpr Try kTries[] = {
    READS(futex, bad, FUTEX_WAIT_PRIVATE, 0, &p.brief),
    READS(futex, bad, FUTEX_WAIT, 0, &p.brief),
    READS(futex, bad, FUTEX_WAKE, 1),
    READS(futex, &p.word, FUTEX_WAIT_PRIVATE, 0, bad),
    READS(futex, &p.word, FUTEX_WAIT_BITSET_PRIVATE, 0, bad, 0, -1),
    READS(futex, bad, FUTEX_CMP_REQUEUE_PRIVATE, 1, 1, &p.word, 0),
    WRITES(futex, &p.word, FUTEX_WAKE_OP_PRIVATE, 1, 1, bad, FUTEX_OP(FUTEX_OP_SET, 1, 0, 0)),
    WRITES(futex, bad, FUTEX_LOCK_PI_PRIVATE),
    WRITES(futex, bad, FUTEX_TRYLOCK_PI_PRIVATE),
    READS(futex, bad, FUTEX_UNLOCK_PI_PRIVATE),
    READS(futex, &p.word, FUTEX_LOCK_PI_PRIVATE, 0, bad),
    WRITES(get_robust_list, 0, bad, p.room),

    READS(nanosleep, bad),
    READS(clock_nanosleep, CLOCK_MONOTONIC, 0, bad),
    READS(clock_nanosleep, CLOCK_REALTIME, TIMER_ABSTIME, bad),
    WRITES(clock_gettime, CLOCK_THREAD_CPUTIME_ID, bad),
    WRITES(getrusage, RUSAGE_THREAD, bad),
    READS(timer_create, CLOCK_MONOTONIC, bad, p.room),

    READS(rt_sigaction, SIGUSR2, bad, 0, kSetSize),
    WRITES(rt_sigaction, SIGUSR2, 0, bad, kSetSize),
    READS(rt_sigprocmask, SIG_BLOCK, bad, 0, kSetSize),
    WRITES(rt_sigprocmask, SIG_BLOCK, 0, bad, kSetSize),
    WRITES(rt_sigpending, bad, kSetSize),
    READS(rt_sigsuspend, bad, kSetSize),
    READS(rt_sigtimedwait, bad, 0, &p.brief, kSetSize),
    WRITES(rt_sigtimedwait, &p.pending, bad, &p.brief, kSetSize),
    READS(rt_sigtimedwait, &p.pending, 0, bad, kSetSize),
    READS(rt_sigqueueinfo, getpid(), SIGUSR1, bad),
    READS(rt_tgsigqueueinfo, getpid(), gettid(), SIGUSR1, bad),
    READS(sigaltstack, bad),
    WRITES(sigaltstack, 0, bad),
    READS(signalfd4, -1, bad, kSetSize),
    WRITES(read, call(SYS_signalfd4, -1, &p.pending, kSetSize), bad, 128),

    WRITES(poll, bad, 1, 1),
    WRITES(ppoll, bad, 1, &p.brief),
    READS(ppoll, 0, 0, bad),
    READS(ppoll, 0, 0, &p.brief, bad, kSetSize),
    WRITES(select, 1, bad, 0, 0, p.room),
    WRITES(select, 1, 0, 0, bad, &p.brief),
    READS(select, 0, 0, 0, 0, bad),
    WRITES(pselect6, 1, 0, bad, 0, &p.brief),
    READS(pselect6, 0, 0, 0, 0, bad),
    READS(pselect6, 0, 0, 0, 0, &p.brief, bad),
    READS(pselect6, 0, 0, 0, 0, &p.brief, &p.bad_mask),
    WRITES(epoll_wait, p.epoll, bad, 1, -1),
    READS(epoll_pwait, p.epoll, p.room, 1, -1, bad, kSetSize),
    READS(epoll_pwait2, p.epoll, p.room, 1, bad),
    READS(epoll_ctl, p.epoll, EPOLL_CTL_ADD, p.idle.in, bad),

    WRITES(read, p.pipe.in, bad, 1),
    WRITES(read, p.socket.in, bad, 1),
    READS(write, p.pipe.out, bad, 1),
    READS(write, p.socket.out, bad, 1),
    READS(readv, p.idle.in, bad, 1),
    WRITES(readv, p.pipe.in, &p.bad_part, 1),
    READS(writev, p.pipe.out, bad, 1),
    READS(writev, p.socket.out, bad, 1),
    READS(writev, p.socket.out, &p.bad_part, 1),
    READS(preadv2, p.pipe.in, bad, 1, -1),
    READS(pwritev2, p.pipe.out, bad, 1, -1),
    WRITES(recvfrom, p.socket.in, bad, 1, MSG_WAITALL),
    WRITES(recvfrom, p.socket.in, p.room, 1, 0, p.room, bad),
    READS(sendto, p.socket.out, bad, 1),
    READS(sendto, p.socket.out, p.room, 1, 0, bad, 16),
    READS(recvmsg, p.idle.in, bad),
    READS(recvmsg, p.idle.in, &p.bad_parts, MSG_WAITALL),
    WRITES(recvmsg, p.socket.in, &p.bad_data),
    READS(sendmsg, p.socket.out, bad),
    READS(sendmsg, p.socket.out, &p.bad_parts),
    READS(sendmsg, p.socket.out, &p.bad_data),
    READS(recvmmsg, p.idle.in, bad, 1),
    READS(recvmmsg, p.socket.in, p.room, 1, 0, bad),
    READS(sendmmsg, p.socket.out, bad, 1),
    READS(connect, p.listener.new_socket(), bad, 16),
    WRITES(accept4, p.listener.fd, bad, &p.size),
    WRITES(accept4, p.listener.fd, p.room, bad),
    READS(setsockopt, p.socket.in, SOL_SOCKET, SO_RCVTIMEO, bad, sizeof(timeval)),
    READS(ioctl, p.socket.in, FIONBIO, bad),

    READS(clone3, bad, sizeof(clone_args)),
    READS(prctl, PR_SET_NAME, bad),
    WRITES(prctl, PR_GET_NAME, bad),
    READS(sched_setaffinity, 0, 128, bad),
    WRITES(sched_getaffinity, gettid(), 1024, bad),
    WRITES(getcpu, bad),
    READS(openat, AT_FDCWD, bad),
    READS(execve, bad),
};

bool gives_efault(const Try& attempt, void* bad) {
  alarm(20);
  Props props(bad);
  // A kernel may be too old for the call.
  return attempt.call(props, bad) == -1 && (errno == EFAULT || errno == ENOSYS);
}

void try_all(void* bad, bool readable) {
  int failures = 0;
  for (const Try& attempt : kTries) {
    if (readable && !attempt.writes) continue;
    const int status = status_after([&] { _exit(gives_efault(attempt, bad) ? 0 : 1); });
    if (status == 0) continue;
    fprintf(stderr, "%s: %s\n", attempt.text, status < 0 ? strsignal(-status) : "no EFAULT");
    ++failures;
  }
  CHECK_EQUAL(failures, 0);
}

}  // namespace

THREAD_CASE(bad_pointer_to_no_access, BOUND("signalfd"), IN_CHILDREN_TOO) {
  try_all(map_pages(4096, PROT_NONE), false);
}
THREAD_CASE(bad_pointer_to_read_only, BOUND("signalfd"), IN_CHILDREN_TOO) {
  try_all(map_pages(4096, PROT_READ), true);
}
// Using this one raises a general protection fault, which names no address.
THREAD_CASE(bad_pointer_not_canonical, BOUND("signalfd"), IN_CHILDREN_TOO) {
  try_all(reinterpret_cast<void*>(1UL << 63), false);
}
// Reading this one raises SIGBUS.
THREAD_CASE(bad_pointer_past_end_of_file, BOUND("signalfd"), IN_CHILDREN_TOO) {
  try_all(mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0),
          false);
}
