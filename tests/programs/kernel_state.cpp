// State that lives in the kernel's thread follows the thread that set it, is inherited by the
// threads and processes that it starts, and reaches no other.
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/fsuid.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/locks.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/signals.h"

namespace {

// One of several threads calls `change`, after which `read` must differ for it and its heirs only.
template <class Change, class Read>
void check_stays_with_its_thread(const Change& change, const Read& read) {
  const long before = read();
  const auto keeps = [&](long expected) {
    for (int i = 0; i < 15; ++i) {
      usleep(100);
      CHECK_EQUAL(read(), expected);
    }
  };
  pthread_barrier_t changed;
  pthread_barrier_init(&changed, nullptr, 5);
  Threads(5, [&](int index) {
    if (index == 0 && change() < 0) skip("the kernel does not permit the change");
    const long own = index == 0 ? read() : before;
    CHECK(index != 0 || own != before);
    pthread_barrier_wait(&changed);
    keeps(own);
    join(start([&] { keeps(own); }));
    CHECK_EQUAL(status_of(in_child([&] { CHECK_EQUAL(read(), own); })), 0);
  }).join();
  Threads(10, [&](int) { keeps(before); }).join();
  keeps(before);
}

int usable_cpus() {
  cpu_set_t cpus;
  CHECK_EQUAL(sched_getaffinity(0, sizeof cpus, &cpus), 0);
  return CPU_COUNT(&cpus);
}

cpu_set_t one_of_several_cpus() {
  if (usable_cpus() < 2) skip("needs two CPUs");
  cpu_set_t cpus{};
  CPU_SET(sched_getcpu(), &cpus);
  return cpus;
}

// Makes getpgid end in `verdict`.
long filter_getpgid(uint32_t verdict, int flags = 0) {
  sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpgid, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, verdict),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog program{4, code};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

// As browsers and virtual machine monitors do, on every thread.
void allow_clone_only_for_pthreads() {
  constexpr uint32_t kFlags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                              CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID |
                              CLONE_CHILD_CLEARTID;
  sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone3, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),  // a filter cannot read its flags
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kFlags, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog program{sizeof code / sizeof code[0], code};
  CHECK_EQUAL(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  CHECK_EQUAL(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program),
              0);
  CHECK_FAILS(fork(), EPERM);
}

long inode_of(const char* path) {
  struct stat about{};
  CHECK_EQUAL(stat(path, &about), 0);
  return about.st_ino;
}

long capabilities(long call) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, gettid()};
  __user_cap_data_struct sets[2]{};
  return syscall(call, &header, sets) < 0 ? -1L : sets[0].effective;
}

}  // namespace

CASE(affinity, BOUND("inherited sched_setaffinity")) {
  const cpu_set_t one = one_of_several_cpus();
  check_stays_with_its_thread([&] { return sched_setaffinity(0, sizeof one, &one); }, usable_cpus);
}

CASE(nice_value, BOUND("inherited setpriority")) {
  check_stays_with_its_thread([] { return setpriority(PRIO_PROCESS, gettid(), 19); },
                              [] { return getpriority(PRIO_PROCESS, 0); });
}

CASE(scheduling_policy, BOUND("inherited sched_setscheduler")) {
  const sched_param priority{};
  check_stays_with_its_thread(
      [&] { return -pthread_setschedparam(pthread_self(), SCHED_BATCH, &priority); },
      [] { return sched_getscheduler(0); });
}

CASE(io_priority, BOUND("inherited ioprio_set")) {
  constexpr int kThread = 1;
  constexpr int kBestEffortLowest = 2 << 13 | 7;
  check_stays_with_its_thread([] { return syscall(SYS_ioprio_set, kThread, 0, kBestEffortLowest); },
                              [] { return syscall(SYS_ioprio_get, kThread, 0); });
}

CASE(timer_slack) {
  check_stays_with_its_thread([] { return prctl(PR_SET_TIMERSLACK, 123'456L); },
                              [] { return prctl(PR_GET_TIMERSLACK); });
}

CASE(execution_domain, BOUND("inherited personality")) {
  check_stays_with_its_thread([] { return personality(ADDR_NO_RANDOMIZE | STICKY_TIMEOUTS); },
                              [] { return personality(0xffffffff); });
}

CASE(seccomp_filter, BOUND("inherited prctl")) {
  check_stays_with_its_thread([] { return filter_getpgid(SECCOMP_RET_ERRNO | EPERM); },
                              [] { return getpgid(0) < 0; });
}

CASE(unshared_working_directory, BOUND("inherited unshare")) {
  check_stays_with_its_thread([] { return unshare(CLONE_FS) | chdir("/"); },
                              [] { return inode_of("."); });
}

CASE(unshared_descriptor_table, BOUND("inherited unshare")) {
  const int fd = dup(0);
  check_stays_with_its_thread([&] { return unshare(CLONE_FILES) | close(fd); },
                              [&] { return fcntl(fd, F_GETFD); });
}

THREAD_CASE(unshared_descriptor_table_still_shares_the_files, BOUND("unshare")) {
  const Channel channel = make_pipe();
  put_soon(channel.out);
  take(channel.in);
  join(start([&] {
    CHECK_EQUAL(unshare(CLONE_FILES), 0);
    CHECK_EQUAL(fcntl(channel.in, F_SETFL, O_NONBLOCK), 0);
  }));
  CHECK_FAILS(read(channel.in, plenty, 1), EAGAIN);
}

CASE(uts_namespace, BOUND("inherited unshare")) {
  check_stays_with_its_thread([] { return unshare(CLONE_NEWUTS); },
                              [] { return inode_of("/proc/thread-self/ns/uts"); });
}

CASE(capability_sets, BOUND("capset inherited")) {
  if (capabilities(SYS_capget) == 0) skip("needs a capability");
  check_stays_with_its_thread([] { return capabilities(SYS_capset); },
                              [] { return capabilities(SYS_capget); });
}

CASE(user_id_set_behind_libcs_back, BOUND("inherited setresuid")) {
  need_root();
  check_stays_with_its_thread([] { return syscall(SYS_setresuid, -1, 65534, -1); }, geteuid);
}

CASE(file_system_user_id, BOUND("inherited setfsuid")) {
  need_root();
  check_stays_with_its_thread([] { return setfsuid(65534); }, [] { return setfsuid(-1); });
}

CASE(protection_key_rights) {
  const int key = pkey_alloc(0, 0);
  if (key < 0) skip("needs protection keys");
  check_stays_with_its_thread([&] { return pkey_set(key, PKEY_DISABLE_WRITE); },
                              [&] { return pkey_get(key); });
}

// No system call tells that rights differ, as the key is older than the threads.
CASE(protection_key_closed_before_the_first_thread) {
  const int key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
  if (key < 0) skip("needs protection keys");
  Turns turns;
  Threads(2, [&](int index) {
    CHECK_EQUAL(pkey_get(key), PKEY_DISABLE_ACCESS);
    if (index == 0) CHECK_EQUAL(pkey_set(key, 0), 0);
    for (int round = 0; round < 100; ++round) {
      turns.take(index, 2);
      CHECK_EQUAL(pkey_get(key), index == 0 ? 0 : PKEY_DISABLE_ACCESS);
    }
  }).join();
  CHECK_EQUAL(pkey_get(key), PKEY_DISABLE_ACCESS);
}

CASE(affinity_set_by_another_thread_or_an_attribute, BOUND("sched_setaffinity")) {
  const cpu_set_t one = one_of_several_cpus();
  static std::atomic<bool> pinned;
  const auto check_pinned = [](void* cpus) -> void* {
    WAIT_UNTIL(pinned);
    usleep(100);
    CHECK(usable_cpus() == 1 && CPU_ISSET(sched_getcpu(), static_cast<cpu_set_t*>(cpus)));
    return nullptr;
  };
  pthread_t thread = start(check_pinned, reinterpret_cast<long>(&one));
  CHECK_EQUAL(pthread_setaffinity_np(thread, sizeof one, &one), 0);
  pinned = true;
  join(thread);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setaffinity_np(&attributes, sizeof one, &one);
  CHECK_EQUAL(pthread_create(&thread, &attributes, check_pinned, const_cast<cpu_set_t*>(&one)), 0);
  join(thread);
  CHECK(usable_cpus() > 1);
}

CASE(state_from_before_the_first_thread_is_everyones) {
  CHECK_EQUAL(filter_getpgid(SECCOMP_RET_ERRNO | EPERM), 0);
  Threads(10, [](int) {
    settle();
    CHECK_FAILS(getpgid(0), EPERM);
  }).join();
}

CASE(synchronised_filter_reaches_every_thread, BOUND("prctl")) {
  pthread_barrier_t installed;
  pthread_barrier_init(&installed, nullptr, 6);
  Threads(6, [&](int index) {
    if (index == 5)
      CHECK_EQUAL(filter_getpgid(SECCOMP_RET_ERRNO | EPERM, SECCOMP_FILTER_FLAG_TSYNC), 0);
    pthread_barrier_wait(&installed);
    CHECK_FAILS(getpgid(0), EPERM);
  }).join();
}

THREAD_CASE(filter_for_pthreads_lets_state_be_inherited, BOUND("inherited prctl")) {
  CHECK_EQUAL(prctl(PR_SET_KEEPCAPS, 1), 0);
  allow_clone_only_for_pthreads();
  Threads(4, [](int) { CHECK_EQUAL(prctl(PR_GET_KEEPCAPS), 1); }).join();
}

THREAD_CASE(filter_for_pthreads_lets_new_threads_set_state, BOUND("prctl")) {
  allow_clone_only_for_pthreads();
  pthread_barrier_t changed;
  pthread_barrier_init(&changed, nullptr, 20);
  Threads(20, [&](int index) {
    CHECK_EQUAL(prctl(PR_SET_KEEPCAPS, index % 2), 0);
    pthread_barrier_wait(&changed);
    CHECK_EQUAL(prctl(PR_GET_KEEPCAPS), index % 2);
  }).join();
}

THREAD_CASE(filter_traps_into_the_programs_sigsys_handler, BOUND("prctl")) {
  handle(SIGSYS, [](int, siginfo_t* info, void* context) {
    CHECK(info->si_syscall == SYS_getpgid && info->si_errno == 5);
    CHECK_EQUAL(info->si_call_addr, registers_in(context)[REG_RIP]);
    registers_in(context)[REG_RAX] = registers_in(context)[REG_RDI] + 1;
  });
  CHECK_EQUAL(filter_getpgid(SECCOMP_RET_TRAP | 5), 0);
  for (int i = 0; i < 50; ++i) CHECK_EQUAL(getpgid(i), i + 1);
}

THREAD_CASE(io_uring_keeps_its_single_issuer, BOUND("io_uring_enter io_uring_setup")) {
  io_uring_params parameters{};
  parameters.flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN;
  const long ring = syscall(SYS_io_uring_setup, 4, &parameters);
  if (ring < 0) skip("needs io_uring");
  const auto enter = [&] { return syscall(SYS_io_uring_enter, ring, 1, 0, 0, nullptr, 0L); };
  const Threads others(4, [&](int) {
    settle();
    CHECK_FAILS(enter(), EEXIST);
  });
  for (int i = 0; i < 30; ++i) {
    usleep(500);
    CHECK_EQUAL(enter(), 0);
  }
  others.join();
}

THREAD_CASE(threads_after_pinned_ones_have_every_cpu, BOUND("sched_setaffinity setpriority")) {
  const int all = usable_cpus();
  const cpu_set_t one = one_of_several_cpus();
  for (int round = 0; round < 20; ++round) {
    Threads(4, [&](int) {
      CHECK_EQUAL(sched_setaffinity(0, sizeof one, &one), 0);
      CHECK_EQUAL(usable_cpus(), 1);
    }).join();
    Threads(4, [&](int) {
      CHECK_EQUAL(setpriority(PRIO_PROCESS, 0, 19), 0);
      CHECK_EQUAL(usable_cpus(), all);
    }).join();
  }
}

THREAD_CASE(owner_of_a_ring_starts_threads, BOUND("io_uring_setup")) {
  io_uring_params parameters{};
  if (syscall(SYS_io_uring_setup, 4, &parameters) < 0) skip("needs io_uring");
  std::atomic<int> finished = 0;
  Threads(50, [&](int) { ++finished; }).join();
  CHECK_EQUAL(finished, 50);
}

THREAD_CASE(tracer_stays_the_tracer_of_its_child, BOUND("ptrace")) {
  const pid_t child = in_child([] { pause(); });
  const bool attached =
      ptrace(PTRACE_ATTACH, child, 0, 0) == 0 && waitpid(child, nullptr, 0) == child;
  const auto peek = [&] {
    long message = 0;
    return ptrace(PTRACE_GETEVENTMSG, child, 0, &message);
  };
  for (int i = 0; attached && i < 10; ++i) {
    Threads(3, [&](int) { CHECK_FAILS(peek(), ESRCH); }).join();
    CHECK_EQUAL(peek(), 0);
  }
  kill(child, SIGKILL);
  if (!attached) skip("needs ptrace");
}

ROLE(has_slack_of_777) {
  CHECK_EQUAL(prctl(PR_GET_TIMERSLACK), 777);
  join(start([] { puts("ok"); }));
}

THREAD_CASE(timer_slack_outlasts_exec) {
  CHECK_EQUAL(prctl(PR_SET_TIMERSLACK, 777), 0);
  exec_role("has_slack_of_777");
}
