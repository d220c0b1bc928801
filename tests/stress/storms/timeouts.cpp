// Timeouts race wakes on every primitive. Some waiters have no timeout, so a wake that is spent on
// a waiter who then reports a timeout leaves one of them hanging. No timeout may come early.
#include "tests/stress/storms/timeouts.h"

#include "tests/programs/support/futex.h"
#include "tests/programs/support/locks.h"
#include "tests/programs/support/signals.h"
#include "tests/stress/storms/storm.h"
#include "tests/stress/support/calls.h"
#include "tests/stress/support/channels.h"
#include "tests/stress/support/deadline.h"

namespace {

constexpr int kThreads = 6;
constexpr int kTurns = 30;

// Long enough to sleep at times, short enough to end when the wake arrives.
Deadline shortly(Random& random) {
  return Deadline(random.below(250), random.one_of({CLOCK_MONOTONIC, CLOCK_REALTIME}));
}

// Repeats a call that gives 0 or an errno, with a new deadline each time, until it succeeds.
template <class TimedCall>
void retry(Random& random, TimedCall call) {
  for (;;) {
    const Deadline deadline = shortly(random);
    const timespec at = deadline.absolute();
    const int error = call(deadline, &at);
    if (error == 0) return;
    CHECK(error == EINTR || error == EAGAIN || (error == ETIMEDOUT && deadline.passed()));
  }
}

int error_of(long result) { return result < 0 ? errno : 0; }

// Givers hand out exactly as many tokens as takers want. The odd takers use `take_timed`.
template <class Give, class Take, class TimedTake>
void pass_tokens(Random& random, Give give, Take take, TimedTake take_timed) {
  Crew crew;
  crew.add(kThreads, random, [&](int index, Random& own) {
    for (int turn = 0; turn < kTurns; ++turn) index % 2 == 0 ? take() : retry(own, take_timed);
  });
  crew.add(2, random, [&](int, Random& own) {
    for (int turn = 0; turn < kTurns * kThreads / 2; ++turn) {
      own.dawdle();
      give(own);
    }
  });
  crew.join_all();
}

}  // namespace

namespace races {

void mutexes(Random& random) {
  const MutexKind kind{.type = random.below(PTHREAD_MUTEX_ADAPTIVE_NP + 1),
                       .robust = random.one_in(3),
                       .inherits_priority = random.one_in(3)};
  pthread_mutex_t mutex;
  initialize(mutex, kind);

  const auto lock_timed = [&](const Deadline& deadline, const timespec* at) {
    // Not every glibc can time a priority-inheriting mutex by another clock.
    if (kind.inherits_priority && deadline.clock() != CLOCK_REALTIME) return EAGAIN;
    return pthread_mutex_clocklock(&mutex, deadline.clock(), at);
  };
  int count = 0;
  Crew crew;
  crew.add(kThreads, random, [&](int index, Random& own) {
    for (int turn = 0; turn < kTurns; ++turn) {
      if (index % 2 == 0) CHECK(pthread_mutex_lock(&mutex) == 0);
      if (index % 2 == 1) retry(own, lock_timed);
      const int before = count;
      own.dawdle();
      count = before + 1;
      CHECK(pthread_mutex_unlock(&mutex) == 0);
    }
  });
  crew.join_all();
  CHECK(count == kThreads * kTurns && pthread_mutex_destroy(&mutex) == 0);
}

void rwlocks(Random& random) {
  pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
  if (random.one_in(2)) lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  int count = 0;
  Crew crew;
  crew.add(kThreads, random, [&](int index, Random& own) {
    for (int turn = 0; turn < kTurns; ++turn) {
      const bool writes = turn % 2 == 0;
      if (index % 2 == 0) {
        CHECK((writes ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&lock) == 0);
      } else {
        retry(own, [&](const Deadline& deadline, const timespec* at) {
          return (writes ? pthread_rwlock_clockwrlock : pthread_rwlock_clockrdlock)(
              &lock, deadline.clock(), at);
        });
      }
      const int before = count;
      own.dawdle();
      CHECK(count == before);
      if (writes) ++count;
      CHECK(pthread_rwlock_unlock(&lock) == 0);
    }
  });
  crew.join_all();
  CHECK(count == kThreads * kTurns / 2);
}

void conds(Random& random) {
  pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
  pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
  int tokens = 0;
  const auto give = [&](Random& own) {
    const auto wake = own.one_in(8) ? pthread_cond_broadcast : pthread_cond_signal;
    const bool while_locked = own.one_in(2);
    pthread_mutex_lock(&mutex);
    ++tokens;
    if (while_locked) wake(&cond);
    pthread_mutex_unlock(&mutex);
    if (!while_locked) wake(&cond);
  };
  const auto take_by = [&](auto wait) {
    int error = pthread_mutex_lock(&mutex);
    while (tokens == 0 && error == 0) error = wait();
    if (error == 0) --tokens;
    CHECK(pthread_mutex_unlock(&mutex) == 0);
    return error;
  };
  pass_tokens(
      random, give, [&] { CHECK(take_by([&] { return pthread_cond_wait(&cond, &mutex); }) == 0); },
      [&](const Deadline& deadline, const timespec* at) {
        return take_by([&] { return pthread_cond_clockwait(&cond, &mutex, deadline.clock(), at); });
      });
  CHECK(tokens == 0 && pthread_cond_destroy(&cond) == 0);
}

void semaphores(Random& random) {
  Semaphore tokens;
  pass_tokens(
      random, [&](Random&) { tokens.post(); }, [&] { tokens.wait(); },
      [&](const Deadline& deadline, const timespec* at) {
        return error_of(sem_clockwait(tokens.get(), deadline.clock(), at));
      });
  CHECK(sem_trywait(tokens.get()) == -1 && errno == EAGAIN);
}

// The words never change, so a token is a wake itself: FUTEX_WAKE counts exactly the waits that
// return 0, also when waiters are moved to another word as they time out.
void futexes(Random& random) {
  static int words[2];
  const int scope = random.one_of({FUTEX_PRIVATE_FLAG, 0});
  const auto give = [&](Random& own) {
    while (futex(&own.pick(words), FUTEX_WAKE | scope, 1) != 1) {
      CHECK(futex(words, FUTEX_CMP_REQUEUE | scope, 0, 2, words + 1, 0) >= 0);
      own.dawdle();
    }
  };
  const auto wait = [&](int clock_flag, const timespec* at) {
    return error_of(futex(words, FUTEX_WAIT_BITSET | scope | clock_flag, 0, at, nullptr,
                          FUTEX_BITSET_MATCH_ANY));
  };
  pass_tokens(
      random, give, [&] { CHECK(wait(0, nullptr) == 0); },
      [&](const Deadline& deadline, const timespec* at) {
        return wait(deadline.clock() == CLOCK_REALTIME ? FUTEX_CLOCK_REALTIME : 0, at);
      });
}

void descriptors(Random& random) {
  const Kind kind = random.pick(kStreamKinds);
  const Channel channel = open_channel(kind);
  const Wait& wait = pick_wait(random);
  // The kernel counts a socket's timeout in ticks, which makes EAGAIN no measure of time.
  if (kind != Kind::pipe) set_timeout(channel.in, SO_RCVTIMEO, 1);
  const auto take_one = [&] {
    char token = 0;
    return error_of(read(channel.in, &token, 1));
  };
  pass_tokens(
      random, [&](Random&) { put(channel.out); },
      [&] {
        while (const int error = take_one()) CHECK(error == EAGAIN || error == EINTR);
      },
      [&](const Deadline& deadline, const timespec*) {
        const int events = wait.call(channel.in, POLLIN, deadline.remaining_ms());
        return events > 0 ? take_one() : events == 0 ? ETIMEDOUT : errno;
      });
  CHECK(wait.call(channel.in, POLLIN, 0) == 0);
  close_channel(channel);
}

void queued_signals(Random& random) {
  const sigset_t set = block({SIGRTMIN});
  std::atomic<long> balance = 0;
  const auto take_within = [&](const timespec* time) {
    siginfo_t info{};
    const int error = error_of(sigtimedwait(&set, &info, time));
    if (error == 0) balance -= info.si_int;
    return error;
  };
  pass_tokens(
      random,
      [&](Random& own) {
        const sigval value{.sival_int = own.between(1, 1000)};
        balance += value.sival_int;
        CHECK(sigqueue(getpid(), SIGRTMIN, value) == 0);
      },
      [&] {
        while (const int error = take_within(nullptr)) CHECK(error == EINTR);
      },
      [&](const Deadline& deadline, const timespec*) {
        const timespec time = deadline.remaining();
        const int error = take_within(&time);
        return error == EAGAIN ? ETIMEDOUT : error;
      });
  const timespec at_once{};
  CHECK(balance == 0 && take_within(&at_once) == EAGAIN);
}

// Each turn ends at a barrier, which singles out one thread and lets none run ahead.
void joins_and_barriers(Random& random) {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, kThreads);
  std::atomic<int> ended = 0;
  std::atomic<int> singled_out = 0;
  Crew crew;
  crew.add(kThreads, random, [&](int, Random& own) {
    for (int turn = 1; turn <= kTurns; ++turn) {
      const pthread_t sleeper = spawn([&ended, deadline = shortly(own)] {
        const timespec at = deadline.absolute();
        CHECK(clock_nanosleep(deadline.clock(), TIMER_ABSTIME, &at, nullptr) == 0);
        CHECK(deadline.passed());
        ++ended;
      });
      retry(own, [&](const Deadline& deadline, const timespec* at) {
        return pthread_clockjoin_np(sleeper, nullptr, deadline.clock(), at);
      });
      if (pthread_barrier_wait(&barrier) != 0) ++singled_out;
      CHECK(ended >= turn * kThreads && ended <= (turn + 1) * kThreads);
    }
  });
  crew.join_all();
  CHECK(singled_out == kTurns && pthread_barrier_destroy(&barrier) == 0);
}

static void on_each(Random& random) {
  for (const auto race : {mutexes, rwlocks, conds, semaphores, futexes, descriptors, queued_signals,
                          joins_and_barriers}) {
    race(random);
  }
}

}  // namespace races

CASE(timeouts) { run_storm(races::on_each); }
