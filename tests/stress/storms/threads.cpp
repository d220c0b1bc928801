// Trees of threads are created, joined and detached in every way, on every kind of stack. Each
// starts with fresh TLS and a tid that no living thread has, runs once, and has both kinds of
// destructor run. A stack that the program gave is the program's again once the join returns.

#include <memory>
#include <mutex>
#include <set>

#include "tests/programs/support/processes.h"
#include "tests/stress/storms/storm.h"

namespace {

constexpr int kThreads = 600;
constexpr size_t kOwnStackSize = 128 << 10;

pthread_key_t key;
Semaphore keys_destroyed;
std::atomic<int> locals_destroyed;
std::mutex tids_mutex;
std::set<pid_t> living_tids;

struct Local {
  Local() {
    const std::scoped_lock guard(tids_mutex);
    CHECK(living_tids.insert(tid).second);
  }
  ~Local() {
    const std::scoped_lock guard(tids_mutex);
    CHECK(gettid() == tid && living_tids.erase(tid) == 1);
    ++locals_destroyed;
  }
  const pid_t tid = gettid();
  int uses = 0;
};

thread_local Local local;

void start_tree(int size, Random& random);

// The root of a tree of `size` threads.
void live(int size, Random random) {
  CHECK(local.uses++ == 0 && pthread_getspecific(key) == nullptr);
  CHECK(pthread_setspecific(key, &key) == 0);
  for (int left = size - 1; left > 0;) {
    const int branch = random.between(1, (left + 1) / 2);
    start_tree(branch, random);
    left -= branch;
  }
  random.dawdle();
  CHECK(local.uses == 1);
  if (random.one_in(4)) pthread_exit(nullptr);
}

void start_tree(int size, Random& random) {
  const auto body = [size, own = Random(random.next())] { live(size, own); };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (random.one_in(2)) pthread_attr_setstacksize(&attributes, random.between(64, 1024) << 10);
  if (random.one_in(4)) pthread_attr_setguardsize(&attributes, random.below(3) << 12);
  switch (random.below(5)) {
    case 0: join(spawn(body, &attributes)); break;
    case 1:
      pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
      spawn(body, &attributes);
      break;
    case 2:
      spawn(
          [body] {
            CHECK(pthread_detach(pthread_self()) == 0);
            body();
          },
          &attributes);
      break;
    case 3: {
      // glibc's pthread_detach may touch a thread's memory after that thread has freed it, so this
      // one waits until it has been detached.
      const auto detached = std::make_shared<Semaphore>();
      const auto held_body = [body, detached] {
        detached->wait();
        body();
      };
      CHECK(pthread_detach(spawn(held_body, &attributes)) == 0);
      detached->post();
      break;
    }
    default:
      void* stack = map_pages(kOwnStackSize);
      CHECK(pthread_attr_setstack(&attributes, stack, kOwnStackSize) == 0);
      join(spawn(body, &attributes));
      CHECK(munmap(stack, kOwnStackSize) == 0);
  }
  pthread_attr_destroy(&attributes);
}

void grow_tree(Random& random) {
  locals_destroyed = 0;
  start_tree(kThreads, random);
  keys_destroyed.wait(kThreads);  // these come after the thread_local destructors
  CHECK(locals_destroyed == kThreads && living_tids.empty());
  CHECK(sem_trywait(keys_destroyed.get()) == -1);
}

}  // namespace

CASE(threads) {
  CHECK(pthread_key_create(&key, [](void*) { keys_destroyed.post(); }) == 0);
  run_storm(grow_tree);
}
