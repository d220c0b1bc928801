// A collector stops the world by signal, as Boehm's does, wherever the mutators are: spinning,
// allocating, locking, sleeping or reading. While they are stopped nothing moves, the coins that
// they pass around add up, and each has shown a context that lies on its own stack.
#include <ucontext.h>

#include <array>
#include <mutex>
#include <numeric>
#include <string>

#include "tests/programs/support/signals.h"
#include "tests/stress/storms/storm.h"
#include "tests/stress/support/channels.h"

namespace {

constexpr int kMutators = 12;
constexpr int kCollections = 10;
constexpr int kSuspend = SIGPWR;
constexpr int kResume = SIGXCPU;

struct Mutator {
  std::atomic<long> steps = 0;
  std::atomic<int> stops = 0;
  uintptr_t stack_top = 0;  // above every frame of the mutator's loop
};

thread_local Mutator* self;
std::atomic<bool> world_stopped;
Semaphore answers;

void on_suspend(int, siginfo_t*, void* context) {
  const int error = errno;
  const uintptr_t stack = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RSP];
  CHECK(stack < self->stack_top && self->stack_top - stack < 65536);
  ++self->stops;
  answers.post();
  sigset_t all_but_resume;
  sigfillset(&all_but_resume);
  sigdelset(&all_but_resume, kResume);
  do CHECK(sigsuspend(&all_but_resume) == -1 && errno == EINTR);
  while (world_stopped);
  answers.post();
  errno = error;
}

class World {
 public:
  // Mutator 0 makes no calls at all; the others block, each in its own way.
  __attribute__((noinline)) void mutate(int index, Random& random) {
    self = &mutators_[index];
    self->stack_top = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) + 1;
    answers.post();
    char byte = 0;
    if (index % 4 == 1) CHECK(read(idle_.in, &byte, 1) == 1);
    double steps = 0;  // lives in a vector register
    while (!over_) {
      --random.pick(cells_);
      ++random.pick(cells_);
      CHECK(++steps == ++self->steps);
      if (index % 4 == 2) usleep(random.below(500));
      if (index % 4 == 3 || (index % 4 == 0 && index != 0)) {
        const std::scoped_lock guard(mutex_);
        heap_ = std::string(random.size(100'000), 'x');
        random.dawdle();
      }
    }
  }

  void collect(const Crew& crew, Random& random) {
    ++collections_;
    signal_all(crew, true);
    const long steps = total_steps();
    const long in_hand = coins_missing();
    CHECK(in_hand >= 0 && in_hand <= kMutators);
    usleep(random.below(300));
    CHECK(total_steps() == steps && coins_missing() == in_hand);
    for (const Mutator& mutator : mutators_) CHECK(mutator.stops == collections_);
    signal_all(crew, false);
  }

  void end(Crew& crew) {
    over_ = true;
    CHECK(write(idle_.out, std::string(kMutators, 'x').data(), kMutators) == kMutators);
    crew.join_all();
    CHECK(coins_missing() == 0);
    close_channel(idle_);
  }

 private:
  static void signal_all(const Crew& crew, bool stop) {
    world_stopped = stop;
    for (const pthread_t thread : crew.threads()) {
      CHECK(pthread_kill(thread, stop ? kSuspend : kResume) == 0);
    }
    answers.wait(kMutators);
  }

  [[nodiscard]] long coins_missing() const {
    return -std::accumulate(cells_.begin(), cells_.end(), 0L);
  }

  [[nodiscard]] long total_steps() const {
    long total = 0;
    for (const Mutator& mutator : mutators_) total += mutator.steps;
    return total;
  }

  std::array<Mutator, kMutators> mutators_;
  std::array<std::atomic<long>, 64> cells_{};  // each starts at 0, and may go into debt
  const Channel idle_ = open_channel(Kind::pipe);
  std::mutex mutex_;
  std::string heap_;  // under mutex_
  std::atomic<bool> over_ = false;
  int collections_ = 0;
};

void stop_and_resume(Random& random) {
  handle(kSuspend, on_suspend, SA_RESTART, {kResume});
  handle(kResume, note, SA_RESTART);
  World world;
  Crew crew;
  crew.add(kMutators, random, [&](int index, Random& own) { world.mutate(index, own); });
  answers.wait(kMutators);
  for (int collection = 0; collection < kCollections; ++collection) {
    random.dawdle(1000);
    world.collect(crew, random);
  }
  world.end(crew);
}

}  // namespace

CASE(collector) { run_storm(stop_and_resume); }
