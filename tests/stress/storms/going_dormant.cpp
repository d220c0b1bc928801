// Again and again, threads work and end, and the main thread changes its credentials, which makes
// weft leave the process until the next thread. The change races the ends of detached threads, and
// is made in handlers too. Signals from a timer and from another process arrive all the while, and
// each is handled once. Descriptors and mappings stay flat.
#include <malloc.h>
#include <sys/prctl.h>

#include <algorithm>
#include <fstream>

#include "tests/programs/support/processes.h"
#include "tests/programs/support/signals.h"
#include "tests/stress/storms/jobs.h"
#include "tests/stress/storms/storm.h"
#include "tests/stress/support/deadline.h"
#include "tests/stress/support/usage.h"

namespace {

constexpr int kCycles = 12;
constexpr int kMostThreads = 12;

int from_timer() { return first_free_signal(); }
int from_sender() { return first_free_signal() + 1; }

// The flag belongs to a thread, and a new thread or process inherits it.
int keeps_capabilities() { return prctl(PR_GET_KEEPCAPS, 0, 0, 0, 0); }

void toggle() {
  const int wanted = 1 - keeps_capabilities();
  CHECK_EQUAL(prctl(PR_SET_KEEPCAPS, wanted, 0, 0, 0), 0);
  CHECK_EQUAL(keeps_capabilities(), wanted);
}

// In some cycles only, so that in the others the main thread goes dormant just where it means to.
std::atomic<bool> handlers_toggle;

// Twice, so that the interrupted code finds the flag as it left it.
void toggle_in_handler() {
  if (!handlers_toggle || gettid() != getpid()) return;
  const int error = errno;
  toggle();
  toggle();
  errno = error;
}

// Each signal arms the timer for the next. So a lost one hangs the storm, and a repeated one is
// early.
class Ticker {
 public:
  explicit Ticker(Random& random) : random_(random.next()) {
    handle(from_timer(), on_tick, SA_RESTART);
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = from_timer();
    event.sigev_value.sival_ptr = this;
    CHECK_EQUAL(timer_create(CLOCK_MONOTONIC, &event, &timer_), 0);
    arm();
  }

  void finish() {
    over_ = true;
    WAIT_UNTIL(stopped_);
    CHECK_EQUAL(fired_, armed_);
    CHECK_EQUAL(timer_delete(timer_), 0);
  }

 private:
  static void on_tick(int, siginfo_t* info, void*) {
    CHECK(info->si_code == SI_TIMER && info->si_overrun == 0);
    Ticker& ticker = *static_cast<Ticker*>(info->si_ptr);
    CHECK(++ticker.fired_ == ticker.armed_ && ticker.due_.passed());
    if (ticker.random_.one_in(8)) toggle_in_handler();
    if (ticker.over_) {
      ticker.stopped_ = true;
    } else {
      ticker.arm();
    }
  }

  void arm() {
    due_ = Deadline(random_.between(100, 600));
    ++armed_;
    const itimerspec once{{}, due_.absolute()};
    CHECK_EQUAL(timer_settime(timer_, TIMER_ABSTIME, &once, nullptr), 0);
  }

  timer_t timer_{};
  Random random_;    // the handler's, once the timer is armed
  Deadline due_{0};  // likewise
  std::atomic<long> armed_ = 0;
  std::atomic<long> fired_ = 0;
  std::atomic<bool> over_ = false;
  std::atomic<bool> stopped_ = false;
};

// A child process that queues signals in bursts. It waits for each burst to be handled, so that a
// slow receiver still gets on with its work.
class Sender {
 public:
  explicit Sender(Random& random) {
    handle(from_sender(), on_signal, SA_RESTART);
    shared().over = false;
    child_ = in_child([parent = getpid(), seed = random.next()] { send(parent, Random(seed)); });
  }

  void finish() const {
    shared().over = true;
    CHECK_EQUAL(status_of(child_), 0);
    CHECK_EQUAL(shared().owed, 0);
  }

 private:
  struct Shared {
    std::atomic<long> owed;  // the values of the signals sent, less those handled
    std::atomic<bool> over;
  };

  static Shared& shared() {
    static auto& page = make_shared<Shared>();
    return page;
  }

  static void on_signal(int, siginfo_t* info, void*) {
    if (info->si_int % 16 == 0) toggle_in_handler();
    CHECK(info->si_code == SI_QUEUE && (shared().owed -= info->si_int) >= 0);
  }

  static void send(pid_t parent, Random random) {
    CHECK_EQUAL(prctl(PR_SET_PDEATHSIG, SIGKILL), 0);
    while (!shared().over) {
      for (int burst = random.between(1, 6); burst > 0; --burst) {
        const sigval value{.sival_int = random.between(1, 1000)};
        shared().owed += value.sival_int;
        CHECK_EQUAL(sigqueue(parent, from_sender(), value), 0);
      }
      do usleep(random.between(50, 500));
      while (shared().owed != 0 && getppid() == parent);
    }
  }

  pid_t child_;
};

// Not a local, as a detached thread may still be inside its sem_post when the cycle is over.
Semaphore jobs_done;

// The new thread blocks both streams of signals from its start; the main thread never does.
pthread_t start_worker(Job job, bool detached, Random& random) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  sigaddset(&mask, from_timer());
  sigaddset(&mask, from_sender());
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  CHECK_EQUAL(pthread_attr_setsigmask_np(&attributes, &mask), 0);
  if (detached) pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  const auto work = [job, inherited = keeps_capabilities(), own = Random(random.next())]() mutable {
    job(own);
    CHECK_EQUAL(keeps_capabilities(), inherited);
    jobs_done.post();
    own.dawdle(100);
  };
  const pthread_t thread = spawn(work, &attributes);
  pthread_attr_destroy(&attributes);
  return thread;
}

// A job that competes with the main thread for the signals, up to its very end.
void share_signals(Random& random) {
  unblock({from_timer(), from_sender()});
  random.dawdle(1000);
}

void fork_and_cycle(bool with_threads) {
  const int inherited = keeps_capabilities();
  const pid_t child = in_child([&] {
    CHECK_EQUAL(keeps_capabilities(), inherited);
    if (!with_threads) return toggle();
    become_threaded();
    toggle();
    become_threaded();
  });
  CHECK_EQUAL(status_of(child), 0);
}

void cycle(Random& random) {
  handlers_toggle = random.one_in(3);
  std::vector<Job> jobs;
  if (!random.one_in(3)) jobs = mix_jobs(random, random.between(1, kMostThreads));
  if (jobs.empty() || random.one_in(2)) jobs.push_back(share_signals);

  const bool detached = random.one_in(2);
  std::vector<pthread_t> joinable;
  for (const Job job : jobs) {
    const pthread_t thread = start_worker(job, detached, random);
    if (!detached) joinable.push_back(thread);
  }
  if (detached && random.one_in(2)) toggle();
  for (const pthread_t thread : joinable) join(thread);
  jobs_done.wait(jobs.size());
  do {
    toggle();
    random.dawdle();
  } while (random.one_in(2));
  if (random.one_in(6)) fork_and_cycle(random.one_in(2));
}

long count_mappings() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
}

struct Usage {
  long descriptors = open_descriptors();
  long mappings = count_mappings();
  long mapped_kib = status("VmSize:");
};

// The slack is for glibc's cache of stacks, and for what is set up only when it is first needed.
constexpr size_t kStackSize = 256 << 10;
constexpr long kSlackDescriptors = 4;
constexpr long kSlackMappings = 100;
constexpr long kSlackKib = 16 << 10;

// The first round sets the base. Detached threads may take a while to be gone.
void check_stays_flat() {
  static const Usage base;
  for (const Deadline deadline(20'000'000);; usleep(1000)) {
    toggle();
    const Usage now;
    if (now.descriptors <= base.descriptors + kSlackDescriptors &&
        now.mappings <= base.mappings + kSlackMappings &&
        now.mapped_kib <= base.mapped_kib + kSlackKib) {
      return;
    }
    if (!deadline.passed()) continue;
    fail_at(__FILE__, __LINE__, "from %ld to %ld descriptors, %ld to %ld mappings, %ld to %ld KiB",
            base.descriptors, now.descriptors, base.mappings, now.mappings, base.mapped_kib,
            now.mapped_kib);
  }
}

void cycle_under_signals(Random& random) {
  const Sender sender(random);
  Ticker ticker(random);
  for (int count = 0; count < kCycles; ++count) cycle(random);
  fork_and_cycle(true);
  ticker.finish();
  sender.finish();
  check_stays_flat();
}

// Each of malloc's arenas maps 64 MiB and each stack 8, which would hide a leak.
void keep_mappings_small() {
  CHECK_EQUAL(mallopt(M_ARENA_MAX, 1), 1);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackSize);
  CHECK_EQUAL(pthread_setattr_default_np(&attributes), 0);
  pthread_attr_destroy(&attributes);
}

}  // namespace

CASE(going_dormant, IN_CHILDREN_TOO, PERHAPS_DORMANT_AGAIN, PERHAPS_BOUND("prctl inherited")) {
  keep_mappings_small();
  prepare_for_jobs();
  run_storm(cycle_under_signals);
  become_threaded();  // so that the stats are those of an active process
}
