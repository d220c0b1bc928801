#include "tests/stress/storms/jobs.h"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <cfenv>

#include "tests/programs/support/locks.h"
#include "tests/programs/support/signals.h"
#include "tests/stress/storms/processes.h"
#include "tests/stress/storms/timeouts.h"
#include "tests/stress/support/calls.h"
#include "tests/stress/support/channels.h"
#include "tests/stress/support/deadline.h"
#include "tests/stress/support/stream.h"
#include "tests/stress/support/threads.h"

namespace {

// Long enough that whatever the storm does finds threads in the middle of their waits.
void linger(Random& random) { usleep(random.size(3000)); }

// glibc runs a handler on every thread for a seteuid. Nothing else may cut a job's call short.
std::atomic<long> broadcasts_begun;
std::atomic<long> broadcasts_ended;

void set_user(Random& random) {
  linger(random);
  ++broadcasts_begun;
  CHECK_EQUAL(seteuid(geteuid()), 0);
  ++broadcasts_ended;
}

// To be made before the call that it may excuse.
class Excuse {
 public:
  [[nodiscard]] bool holds() const { return broadcasts_begun != ended_before_; }
  [[nodiscard]] bool covers(long result) const { return result == -1 && errno == EINTR && holds(); }

 private:
  long ended_before_ = broadcasts_ended;
};

// Each gives 0 once the time is over, or -1.
using Sleep = int (*)(const Deadline&);
constexpr Sleep kSleeps[] = {
    [](const Deadline& end) {
      const timespec time = end.remaining();
      return nanosleep(&time, nullptr);
    },
    [](const Deadline& end) {
      const timespec at = end.absolute();
      errno = clock_nanosleep(end.clock(), TIMER_ABSTIME, &at, nullptr);
      return errno == 0 ? 0 : -1;
    },
    [](const Deadline& end) { return poll(nullptr, 0, end.remaining_ms()); },
    [](const Deadline& end) {
      const timespec time = end.remaining();
      return pselect(0, nullptr, nullptr, nullptr, &time, nullptr);
    },
    [](const Deadline& end) {
      Semaphore never;
      const timespec at = end.absolute();
      CHECK_EQUAL(sem_clockwait(never.get(), end.clock(), &at), -1);
      return errno == ETIMEDOUT ? 0 : -1;
    },
};

void sleep_in_full(Random& random) {
  const Deadline end(random.size(6000));
  const Excuse excuse;
  const int result = random.pick(kSleeps)(end);
  CHECK(result == 0 ? end.passed() : excuse.covers(result));
}

void read_slowly(int fd, bool on_socket, size_t total, Random& random) {
  std::vector<char> piece(65536);
  for (size_t done = 0; done < total;) {
    random.dawdle();
    if (random.one_in(2)) {
      const Excuse excuse;
      const int events = pick_wait(random).call(fd, POLLIN, -1);
      CHECK(events == POLLIN || excuse.covers(events));
    }
    const ssize_t count = pick_read(random, on_socket).call(fd, piece.data(), piece.size(), 0);
    CHECK(count > 0 && done + count <= total && matches_stream(done, piece.data(), count));
    done += count;
  }
}

// The writes are larger than the channel, so the writer waits with part of its data gone.
void write_whole(Random& random) {
  const Kind kind = random.pick(kStreamKinds);
  const bool on_socket = kind != Kind::pipe;
  const Channel channel = open_channel(kind);
  if (on_socket) set_option(channel.out, SOL_SOCKET, SO_SNDBUF, 65536);
  const int total = random.between(kLargestPiece / 2, 2 * kLargestPiece);
  Crew reader;
  reader.add(1, random, [&](int, Random& own) { read_slowly(channel.in, on_socket, total, own); });
  for (int done = 0; done < total;) {
    linger(random);
    const int size = std::min(total - done, random.between(kLargestPiece / 4, kLargestPiece));
    const Excuse excuse;
    const ssize_t count = pick_write(random, on_socket).call(channel.out, stream_at(done), size, 0);
    CHECK(count == size || (count > 0 && excuse.holds()));
    done += count;
  }
  reader.join_all();
  char extra = 0;
  set_nonblocking(channel.in, true);
  CHECK_FAILS(read(channel.in, &extra, 1), EAGAIN);
  close_channel(channel);
}

void accept_each_once(Random& random) {
  constexpr int kAcceptors = 2;
  constexpr int kConnectionsEach = 3;
  const Endpoint listener = make_listener(random.one_of({AF_INET, AF_UNIX}));
  Crew acceptors;
  acceptors.add(kAcceptors, random, [&](int, Random&) {
    for (int count = 0; count < kConnectionsEach; ++count) {
      const int fd = accept_from(listener);
      put(fd, take(fd));
      take(fd);  // the reset must not overtake the echo
      close_with_reset(fd);
    }
  });
  for (char name = 0; name < kAcceptors * kConnectionsEach; ++name) {
    linger(random);
    const int fd = listener.new_client();
    put(fd, name);
    CHECK_EQUAL(take(fd), name);
    put(fd);
    char none = 0;
    CHECK(read(fd, &none, 1) <= 0);
    close_with_reset(fd);
  }
  acceptors.join_all();
  CHECK_EQUAL(close(listener.fd), 0);
}

// The values of the signals sent, less those handled. A signal without a value is worth 1.
std::atomic<long> owed_to_process;
thread_local std::atomic<long>* owed_to_thread;

int to_thread() { return SIGRTMIN + 1; }
int to_process() { return SIGRTMIN + 2; }

void on_signal(int number, siginfo_t* info, void*) {
  CHECK_THAT(owed_to_thread != nullptr, "a handler ran on a thread that blocks its signal");
  std::atomic<long>& owed = number == to_thread() ? *owed_to_thread : owed_to_process;
  CHECK((owed -= info->si_code == SI_QUEUE ? info->si_int : 1) >= 0);
}

void handle_each_once(Random& random) {
  std::array<std::atomic<long>, 2> owed{};
  Semaphore may_exit;  // a thread's pending signals end with it
  Crew catchers;
  catchers.add(owed.size(), random, [&](int index, Random&) {
    owed_to_thread = &owed[index];
    unblock({to_thread(), to_process()});
    may_exit.wait();
  });
  for (int count = 0; count < 60; ++count) {
    const int index = random.below(owed.size());
    const pthread_t catcher = catchers.threads()[index];
    const sigval value{.sival_int = random.one_in(2) ? 1 : random.between(2, 1000)};
    const bool plain = value.sival_int == 1;
    if (random.one_in(2)) {
      owed[index] += value.sival_int;
      CHECK_EQUAL(plain ? pthread_kill(catcher, to_thread())
                        : pthread_sigqueue(catcher, to_thread(), value),
                  0);
    } else {
      owed_to_process += value.sival_int;
      CHECK_EQUAL(plain ? kill(getpid(), to_process()) : sigqueue(getpid(), to_process(), value),
                  0);
    }
    random.dawdle();
  }
  WAIT_UNTIL(owed[0] == 0 && owed[1] == 0 && owed_to_process == 0);
  may_exit.post(owed.size());
  catchers.join_all();
}

// Waits for what never comes.
long wait_in_vain(int idle, Random& random) {
  const sigset_t unsent = set_of({SIGUSR2});
  Monitor monitor;
  char byte = 0;
  switch (random.below(6)) {
    case 0: return read(idle, &byte, 1);
    case 1: return pick_wait(random).call(idle, POLLIN, -1);
    case 2: return random.pick(kSleeps)(Deadline(kForeverMs * 1000));
    case 3: return sigwaitinfo(&unsent, nullptr);
    case 4: return pause();
    default:
      lock(monitor.mutex);
      for (;;) CHECK_EQUAL(pthread_cond_wait(&monitor.cond, &monitor.mutex), 0);
  }
}

// Not beside seteuid: glibc may cancel a thread inside its handler for that, and then both hang.
void cancel_blocked(Random& random) {
  constexpr int kVictims = 3;
  const Channel idle = open_channel(random.pick(kStreamKinds));
  std::atomic<int> unwound = 0;
  std::array<pthread_t, kVictims> victims{};
  for (pthread_t& victim : victims) {
    victim = spawn([&, own = Random(random.next())]() mutable {
      pthread_cleanup_push([](void* count) { ++*static_cast<std::atomic<int>*>(count); }, &unwound);
      fail_at(__FILE__, __LINE__, "a wait in vain gave %ld", wait_in_vain(idle.in, own));
      pthread_cleanup_pop(0);
    });
  }
  for (const pthread_t victim : victims) {
    linger(random);
    CHECK(pthread_cancel(victim) == 0 && join(victim) == PTHREAD_CANCELED);
  }
  CHECK_EQUAL(unwound, kVictims);
  close_channel(idle);
}

// A thread ends with a robust mutex that its creator is waiting for.
void outlive_owner(Random& random) {
  pthread_mutex_t mutex;
  initialize(mutex, {.robust = true, .inherits_priority = random.one_in(2)});
  Semaphore locked;
  Crew owner;
  owner.add(1, random, [&](int, Random& own) {
    lock(mutex);
    locked.post();
    linger(own);
  });
  locked.wait();
  recover(mutex);
  owner.join_all();
  CHECK_EQUAL(pthread_mutex_destroy(&mutex), 0);
}

void start_and_join(Random& random) {
  constexpr int kThreads = 3;
  std::atomic<int> ran = 0;
  Crew crew;
  crew.add(kThreads, random, [&](int, Random& own) {
    own.dawdle();
    ++ran;
    if (own.one_in(4)) pthread_exit(nullptr);
  });
  crew.join_all();
  CHECK_EQUAL(ran, kThreads);
}

// The library is one of glibc's, so every machine has it.
void load_library(Random& random) {
  void* library = dlopen("libresolv.so.2", random.one_of({RTLD_NOW, RTLD_LAZY}));
  CHECK(library != nullptr);
  const auto get16 = reinterpret_cast<unsigned (*)(const char*)>(dlsym(library, "ns_get16"));
  CHECK(get16 != nullptr && get16("\x12\x34") == 0x1234);
  const auto is_listed = [](dl_phdr_info* object, size_t, void* own) -> int {
    static_cast<Random*>(own)->dawdle();  // with the loader's lock held
    return strstr(object->dlpi_name, "libresolv") != nullptr;
  };
  CHECK_EQUAL(dl_iterate_phdr(is_listed, &random), 1);
  CHECK_EQUAL(dlclose(library), 0);
}

// The loop is in assembly, as a compiler that does not optimize would keep the sums in memory.
#define DEFINE_SUM(name, isa, lanes, add)                                                    \
  __attribute__((target(isa))) void name(long turns, long first) {                           \
    long __attribute__((vector_size(8 * lanes))) sum = {}, step = {};                        \
    for (int lane = 0; lane < lanes; ++lane) step[lane] = first + lane;                      \
    long left = turns;                                                                       \
    asm("1: " add "; dec %1; jnz 1b" : "+&v"(sum), "+r"(left) : "v"(step) : "cc");           \
    for (int lane = 0; lane < lanes; ++lane) CHECK_EQUAL(sum[lane], turns * (first + lane)); \
  }
DEFINE_SUM(sum_by_sse, "sse2", 2, "paddq %2, %0")
DEFINE_SUM(sum_by_avx, "avx2", 4, "vpaddq %2, %0, %0")
DEFINE_SUM(sum_by_avx512, "avx512f", 8, "vpaddq %2, %0, %0")

void compute(Random& random) {
  const auto sum = __builtin_cpu_supports("avx512f") ? sum_by_avx512
                   : __builtin_cpu_supports("avx2")  ? sum_by_avx
                                                     : sum_by_sse;
  const int rounding = random.one_of({FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO});
  CHECK_EQUAL(fesetround(rounding), 0);
  sum(random.size(8'000'000), random.below(1'000'000));
  CHECK_EQUAL(fegetround(), rounding);
  CHECK_EQUAL(fesetround(FE_TONEAREST), 0);
}

// A job that runs handlers on every thread is never mixed with one that allows none.
enum class Handlers { tolerated, forbidden, everywhere };

struct Offer {
  Job job;
  int threads;  // at most, with the one that runs the job
  Handlers handlers = Handlers::tolerated;
};

constexpr Offer kOffers[] = {
    {races::mutexes, 7},
    {races::mutexes, 7},  // there are many kinds
    {races::rwlocks, 7},
    {races::conds, 9},
    {races::semaphores, 9},
    {races::futexes, 9},
    {races::queued_signals, 9},
    {races::descriptors, 9, Handlers::forbidden},
    {races::joins_and_barriers, 13, Handlers::forbidden},
    {set_user, 1, Handlers::everywhere},
    {sleep_in_full, 1},
    {sleep_in_full, 1},
    {write_whole, 2},
    {write_whole, 2},
    {accept_each_once, 3},
    {handle_each_once, 3},
    {cancel_blocked, 4, Handlers::forbidden},
    {outlive_owner, 2},
    {start_and_join, 4},
    {start_and_reap_child, 1},
    {load_library, 1},
    {compute, 1},
};

}  // namespace

void prepare_for_jobs() {
  // SIGCHLD too: if only the thread that spawns blocks it, the kernel wakes another with EINTR.
  block({SIGRTMIN, to_thread(), to_process(), SIGUSR2, SIGCHLD});
  handle(to_thread(), on_signal, SA_RESTART);
  handle(to_process(), on_signal, SA_RESTART);
  close_channel(open_channel(Kind::tcp));  // opens the one listener, for children to inherit
}

std::vector<Job> mix_jobs(Random& random, int threads) {
  const Handlers left_out = random.one_of({Handlers::forbidden, Handlers::everywhere});
  std::vector<Offer> offers(std::begin(kOffers), std::end(kOffers));
  std::vector<Job> jobs;
  // Stopping at the first that does not fit keeps the small jobs from being in every mix.
  while (!offers.empty()) {
    std::swap(random.pick(offers), offers.back());
    const Offer offer = offers.back();
    offers.pop_back();
    if (offer.threads > threads && !jobs.empty()) break;
    if (offer.threads > threads || offer.handlers == left_out) continue;
    threads -= offer.threads;
    jobs.push_back(offer.job);
  }
  return jobs;
}
