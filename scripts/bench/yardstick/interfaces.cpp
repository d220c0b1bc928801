// The same few jobs through each interface that programs use, for kernel threads and fibers alike.
// Usage: interfaces WORKLOAD THREADS OPS. Checks its own result, then prints "NAME VALUE ops/s".
#include <arpa/inet.h>
#include <linux/futex.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <functional>
#include <future>
#include <latch>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

long threads = 0;
long ops_each = 0;
Clock::duration elapsed{};

void check(bool holds, const char* what) {
  if (holds) return;
  std::perror(what);
  std::_Exit(1);
}

// Times `ops_each` steps on each thread. Starting and ending the threads is not timed.
void repeat(const std::function<void(long)>& step) {
  std::latch ready(threads + 1);
  std::latch finished(threads + 1);
  std::promise<void> go;
  const std::shared_future<void> gone = go.get_future();
  std::vector<std::jthread> all;
  all.reserve(threads);
  for (long index = 0; index < threads; ++index) {
    all.emplace_back([&, index] {
      ready.count_down();
      gone.wait();
      for (long i = 0; i < ops_each; ++i) step(index);
      finished.arrive_and_wait();
    });
  }
  ready.arrive_and_wait();
  const Clock::time_point start = Clock::now();
  go.set_value();
  finished.arrive_and_wait();
  elapsed = Clock::now() - start;
}

long libc_syscall(long number, const void* a, long b, long c) {
  return syscall(number, a, b, c, 0L);
}

long inline_syscall(long number, const void* a, long b, long c) {
  register long d asm("r10") = 0;
  asm volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(d) : "rcx", "r11", "memory");
  return number;
}

// Seats, for a token that goes round a ring of threads.

template <auto Call>
struct Futex {
  std::atomic<int> token{0};
  void take() {
    while (token.exchange(0) == 0) Call(SYS_futex, &token, FUTEX_WAIT_PRIVATE, 0);
  }
  void give() {
    token = 1;
    Call(SYS_futex, &token, FUTEX_WAKE_PRIVATE, 1);
  }
};

struct AtomicWait {
  std::atomic<int> token{0};
  void take() {
    token.wait(0);
    token = 0;
  }
  void give() {
    token = 1;
    token.notify_one();
  }
};

struct TimedWait {
  std::mutex mutex;
  std::condition_variable given;
  bool token = false;
  void take() {
    std::unique_lock lock(mutex);
    check(given.wait_for(lock, 100s, [this] { return token; }), "wait_for");
    token = false;
  }
  void give() {
    const std::scoped_lock lock(mutex);
    token = true;
    given.notify_one();
  }
};

struct Descriptors {
  int in = -1;
  int out = -1;
  void take() const {
    uint64_t token = 0;
    check(read(in, &token, sizeof token) == sizeof token && token == 1, "read");
  }
  void give() const {
    const uint64_t token = 1;
    check(write(out, &token, sizeof token) == sizeof token, "write");
  }
};

struct Event : Descriptors {
  Event() { in = out = eventfd(0, 0); }
};

// A socket on a free port of the loopback interface.
class Port {
 public:
  explicit Port(int type) : fd(socket(AF_INET, type, 0)), type_(type) {
    socklen_t size = sizeof address_;
    check(bind(fd, name(), size) == 0 && getsockname(fd, name(), &size) == 0, "bind");
    check(type == SOCK_DGRAM || listen(fd, 1) == 0, "listen");
  }

  int new_client() {
    const int client = socket(AF_INET, type_, 0);
    check(connect(client, name(), sizeof address_) == 0, "connect");
    return client;
  }

  const int fd;

 private:
  sockaddr* name() { return reinterpret_cast<sockaddr*>(&address_); }

  int type_;
  sockaddr_in address_{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
};

struct Udp : Descriptors {
  Udp() {
    Port port(SOCK_DGRAM);
    in = port.fd;
    out = port.new_client();
  }
};

struct Tcp : Descriptors {
  Tcp() {
    static Port listener(SOCK_STREAM);
    out = listener.new_client();
    in = accept(listener.fd, nullptr, nullptr);
    const int on = 1;
    const linger reset{1, 0};  // or TIME_WAIT would use up the ports within a few runs
    setsockopt(out, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    for (const int end : {in, out}) setsockopt(end, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  }
};

struct Polled : Tcp {
  void take() const {
    pollfd entry{in, POLLIN, 0};
    check(poll(&entry, 1, 100'000) == 1, "poll");
    Tcp::take();
  }
};

struct Epolled : Tcp {
  int set = epoll_create1(0);
  Epolled() {
    epoll_event event{EPOLLIN, {}};
    check(epoll_ctl(set, EPOLL_CTL_ADD, in, &event) == 0, "epoll_ctl");
  }
  void take() const {
    epoll_event event{};
    check(epoll_wait(set, &event, 1, -1) == 1, "epoll_wait");
    Tcp::take();
  }
};

template <class Seat>
void ring() {
  std::vector<Seat> seats(threads);
  long passes = 0;
  seats[0].give();
  repeat([&](long index) {
    seats[index].take();
    ++passes;
    seats[(index + 1) % threads].give();
  });
  check(passes == threads * ops_each, "count");
}

// Locks.

struct SpinLock {
  pthread_spinlock_t word{};
  SpinLock() { pthread_spin_init(&word, PTHREAD_PROCESS_PRIVATE); }
  void lock() { pthread_spin_lock(&word); }
  void unlock() { pthread_spin_unlock(&word); }
};

template <class Lock>
void count_under() {
  Lock lock;
  long count = 0;
  repeat([&](long) {
    const std::scoped_lock locked(lock);
    ++count;
  });
  check(count == threads * ops_each, "count");
}

void read_mostly() {
  std::shared_mutex mutex;
  std::array<long, 2> twins{};
  repeat([&](long) {
    thread_local long turn = 0;
    if (++turn % 16 == 0) {
      const std::scoped_lock locked(mutex);
      twins = {turn, turn};
    } else {
      const std::shared_lock locked(mutex);
      check(twins[0] == twins[1], "a torn read");
    }
  });
}

// Calls that never wait.

template <auto Call>
void ask_for_parent() {
  const long parent = getppid();
  repeat([&](long) { check(Call(SYS_getppid, nullptr, 0, 0) == parent, "getppid"); });
}

void read_cached_file() {
  std::vector<int> files(threads);
  for (int& file : files) {
    file = fileno(std::tmpfile());
    check(ftruncate(file, 4096) == 0, "ftruncate");
  }
  repeat([&](long index) {
    std::array<char, 4096> page{};
    check(pread(files[index], page.data(), page.size(), 0) == std::ssize(page), "pread");
  });
}

// Timers and signals.

void sleep_briefly() {
  repeat([](long index) { std::this_thread::sleep_for(1ms + index % 100 * 1us); });
}

// SIGUSR2 is blocked while the handler runs.
void handle(int signal, void (*handler)(int, siginfo_t*, void*), int flags = 0) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | flags;
  sigaddset(&action.sa_mask, SIGUSR2);
  check(sigaction(signal, &action, nullptr) == 0, "sigaction");
}

void signal_self() {
  static thread_local long handled = 0;
  std::signal(SIGUSR1, [](int) { ++handled; });
  repeat([](long) {
    const long before = handled;
    check(std::raise(SIGUSR1) == 0 && handled == before + 1, "raise");
  });
}

void queue_to_self() {
  static thread_local long sum = 0;
  handle(SIGRTMIN, [](int, siginfo_t* info, void*) { sum += info->si_value.sival_int; });
  repeat([](long) {
    const long before = sum;
    check(pthread_sigqueue(pthread_self(), SIGRTMIN, {2}) == 0 && sum == before + 2, "sigqueue");
  });
}

// As a runtime's null check or a collector's write barrier does.
void fault_and_go_on() {
  static thread_local sigjmp_buf landing;
  auto* page = static_cast<volatile char*>(
      mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  handle(SIGSEGV, [](int, siginfo_t*, void*) { siglongjmp(landing, 1); }, SA_NODEFER);
  repeat([page](long) {
    if (sigsetjmp(landing, 0) != 0) return;
    *page = 1;
    check(false, "no fault");
  });
}

// As in Boehm's collector, a thread is stopped by one signal and restarted by another. The others
// wait on a semaphore meanwhile, and one operation is one thread's stop.
void stop_the_world() {
  static sem_t answers;
  sem_t never;
  sem_init(&answers, 0, 0);
  sem_init(&never, 0, 0);
  handle(SIGUSR2, [](int, siginfo_t*, void*) {});
  handle(SIGUSR1, [](int, siginfo_t*, void*) {
    sigset_t all_but_restart;
    sigfillset(&all_but_restart);
    sigdelset(&all_but_restart, SIGUSR2);
    sem_post(&answers);
    sigsuspend(&all_but_restart);
    sem_post(&answers);
  });
  std::vector<std::jthread> world(threads);
  for (std::jthread& each : world) {
    each = std::jthread([&] {
      while (sem_wait(&never) != 0) check(errno == EINTR, "sem_wait");
    });
  }
  const Clock::time_point start = Clock::now();
  for (long i = 0; i < ops_each; ++i) {
    for (const int signal : {SIGUSR1, SIGUSR2}) {
      for (std::jthread& each : world)
        check(pthread_kill(each.native_handle(), signal) == 0, "kill");
      for (long left = threads; left > 0; --left) check(sem_wait(&answers) == 0, "answer");
    }
  }
  elapsed = Clock::now() - start;
  for (long left = threads; left > 0; --left) sem_post(&never);
}

void run_async() {
  repeat([](long index) {
    check(std::async(std::launch::async, [index] { return index; }).get() == index, "async");
  });
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> workloads{
      {"call-syscall", ask_for_parent<libc_syscall>},
      {"call-inline", ask_for_parent<inline_syscall>},
      {"pread", read_cached_file},
      {"futex-syscall", ring<Futex<libc_syscall>>},
      {"futex-inline", ring<Futex<inline_syscall>>},
      {"atomic-wait", ring<AtomicWait>},
      {"timed-wait", ring<TimedWait>},
      {"eventfd", ring<Event>},
      {"udp", ring<Udp>},
      {"tcp", ring<Tcp>},
      {"tcp-poll", ring<Polled>},
      {"tcp-epoll", ring<Epolled>},
      {"spin-lock", count_under<SpinLock>},
      {"recursive-mutex", count_under<std::recursive_mutex>},
      {"shared-mutex", read_mostly},
      {"sleep", sleep_briefly},
      {"raise", signal_self},
      {"sigqueue", queue_to_self},
      {"fault", fault_and_go_on},
      {"stop-the-world", stop_the_world},
      {"async", run_async}};
  if (argc != 4 || !workloads.contains(argv[1]) || (threads = std::atol(argv[2])) <= 0) {
    std::fputs("usage: interfaces WORKLOAD THREADS OPS\n", stderr);
    return 2;
  }
  ops_each = std::atol(argv[3]) / threads;
  workloads.at(argv[1])();
  const double seconds = std::chrono::duration<double>(elapsed).count();
  std::printf("%s %.0f ops/s\n", argv[1], static_cast<double>(threads * ops_each) / seconds);
}
