// The program runs out of something, gets the kernel's error, goes on working with what it has, and
// recovers. In the `early` cases it has run out before it asks for its first thread.
#include <sys/file.h>
#include <sys/resource.h>

#include <optional>

#include "tests/programs/support/processes.h"
#include "tests/stress/faults/exercise.h"

namespace {

constexpr size_t kPage = 4096;

// Lowers a soft limit for as long as it lives.
class Limit {
 public:
  Limit(int resource, rlim_t value) : resource_(resource) {
    CHECK_EQUAL(getrlimit(resource, &before_), 0);
    const rlimit lowered{value, before_.rlim_max};
    CHECK_EQUAL(setrlimit(resource, &lowered), 0);
  }
  ~Limit() { CHECK_EQUAL(setrlimit(resource_, &before_), 0); }

 private:
  int resource_;
  rlimit before_{};
};

// Each of these holds all there is of one resource, until it is destroyed.
class Descriptors {
 public:
  Descriptors() {
    // Every number below the limit is the program's to have.
    for (int fd = first_ + 1; fd < kLimit; ++fd) CHECK_EQUAL(dup(STDIN_FILENO), fd);
    int ends[2];
    CHECK_FAILS(open("/dev/null", O_RDONLY), EMFILE);
    CHECK_FAILS(pipe(ends), EMFILE);
    CHECK_FAILS(epoll_create1(0), EMFILE);
    CHECK_FAILS(accept(listener_.fd, nullptr, nullptr), EMFILE);
  }
  ~Descriptors() {
    for (int fd = first_; fd < kLimit; ++fd) CHECK_EQUAL(close(fd), 0);
    close_channel({client_, accept_from(listener_)});
    close(listener_.fd);
  }

 private:
  static constexpr int kLimit = 64;
  const Endpoint listener_ = make_listener(AF_UNIX);
  const int client_ = listener_.new_client();
  const int first_ = dup(STDIN_FILENO);
  const Limit limit_{RLIMIT_NOFILE, kLimit};
};

void check_cannot_map() {
  CHECK_FAILS(mmap(nullptr, kPage, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), ENOMEM);
}

class AddressSpace {
 public:
  AddressSpace() { check_cannot_map(); }

 private:
  const Limit limit_{RLIMIT_AS, kPage};
};

class Mappings {
 public:
  Mappings() {
    if (most_ > 2'000'000) skip("vm.max_map_count is too large to reach");
    region_ = map_pages(size(), PROT_NONE);
    for (char* page = region_; mprotect(page, kPage, PROT_READ) == 0;) page += 2 * kPage;
    CHECK_EQUAL(errno, ENOMEM);
    // mmap may go one over the count at which mprotect stops.
    while (mmap(nullptr, kPage, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
      continue;
    check_cannot_map();
  }
  ~Mappings() { CHECK_EQUAL(munmap(region_, size()), 0); }

 private:
  [[nodiscard]] size_t size() const { return (most_ + 2) * kPage; }

  const long most_ = atol(text_of("/proc/sys/vm/max_map_count"));
  char* region_;
};

// The limit does not bind root.
void leave_root() {
  constexpr uid_t kNobody = 65534;
  if (geteuid() == 0) CHECK(setgid(kNobody) == 0 && setuid(kNobody) == 0);
}

class KernelThreads {
 public:
  KernelThreads() {
    const pid_t child = fork();
    if (child == 0) _exit(0);
    CHECK_FAILS(child, EAGAIN);
  }

 private:
  const Limit limit_{RLIMIT_NPROC, 1};
};

// Fibers can be had where kernel threads cannot, so the only rules are that a refusal is EAGAIN and
// that a thread which was granted runs.
void ask_for_threads() {
  static Semaphore go;
  static std::atomic<int> ran;
  ran = 0;
  const auto body = [](void*) -> void* {
    go.wait();
    usleep(100);
    ++ran;
    return nullptr;
  };
  pthread_t threads[500];
  int count = 0;
  int error = 0;
  while (count < std::ssize(threads) &&
         (error = pthread_create(&threads[count], nullptr, body, nullptr)) == 0) {
    ++count;
  }
  if (error != 0) CHECK_EQUAL(error, EAGAIN);
  go.post(count);
  for (int index = 0; index < count; ++index) join(threads[index]);
  CHECK_EQUAL(ran, count);
}

template <class Resource>
void run_out(bool early) {
  closefrom(STDERR_FILENO + 1);
  std::optional<Exercise> under_way;
  if (!early) under_way.emplace();
  {
    const Resource all;
    ask_for_threads();
    if (under_way) under_way->run();
  }
  Exercise().run();
}

}  // namespace

CASE(out_of_descriptors) { run_out<Descriptors>(false); }
CASE(out_of_descriptors_early, ASIDE("/proc/self/status cannot be read")) {
  run_out<Descriptors>(true);
}
CASE(out_of_address_space) { run_out<AddressSpace>(false); }
CASE(out_of_address_space_early) { run_out<AddressSpace>(true); }
CASE(out_of_mappings) { run_out<Mappings>(false); }
CASE(out_of_mappings_early) { run_out<Mappings>(true); }

// One thread of the exercise blocks in the kernel until another acts.
CASE(out_of_kernel_threads) {
  leave_root();
  run_out<KernelThreads>(false);
}

CASE(out_of_kernel_threads_early, ASIDE("the kernel refuses another thread")) {
  leave_root();
  run_out<KernelThreads>(true);
}

// Many more threads block in the kernel than there are kernel threads to spare, until another
// process lets them go.
CASE(out_of_kernel_threads_to_block) {
  constexpr int kBlockers = 32;
  const int lock = open(".", O_RDONLY);
  CHECK_EQUAL(flock(lock, LOCK_EX), 0);
  const Channel cue = make_pipe();
  const pid_t holder = in_child([&] {
    take(cue.in);
    usleep(50'000);
  });
  close(lock);
  leave_root();
  Semaphore go;
  std::atomic<int> passed = 0;
  const Threads blockers(kBlockers, [&](int) {
    go.wait();
    passed += flock(open(".", O_RDONLY), LOCK_SH) == 0;
  });
  {
    const KernelThreads all;
    put(cue.out);
    go.post(kBlockers);
    blockers.join();
  }
  CHECK(passed == kBlockers && status_of(holder) == 0);
}
