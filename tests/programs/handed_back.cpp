// One thread installs a seccomp filter on all threads, at a moment that the others do not choose.
// They notice nothing: locks keep their owners, ids stay good and calls in progress go on.
#include <dlfcn.h>
#include <link.h>
#include <semaphore.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <threads.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/filters.h"
#include "tests/programs/support/locks.h"
#include "tests/programs/support/other_threads.h"
#include "tests/programs/support/privileges.h"
#include "tests/programs/support/signals.h"

namespace {

#define HANDED_BACK GIVEN_BACK("seccomp filter"), BOUND("prctl")

std::atomic<bool> confined;

// The program does without these calls, but a scheduler of fibers could not.
void confine_all() {
  refusing({SYS_epoll_create1, SYS_timerfd_settime}).install(kAllThreads);
  confined = true;
}

void check_is_confined() { CHECK_FAILS(epoll_create1(0), EPERM); }

// A thread that does `before`, sleeps while the filter comes, and does `after` when it is finished.
class Witness {
 public:
  template <class Before, class After>
  Witness(const Before& before, const After& after)
      : sleeper_(start_sleeper(before, [after, go = go_.in] {
          take(go);
          check_is_confined();
          after();
        })) {}

  pthread_t thread() const { return sleeper_.thread; }
  void release() const { put(go_.out); }
  void finish() const {
    release();
    join(thread());
  }

 private:
  const Channel go_ = make_pipe();
  const Sleeper sleeper_;
};

void nothing() {}

// Each kind of lock can be taken and released, and can tell its owner from other threads.

template <int Type, bool Robust = false, bool InheritsPriority = false>
struct Mutex {
  Mutex() { initialize(mutex, {Type, Robust, InheritsPriority}); }
  void acquire() { lock(mutex); }
  void release() { unlock(mutex); }
  void check_is_mine() {
    CHECK_EQUAL(pthread_mutex_lock(&mutex), Type == PTHREAD_MUTEX_RECURSIVE ? 0 : EDEADLK);
    if (Type == PTHREAD_MUTEX_RECURSIVE) unlock(mutex);
  }
  void check_is_anothers() {
    CHECK_EQUAL(pthread_mutex_trylock(&mutex), EBUSY);
    CHECK_EQUAL(pthread_mutex_unlock(&mutex), EPERM);
  }

  pthread_mutex_t mutex;
};

using RecursiveMutex = Mutex<PTHREAD_MUTEX_RECURSIVE>;
using CheckingMutex = Mutex<PTHREAD_MUTEX_ERRORCHECK>;
using RobustMutex = Mutex<PTHREAD_MUTEX_ERRORCHECK, true>;
using InheritingMutex = Mutex<PTHREAD_MUTEX_ERRORCHECK, false, true>;

struct C11Mutex {
  C11Mutex() { CHECK_EQUAL(mtx_init(&mutex, mtx_plain | mtx_recursive), thrd_success); }
  void acquire() { CHECK_EQUAL(mtx_lock(&mutex), thrd_success); }
  void release() { CHECK_EQUAL(mtx_unlock(&mutex), thrd_success); }
  void check_is_mine() {
    acquire();
    release();
  }
  void check_is_anothers() { CHECK_EQUAL(mtx_trylock(&mutex), thrd_busy); }

  mtx_t mutex;
};

struct WriteLock {
  void acquire() { CHECK_EQUAL(pthread_rwlock_wrlock(&rwlock), 0); }
  void release() { CHECK_EQUAL(pthread_rwlock_unlock(&rwlock), 0); }
  void check_is_mine() { CHECK_EQUAL(pthread_rwlock_rdlock(&rwlock), EDEADLK); }
  void check_is_anothers() { CHECK_EQUAL(pthread_rwlock_tryrdlock(&rwlock), EBUSY); }

  pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
};

// The thread that installs the filter holds one lock, and a sleeping thread holds the other.
template <class Lock, int Waiters = 0>
void check_is_held_across() {
  Lock locks[2];
  std::atomic<bool> released[2]{};
  const auto check_owners = [&](int which) {
    locks[which].check_is_mine();
    locks[1 - which].check_is_anothers();
  };
  const auto pass_through = [&](int which) {
    locks[which].acquire();
    CHECK(released[which]);
    locks[which].check_is_mine();
    locks[which].release();
  };
  const auto release = [&](int which) {
    released[which] = true;
    locks[which].release();
  };
  const Witness holder([&] { locks[1].acquire(); },
                       [&] {
                         check_owners(1);
                         release(1);
                       });
  locks[0].acquire();
  pthread_t waiters[Waiters + 1]{};
  for (int i = 0; i < Waiters; ++i)
    waiters[i] = start_sleeper([&, i] { pass_through(i % 2); }).thread;
  confine_all();
  check_owners(0);
  join(start([&] {
    for (Lock& held : locks) held.check_is_anothers();
  }));
  holder.finish();
  release(0);
  for (int i = 0; i < Waiters; ++i) join(waiters[i]);
  Threads(2, pass_through).join();
}

// Runs `body` with the lock on the loader's list of objects, which is recursive.
template <class Body>
void with_the_loaders_lock(Body body) {
  const auto visit = [](dl_phdr_info*, size_t, void* its_body) {
    (*static_cast<Body*>(its_body))();
    return 1;
  };
  CHECK_EQUAL(dl_iterate_phdr(visit, &body), 1);
}

void check_loader_works() {
  join(start([] { with_the_loaders_lock(&nothing); }));
  CHECK_THAT(dlopen("plugin.so", RTLD_NOW) != nullptr, dlerror());
}

template <int Count>
void check_tids_stay_good() {
  pid_t tids[Count]{};
  std::atomic<pid_t> addressee{};
  sem_t answered;
  sem_init(&answered, 0, 0);
  pthread_barrier_t step;
  pthread_barrier_init(&step, nullptr, Count + 1);
  const Threads threads(Count, [&](int index) {
    tids[index] = gettid();
    const sigset_t set = block({SIGUSR1});
    pthread_barrier_wait(&step);
    CHECK_EQUAL(sigwaitinfo(&set, nullptr), SIGUSR1);
    CHECK_EQUAL(addressee, tids[index]);
    CHECK_EQUAL(gettid(), tids[index]);
    CHECK_EQUAL(syscall(SYS_gettid), tids[index]);
    check_is_confined();
    sem_post(&answered);
  });
  pthread_barrier_wait(&step);
  const pid_t own = gettid();
  confine_all();
  CHECK_EQUAL(gettid(), own);
  for (const pid_t tid : tids) {
    addressee = tid;
    CHECK_EQUAL(tgkill(getpid(), tid, SIGUSR1), 0);
    CHECK_EQUAL(sem_wait(&answered), 0);
  }
  threads.join();
}

constexpr long kTransfer = 4 << 20;

// No part of it repeats at a distance that a buffer might have.
char* make_pattern() {
  for (long i = 0; i < kTransfer; ++i) plenty[i] = static_cast<char>(i % 251);
  return plenty;
}

// `send(fd, bytes)` has filled the channel and waits for room when the filter comes.
template <class Send>
void check_sends_everything(const Send& send) {
  char* const pattern = make_pattern();
  const Channel channels[] = {make_pipe(), make_unix_pair()};
  const auto start_sender = [&](int fd) {
    return start_sleeper([=] { CHECK(send(fd, pattern) == kTransfer && close(fd) == 0); }).thread;
  };
  const pthread_t senders[] = {start_sender(channels[0].out), start_sender(channels[1].out)};
  confine_all();
  for (const Channel& channel : channels) {
    char part[65536];
    long total = 0;
    for (long count; (count = read(channel.in, part, sizeof part)) != 0; total += count) {
      CHECK(count > 0 && memcmp(part, pattern + total, count) == 0);
    }
    CHECK_EQUAL(total, kTransfer);
  }
  for (const pthread_t sender : senders) join(sender);
}

// Repeats a brief wait until the filter has come, so that it comes during one.
template <class Wait>
pthread_t keep_timing_out(const Wait& wait) {
  return start_sleeper([=] {
           while (!confined) check_lasts_briefly([&] { CHECK_EQUAL(wait(), 0); });
         })
      .thread;
}

}  // namespace

CASE(recursive_mutex, HANDED_BACK) { check_is_held_across<RecursiveMutex>(); }
CASE(error_checking_mutex, HANDED_BACK) { check_is_held_across<CheckingMutex>(); }
CASE(robust_mutex, HANDED_BACK) { check_is_held_across<RobustMutex>(); }
CASE(priority_inheriting_mutex, HANDED_BACK) { check_is_held_across<InheritingMutex>(); }
CASE(c11_recursive_mutex, HANDED_BACK) { check_is_held_across<C11Mutex>(); }
CASE(write_lock, HANDED_BACK) { check_is_held_across<WriteLock>(); }

THREAD_CASE(recursive_mutex_with_waiters, HANDED_BACK) {
  check_is_held_across<RecursiveMutex, 4>();
}
THREAD_CASE(error_checking_mutex_with_waiters, HANDED_BACK) {
  check_is_held_across<CheckingMutex, 4>();
}
THREAD_CASE(robust_mutex_with_waiters, HANDED_BACK) { check_is_held_across<RobustMutex, 4>(); }
THREAD_CASE(priority_inheriting_mutex_with_waiters, HANDED_BACK) {
  check_is_held_across<InheritingMutex, 4>();
}
THREAD_CASE(c11_recursive_mutex_with_waiters, HANDED_BACK) { check_is_held_across<C11Mutex, 4>(); }
THREAD_CASE(write_lock_with_waiters, HANDED_BACK) { check_is_held_across<WriteLock, 4>(); }

CASE(owner_of_robust_mutexes_ends_afterwards, HANDED_BACK) {
  RobustMutex awaited, unnoticed;
  const Witness owner(
      [&] {
        awaited.acquire();
        unnoticed.acquire();
      },
      &nothing);
  const Sleeper heir = start_sleeper([&] { recover(awaited.mutex); });
  confine_all();
  owner.finish();
  join(heir.thread);
  recover(unnoticed.mutex);
}

CASE(another_thread_holds_the_loaders_lock, HANDED_BACK) {
  const Channel go = make_pipe();
  const Sleeper holder = start_sleeper([&] {
    with_the_loaders_lock([&] {
      take(go.in);
      with_the_loaders_lock(check_is_confined);
    });
  });
  const Sleeper waiter = start_sleeper([] { with_the_loaders_lock(check_is_confined); });
  confine_all();
  put(go.out);
  join(holder.thread);
  join(waiter.thread);
  check_loader_works();
}

THREAD_CASE(installer_holds_the_loaders_lock, HANDED_BACK) {
  with_the_loaders_lock([] {
    confine_all();
    with_the_loaders_lock(&nothing);
  });
  check_loader_works();
}

THREAD_CASE(tids_stay_good, HANDED_BACK) { check_tids_stay_good<4>(); }
CASE(tids_of_400_threads_stay_good, HANDED_BACK) { check_tids_stay_good<400>(); }

CASE(cached_cpu_clock_stays_readable, HANDED_BACK) {
  constexpr double kWorkMs = 10;
  const Witness worker([] { compute_for(kWorkMs); },
                       [] { CHECK(now_ms(CLOCK_THREAD_CPUTIME_ID) >= kWorkMs); });
  clockid_t clock = 0;
  CHECK_EQUAL(pthread_getcpuclockid(worker.thread(), &clock), 0);
  const double before = now_ms(clock);
  confine_all();
  CHECK(before >= kWorkMs && now_ms(clock) >= before);
  CHECK_EQUAL(pthread_getcpuclockid(worker.thread(), &clock), 0);
  CHECK(now_ms(clock) >= before);
  worker.finish();
}

CASE(cpu_clocks_never_go_backwards, HANDED_BACK) {
  std::atomic<int> warm{};
  Threads(4, [&](int index) {
    clockid_t clocks[] = {0, CLOCK_THREAD_CPUTIME_ID, CLOCK_PROCESS_CPUTIME_ID};
    CHECK_EQUAL(pthread_getcpuclockid(pthread_self(), &clocks[0]), 0);
    double last[3]{};
    const auto read_clocks = [&] {
      for (int i = 0; i < 3; ++i) {
        const double now = now_ms(clocks[i]);
        CHECK(now >= last[i]);
        last[i] = now;
      }
    };
    compute_for(5);
    read_clocks();
    if (++warm == 4) confine_all();
    while (!confined) {
      read_clocks();
      if (index % 2 == 0) usleep(100);
    }
    for (const double goal = last[0] + 1; last[0] < goal;) read_clocks();
  }).join();
}

CASE(threads_can_be_signalled, HANDED_BACK) {
  handle(SIGUSR1, note);
  const Sleeper sleeper = start_sleeper([] { CHECK_FAILS(pause(), EINTR); });
  confine_all();
  CHECK_EQUAL(pthread_kill(sleeper.thread, SIGUSR1), 0);
  join(sleeper.thread);
  CHECK(handled == 1 && handled_by == sleeper.tid);
}

CASE(threads_can_be_cancelled, HANDED_BACK) {
  const Channel idle = make_pipe();
  Monitor monitor = kPlainMonitor;
  sem_t never;
  sem_init(&never, 0, 0);
  const Sleeper sleepers[] = {
      start_sleeper([&] { take(idle.in); }), start_sleeper([&] { sem_wait(&never); }),
      start_sleeper([&] { monitor.wait(); }), start_sleeper([] { sleep(1000); })};
  confine_all();
  for (const Sleeper& sleeper : sleepers) {
    CHECK_EQUAL(pthread_cancel(sleeper.thread), 0);
    CHECK(join(sleeper.thread) == PTHREAD_CANCELED);
  }
}

CASE(threads_can_be_named, HANDED_BACK) {
  const Witness other(&nothing, [] {
    char name[16] = "";
    CHECK(prctl(PR_GET_NAME, name) == 0 && strcmp(name, "renamed") == 0);
  });
  confine_all();
  char name[16] = "";
  CHECK_EQUAL(pthread_setname_np(other.thread(), "renamed"), 0);
  CHECK_EQUAL(pthread_getname_np(other.thread(), name, sizeof name), 0);
  CHECK_THAT(strcmp(name, "renamed") == 0, name);
  other.finish();
}

CASE(threads_can_be_joined_and_detached, HANDED_BACK) {
  std::atomic<pid_t> ended_tid{}, detached_tid{};
  const pthread_t ended = start([&] { ended_tid = gettid(); });
  WAIT_UNTIL(ended_tid != 0);
  wait_until_gone(ended_tid);
  const Witness awaited(&nothing, [] { pthread_exit(plenty); });
  const Sleeper joiner = start_sleeper([&] { CHECK(join(awaited.thread()) == plenty); });
  const Witness detached([&] { detached_tid = gettid(); }, &nothing);
  confine_all();
  join(ended);
  CHECK_EQUAL(pthread_tryjoin_np(detached.thread(), nullptr), EBUSY);
  CHECK_EQUAL(pthread_detach(detached.thread()), 0);
  detached.release();
  wait_until_gone(detached_tid);
  awaited.release();
  join(joiner.thread);
  Threads(8, [](int) { check_is_confined(); }).join();  // on the stacks of the others
}

// Only root can change its id, but the call goes to every thread for anyone.
THREAD_CASE(seteuid_reaches_every_thread, HANDED_BACK) {
  const uid_t own = geteuid();
  const uid_t user = own == 0 ? kNobody : own;
  const auto check_user = [=] { CHECK_EQUAL(geteuid(), user); };
  const Witness earlier[] = {{&nothing, check_user}, {&nothing, check_user}};
  std::atomic<bool> changed{};
  const pthread_t spinner = start([&] {
    spin_until(changed);
    check_user();
  });
  confine_all();
  const Witness later(&nothing, check_user);
  CHECK_EQUAL(seteuid(user), 0);
  changed = true;
  join(spinner);
  for (const Witness& witness : earlier) witness.finish();
  later.finish();
  CHECK_EQUAL(number_after(strstr(text_of("/proc/self/status"), "Uid:\t") + 5, "\t", 10), user);
  CHECK_EQUAL(seteuid(own), 0);
}

CASE(masks_and_pending_signals_are_kept, HANDED_BACK) {
  const auto prepare = [](int own) {
    block({own, SIGRTMIN});
    raise(own);
    for (int i = 0; i < 3; ++i) pthread_sigqueue(pthread_self(), SIGRTMIN, {.sival_int = own + i});
  };
  const auto check = [](int own, int others) {
    CHECK(is_blocked(own) && is_pending(own) && !is_blocked(others) && !is_pending(others));
    const sigset_t queued = set_of({SIGRTMIN});
    for (int i = 0; i < 3; ++i) {
      siginfo_t info{};
      CHECK_EQUAL(sigwaitinfo(&queued, &info), SIGRTMIN);
      CHECK_EQUAL(info.si_value.sival_int, own + i);
    }
    CHECK(!is_pending(SIGRTMIN) && is_pending(SIGHUP));
    unblock({own});
    CHECK(handled_by == gettid() && last_signal.si_signo == own);
  };
  handle(SIGUSR1, note);
  handle(SIGUSR2, note);
  block({SIGHUP});
  const Witness other([&] { prepare(SIGUSR2); }, [&] { check(SIGUSR2, SIGUSR1); });
  prepare(SIGUSR1);
  kill(getpid(), SIGHUP);
  confine_all();
  CHECK_EQUAL(handled, 0);
  check(SIGUSR1, SIGUSR2);
  other.finish();
  CHECK_EQUAL(handled, 2);
}

CASE(alternate_stacks_are_kept, HANDED_BACK) {
  constexpr size_t kSize = 64 << 10;
  static thread_local char* own;
  const auto prepare = [](int index) {
    own = plenty + index * kSize;
    const stack_t stack{own, 0, kSize};
    CHECK_EQUAL(sigaltstack(&stack, nullptr), 0);
  };
  const auto check = [] {
    stack_t stack{};
    CHECK(sigaltstack(nullptr, &stack) == 0 && stack.ss_sp == own);
    CHECK_EQUAL(stack.ss_flags, own == nullptr ? SS_DISABLE : 0);
    if (own != nullptr) raise(SIGUSR1);
  };
  const auto on_signal = [](int, siginfo_t*, void*) {
    const char* frame = static_cast<char*>(__builtin_frame_address(0));
    CHECK(frame > own && frame < own + kSize);
    ++handled;
  };
  handle(SIGUSR1, on_signal, SA_ONSTACK);
  const Witness with([&] { prepare(1); }, check);
  const Witness without(&nothing, check);
  prepare(0);
  confine_all();
  check();
  with.finish();
  without.finish();
  CHECK_EQUAL(handled, 2);
}

CASE(names_and_timer_slack_are_kept, HANDED_BACK) {
  const auto prepare = [](const char* name, long slack) {
    CHECK(prctl(PR_SET_NAME, name) == 0 && prctl(PR_SET_TIMERSLACK, slack) == 0);
  };
  const auto check = [](const char* expected, long slack) {
    char name[16] = "";
    CHECK_THAT(prctl(PR_GET_NAME, name) == 0 && strcmp(name, expected) == 0, name);
    CHECK_EQUAL(prctl(PR_GET_TIMERSLACK), slack);
  };
  const Witness first([&] { prepare("first", 11'000); }, [&] { check("first", 11'000); });
  const Witness second([&] { prepare("second", 22'000); }, [&] { check("second", 22'000); });
  prepare("main", 33'000);
  confine_all();
  check("main", 33'000);
  first.finish();
  second.finish();
}

CASE(handler_in_progress_returns, HANDED_BACK) {
  static const Channel go = make_pipe();
  handle(SIGUSR1, [](int, siginfo_t*, void*) {
    ++handled;
    take(go.in);
    CHECK(is_blocked(SIGUSR1));
  });
  const Sleeper sleeper = start_sleeper([] {
    CHECK_FAILS(pause(), EINTR);
    CHECK(!is_blocked(SIGUSR1));
    check_is_confined();
  });
  pthread_kill(sleeper.thread, SIGUSR1);
  WAIT_UNTIL(handled == 1 && is_asleep(sleeper.tid));
  confine_all();
  put(go.out);
  join(sleeper.thread);
}

CASE(write_in_progress_is_completed, HANDED_BACK) {
  check_sends_everything([](int fd, char* bytes) { return write(fd, bytes, kTransfer); });
}

CASE(writev_in_progress_is_completed, HANDED_BACK) {
  check_sends_everything([](int fd, char* bytes) {
    const iovec parts[] = {
        {bytes, 1000}, {bytes + 1000, kTransfer - 3000}, {bytes + kTransfer - 2000, 2000}};
    return writev(fd, parts, 3);
  });
}

CASE(receive_of_everything_in_progress_is_completed, HANDED_BACK) {
  constexpr long kFirst = 1000;
  const char* pattern = make_pattern();
  char* received = plenty + kTransfer;
  const Channel channel = make_unix_pair();
  CHECK_EQUAL(write(channel.out, pattern, kFirst), kFirst);
  const Sleeper receiver = start_sleeper(
      [&] { CHECK_EQUAL(recv(channel.in, received, kTransfer, MSG_WAITALL), kTransfer); });
  confine_all();
  CHECK_EQUAL(write(channel.out, pattern + kFirst, kTransfer - kFirst), kTransfer - kFirst);
  join(receiver.thread);
  CHECK(memcmp(received, pattern, kTransfer) == 0);
}

CASE(sleeps_in_progress_last_their_time, HANDED_BACK) {
  const pthread_t sleepers[] = {
      keep_timing_out([] { return nanosleep(&kBrief, nullptr); }), keep_timing_out([] {
        const timespec deadline = after_ms(CLOCK_MONOTONIC, kBriefMs);
        return clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, nullptr);
      })};
  confine_all();
  for (const pthread_t sleeper : sleepers) join(sleeper);
}

CASE(polls_in_progress_last_their_time, HANDED_BACK) {
  const int idle = make_pipe().in;
  const int epoll = watch(idle);
  const auto in_poll = [=] {
    pollfd readable{idle, POLLIN, 0};
    return poll(&readable, 1, kBriefMs);
  };
  const auto in_select = [=] {
    fd_set readable = fd_set_of(idle);
    return pselect(idle + 1, &readable, nullptr, nullptr, &kBrief, nullptr);
  };
  const auto in_epoll = [=] {
    epoll_event event;
    return epoll_wait(epoll, &event, 1, kBriefMs);
  };
  const pthread_t pollers[] = {keep_timing_out(in_poll), keep_timing_out(in_select),
                               keep_timing_out(in_epoll)};
  confine_all();
  for (const pthread_t poller : pollers) join(poller);
}

CASE(waits_for_descriptors_in_progress_are_woken, HANDED_BACK) {
  const Channel channel = make_pipe();
  const int epoll = watch(channel.in);
  const Endpoint listener = make_listener(AF_UNIX);
  pollfd readable{channel.in, POLLIN, 0};
  epoll_event event;
  const Sleeper waiters[] = {
      start_sleeper([&] { CHECK_EQUAL(poll(&readable, 1, -1), 1); }),
      start_sleeper([&] { CHECK_EQUAL(epoll_wait(epoll, &event, 1, kForeverMs), 1); }),
      start_sleeper([&] { CHECK(accept(listener.fd, nullptr, nullptr) >= 0); })};
  confine_all();
  put(channel.out);
  listener.new_client();
  for (const Sleeper& waiter : waiters) join(waiter.thread);
}

CASE(barrier_keeps_its_waiters, HANDED_BACK) {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, 3);
  std::atomic<int> serial{};
  const auto arrive_twice = [&] {
    for (int round = 0; round < 2; ++round) {
      serial += pthread_barrier_wait(&barrier) != 0;
      check_is_confined();
    }
  };
  const Sleeper waiters[] = {start_sleeper(arrive_twice), start_sleeper(arrive_twice)};
  confine_all();
  arrive_twice();
  for (const Sleeper& waiter : waiters) join(waiter.thread);
  CHECK_EQUAL(serial, 2);
}

CASE(semaphore_keeps_its_waiters, HANDED_BACK) {
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  const timespec far = after_ms(CLOCK_REALTIME, kForeverMs);
  const Sleeper waiters[] = {
      start_sleeper([&] { CHECK_EQUAL(sem_wait(&semaphore), 0); }),
      start_sleeper([&] { CHECK_EQUAL(sem_timedwait(&semaphore, &far), 0); })};
  confine_all();
  for (int i = 0; i < 3; ++i) sem_post(&semaphore);
  for (const Sleeper& waiter : waiters) join(waiter.thread);
  int value = -1;
  CHECK(sem_getvalue(&semaphore, &value) == 0 && value == 1);
}

CASE(conds_keep_their_waiters, HANDED_BACK) {
  Monitor monitors[] = {kMonitors[0], kMonitors[1]};
  const Threads waiters(6, [&](int index) { monitors[index % 2].wait(); });
  for (Monitor& monitor : monitors) WAIT_UNTIL(monitor.waiters() == 3);
  settle();
  confine_all();
  settle();
  for (Monitor& monitor : monitors) {
    CHECK_EQUAL(monitor.waiters(), 3);
    pthread_cond_signal(&monitor.cond);
    WAIT_UNTIL(monitor.waiters() < 3);
    pthread_cond_broadcast(&monitor.cond);
  }
  waiters.join();
}

CASE(busy_threads_lose_no_turn, HANDED_BACK) {
  constexpr int kThreads = 4;
  constexpr int kRounds = 200;
  Turns turns;
  Threads(kThreads, [&](int index) {
    for (int round = 0; round < kRounds; ++round) {
      turns.take(index, kThreads);
      if (index == 0 && round == kRounds / 2) confine_all();
    }
    check_is_confined();
  }).join();
  CHECK_EQUAL(turns.count, kThreads * kRounds);
}
