// In the middle of every kind of work, a thread does something that makes weft give each fiber a
// kernel thread for good. No job may notice. It happens once in a process, so each round has its
// own.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <cstddef>

#include "tests/programs/support/processes.h"
#include "tests/stress/storms/jobs.h"
#include "tests/stress/storms/storm.h"
#include "tests/stress/support/deadline.h"

namespace {

constexpr int kMostThreads = 32;
constexpr int kLatestTriggerUs = 5000;
constexpr int kLongestSequelUs = 3000;

std::atomic<bool> all_filtered;
thread_local bool has_own_filter;

bool is_filtered() {
  return syscall(SYS_timerfd_settime, -1, 0, nullptr, nullptr) == -1 && errno == EXDEV;
}

long install_filter(unsigned flags) {
  sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_timerfd_settime, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EXDEV),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog program{std::size(code), code};
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

std::atomic<bool> lone_filter_tried;

void filter_this_thread(Random&) {
  lone_filter_tried = true;
  CHECK_EQUAL(install_filter(0), 0);
  has_own_filter = true;
}

void filter_all_threads(Random&) {
  const long result = install_filter(SECCOMP_FILTER_FLAG_TSYNC);
  // A thread with a filter of its own stands in the way, and the result is its tid.
  CHECK(result == 0 || (result > 0 && lone_filter_tried));
  if (result == 0) all_filtered = true;
}

void dispatch_own_calls(Random&) {
  static char selector = SYSCALL_DISPATCH_FILTER_ALLOW;
  CHECK_EQUAL(prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector), 0);
}

// Without the privilege, another trigger stands in.
void take_real_time_policy(Random& random) {
  const int policy = random.one_of({SCHED_FIFO, SCHED_RR});
  const sched_param lowest{1};
  const int error = pthread_setschedparam(pthread_self(), policy, &lowest);
  if (error == EPERM) return dispatch_own_calls(random);
  CHECK_EQUAL(error, 0);
  CHECK_EQUAL(sched_getscheduler(0), policy);
}

void pull_trigger(Random& random) {
  random.one_of(
      {filter_this_thread, filter_all_threads, dispatch_own_calls, take_real_time_policy})(random);
}

// The workers each repeat a job. The last index stands for the main thread, which has none.
class Round {
 public:
  explicit Round(Random& random)
      : jobs_(mix_jobs(random, random.between(kMostThreads / 2, kMostThreads))) {
    const int candidates = jobs_.size() + 1;
    first_puller_ = random.below(candidates);
    second_puller_ = random.one_in(3) ? random.below(candidates) : first_puller_;
    const int moment = random.below(kLatestTriggerUs);
    first_moment_ = Deadline(moment);
    second_moment_ = Deadline(moment + random.size(1000) - 1);
  }

  void run(Random& random) {
    Crew workers;
    workers.add(jobs_.size(), random, [this](int index, Random& own) { work(index, own); });
    pull_if_chosen(jobs_.size(), random);
    pulled_.wait(first_puller_ == second_puller_ ? 1 : 2);
    usleep(random.below(kLongestSequelUs));
    over_ = true;
    workers.join_all();
    check_filter();
  }

 private:
  // A worker that pulls starts its job afterwards, so the job's threads inherit what it did.
  void work(int index, Random& random) {
    pull_if_chosen(index, random);
    do jobs_[index](random);
    while (!over_);
    check_filter();
  }

  void pull_if_chosen(int index, Random& random) {
    if (index != first_puller_ && index != second_puller_) return;
    const Deadline& moment = index == first_puller_ ? first_moment_ : second_moment_;
    const bool spins = random.one_in(4);
    while (!moment.passed()) {
      const timespec time = moment.remaining();
      if (!spins) nanosleep(&time, nullptr);
    }
    pull_trigger(random);
    pulled_.post();
  }

  static void check_filter() { CHECK_EQUAL(is_filtered(), all_filtered || has_own_filter); }

  std::vector<Job> jobs_;
  int first_puller_;
  int second_puller_;  // the same, if there is only one
  Deadline first_moment_{0};
  Deadline second_moment_{0};
  Semaphore pulled_;
  std::atomic<bool> over_ = false;
};

void hand_back_in_child(Random& random) {
  const uint64_t seed = random.next();
  const pid_t child = in_child([seed] {
    CHECK_EQUAL(prctl(PR_SET_PDEATHSIG, SIGKILL), 0);  // the watchdog ends only the parent
    Random own(seed);
    Round(own).run(own);
    exit(0);
  });
  CHECK_EQUAL(status_of(child), 0);
}

}  // namespace

CASE(handing_back, IN_CHILDREN_ONLY, SOME_GIVEN_BACK, PERHAPS_DORMANT_AGAIN,
     PERHAPS_BOUND("sched_setscheduler seccomp inherited")) {
  // A real-time thread that spins by mistake is killed, and does not hold up the machine.
  constexpr rlimit kLongestRunUs{5'000'000, 5'000'000};
  setrlimit(RLIMIT_RTTIME, &kLongestRunUs);  // fails only if the limit is lower already
  CHECK_EQUAL(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  prepare_for_jobs();
  run_storm(hand_back_in_child);
}
