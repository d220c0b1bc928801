// Waits keep the kernel's rules for who is woken, when, and with what.
#include <sys/sem.h>
#include <sys/signalfd.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/futex.h"
#include "tests/programs/support/locks.h"
#include "tests/programs/support/other_threads.h"
#include "tests/programs/support/privileges.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/signals.h"

namespace {

// A message of one buffer, with room for the sender's credentials.
struct Message {
  Message(char* bytes, size_t size) : buffer{bytes, size} {}
  ucred& sender() { return *reinterpret_cast<ucred*>(control + CMSG_LEN(0)); }

  iovec buffer;
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(ucred))]{};
  msghdr header{nullptr, 0, &buffer, 1, control, sizeof control, 0};
};

// Waits with a deadline in the past at every depth, until the stack is used up.
int wait_ever_deeper(int depth) {  // NOLINT(misc-no-recursion)
  static Monitor monitor = kPlainMonitor;
  static constexpr timespec kPast{};
  volatile char frame[48];
  frame[0] = 0;
  pthread_mutex_lock(&monitor.mutex);
  pthread_cond_timedwait(&monitor.cond, &monitor.mutex, &kPast);
  pthread_mutex_unlock(&monitor.mutex);
  return depth < 1 << 20 ? wait_ever_deeper(depth + 1) + frame[0] : 0;
}

void run_in_vfork_child(void (*body)()) {
  const pid_t child = vfork();  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
  if (child == 0) {
    body();  // NOLINT(clang-analyzer-unix.Vfork)
    _exit(0);
  }
  CHECK_EQUAL(status_of(child), 0);
}

pthread_mutex_t contested = PTHREAD_MUTEX_INITIALIZER;
std::atomic<bool> is_held, is_wanted;

void hold_until_wanted() {
  lock(contested);
  is_held = true;
  WAIT_UNTIL(is_wanted);
  settle();
  unlock(contested);
}

void want_once_held() {
  WAIT_UNTIL(is_held);
  is_wanted = true;
  lock(contested);
  unlock(contested);
}

}  // namespace

// A sleep that began again at each signal would never end.
CASE(blocked_signal_keeps_timeout, BOUND("signalfd")) {
  const sigset_t set = block({SIGRTMIN});
  CHECK(signalfd(-1, &set, 0) >= 0);
  run_under_signals(SIGRTMIN, [] { CHECK_EQUAL(usleep(50'000), 0); });
}

CASE(blocked_signal_keeps_timeouts_of_sockets_and_shared_waits, BOUND("signalfd")) {
  const sigset_t set = block({SIGRTMIN});
  CHECK(signalfd(-1, &set, 0) >= 0);
  run_under_signals(SIGRTMIN, [] {
    const Channel channel = make_unix_pair();
    set_timeout(channel.in, SO_RCVTIMEO, kBriefMs);
    char byte = 0;
    CHECK_FAILS(read(channel.in, &byte, 1), EAGAIN);
    CHECK_FAILS(syscall(SYS_futex, &make_shared<uint32_t>(), FUTEX_WAIT, 0, &kBrief), ETIMEDOUT);
    const int semaphores = semget(IPC_PRIVATE, 1, 0600);
    sembuf take_one{0, -1, 0};
    if (semaphores >= 0) CHECK_FAILS(semtimedop(semaphores, &take_one, 1, &kBrief), EAGAIN);
    semctl(semaphores, 0, IPC_RMID);
    check_lasts_briefly([] { nanosleep(&kBrief, nullptr); });
  });
}

CASE(child_that_shares_the_table_replaces_a_socket_with_a_pipe) {
  use_a_thread();
  const Channel sockets = make_unix_pair();
  put(sockets.out);
  take(sockets.in);
  const Channel pipe = make_pipe();
  const auto child = static_cast<pid_t>(syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0));
  if (child == 0) _exit(dup2(pipe.in, sockets.in) == sockets.in ? 0 : 1);
  CHECK_EQUAL(status_of(child), 0);
  put_soon(pipe.out);
  take(sockets.in);
}

CASE(signalfd_is_readable_for_signals_that_calls_and_faults_raise) {
  sigset_t all;
  sigfillset(&all);
  CHECK_EQUAL(sigprocmask(SIG_BLOCK, &all, nullptr), 0);
  use_a_thread();
  pollfd readable{signalfd(-1, &all, SFD_NONBLOCK), POLLIN, 0};
  for (const int number : {SIGTERM, SIGPIPE, SIGURG, SIGXFSZ, SIGTRAP, SIGSYS}) {
    kill(getpid(), number);
    CHECK_EQUAL(poll(&readable, 1, -1), 1);
    signalfd_siginfo info{};
    CHECK_EQUAL(read(readable.fd, &info, sizeof info), sizeof info);
    CHECK_EQUAL(info.ssi_signo, number);
  }
}

// Each waiter has a set of its own, and one write wakes one of them.
CASE(epoll_exclusive) {
  const Channel channel = make_pipe();
  static std::atomic<int> woken;
  pid_t tids[8];
  for (pid_t& tid : tids) {
    tid = start_sleeper([&] {
            const int epoll = watch(channel.in, EPOLLIN | EPOLLET | EPOLLEXCLUSIVE);
            epoll_event event;
            CHECK_EQUAL(epoll_wait(epoll, &event, 1, -1), 1);
            ++woken;
            stay_idle(nullptr);
          }).tid;
  }
  settle();
  put(channel.out);
  WAIT_UNTIL(woken > 0);
  settle();
  for (const pid_t tid : tids) WAIT_UNTIL(is_asleep(tid));
  CHECK_EQUAL(woken, 1);
}

// Interpreters turn the fault into an exception, wherever it comes.
CASE(overflow_in_cond_wait) {
  const auto on_fault = [](int, siginfo_t*, void*) {
    CHECK_EQUAL(write(STDOUT_FILENO, "ok\n", 3), 3);
    _exit(0);
  };
  handle(SIGSEGV, on_fault, SA_ONSTACK);
  const auto overflow = [](void*) -> void* {
    const stack_t alternate{plenty, 0, 64 << 10};
    CHECK_EQUAL(sigaltstack(&alternate, nullptr), 0);
    wait_ever_deeper(0);
    return nullptr;
  };
  join(start_with_stack(overflow, 64 << 10));
  FAIL("the stack did not overflow");
}

// The splice holds the pipe's lock while it waits, so even a read that must not block does.
CASE(readers_behind_a_splice) {
  const Channel source = make_unix_pair();
  const Channel sink = make_pipe();
  const Sleeper forwarder = start_sleeper([&] {
    CHECK_EQUAL(splice(source.in, nullptr, sink.out, nullptr, 4096, 0), 0);
    close(sink.out);
  });
  const Threads readers(1100, [&](int) { CHECK_EQUAL(read(sink.in, plenty, 1), 0); });
  settle();
  sched_yield();
  close(source.out);
  join(forwarder.thread);
  readers.join();
}

CASE(credentials_on_every_byte) {
  constexpr long kSize = 1 << 20;
  need_capabilities(1 << CAP_SETUID | 1 << CAP_SETGID);
  const Channel channel = make_unix_pair();
  const int on = 1;
  CHECK_EQUAL(setsockopt(channel.in, SOL_SOCKET, SO_PASSCRED, &on, sizeof on), 0);
  const Sleeper sender = start_sleeper([&] {
    Message message(plenty, kSize);
    const cmsghdr credentials{CMSG_LEN(sizeof(ucred)), SOL_SOCKET, SCM_CREDENTIALS};
    memcpy(message.control, &credentials, sizeof credentials);
    message.sender() = {getpid(), kNobody, kNobody};
    CHECK_EQUAL(sendmsg(channel.out, &message.header, 0), kSize);
    CHECK_EQUAL(drain(channel.out), 0);  // so that it sleeps however much the socket holds
  });
  for (long total = 0; total < kSize;) {
    Message message(plenty + kSize, 1 << 16);
    const long count = recvmsg(channel.in, &message.header, 0);
    CHECK(count > 0);
    CHECK_EQUAL(message.sender().uid, kNobody);
    total += count;
  }
  close(channel.in);
  join(sender.thread);
}

CASE(requeue_pi_mismatch) {
  Word source{}, target{};
  const Sleeper waiter = start_sleeper([&] { wait_once(source); });
  CHECK_FAILS(futex(&source, FUTEX_CMP_REQUEUE_PI_PRIVATE, 1, 0L, &target, 0), EINVAL);
  CHECK_EQUAL(wake(source), 1);
  join(waiter.thread);
}

CASE(requeue_pi_to_shared, BOUND("shared_lock")) {
  static Word source;
  Word& target = make_shared<Word>();
  const Sleeper waiter = start_sleeper([&] {
    CHECK_EQUAL(futex(&source, FUTEX_WAIT_REQUEUE_PI, 0, nullptr, &target), 0);
    CHECK_EQUAL(target & FUTEX_TID_MASK, gettid());
  });
  WAIT_UNTIL(futex(&source, FUTEX_CMP_REQUEUE_PI, 1, 0L, &target, 0) == 1);
  join(waiter.thread);
}

CASE(vfork_childs_signal_wakes_a_conds_waiter) {
  static Monitor monitor = kPlainMonitor;
  static std::atomic<bool> is_ready;
  const pthread_t waiter = start([] {
    lock(monitor.mutex);
    is_wanted = true;
    while (!is_ready) pthread_cond_wait(&monitor.cond, &monitor.mutex);
    unlock(monitor.mutex);
  });
  WAIT_UNTIL(is_wanted);
  run_in_vfork_child([] {
    lock(monitor.mutex);
    is_ready = true;
    pthread_cond_signal(&monitor.cond);
    unlock(monitor.mutex);
  });
  join(waiter);
}

THREAD_CASE(epoll_sees_each_sigpipe_of_a_signalfd) {
  const sigset_t set = block({SIGPIPE});
  const int fd = signalfd(-1, &set, 0);
  const int epoll = watch(fd);
  for (int round = 0; round < 12; ++round) {
    const pthread_t sender = soon([] { kill(getpid(), SIGPIPE); });
    epoll_event event{};
    CHECK_EQUAL(epoll_wait(epoll, &event, 1, -1), 1);
    signalfd_siginfo record{};
    CHECK_EQUAL(read(fd, &record, sizeof record), sizeof record);
    join(sender);
  }
}

CASE(vfork_childs_unlock_wakes_a_thread) {
  const pthread_t thread = start(&want_once_held);
  run_in_vfork_child(hold_until_wanted);
  join(thread);
}

CASE(threads_unlock_wakes_a_vfork_child) {
  const pthread_t thread = start(&hold_until_wanted);
  WAIT_UNTIL(is_held);
  run_in_vfork_child(want_once_held);
  join(thread);
}
