// What every test program shares. The programs are plain pthreads and know nothing of fibers.
//
// A program is a file of cases. `PROGRAM` lists them and `PROGRAM CASE` runs one, which prints
// "ok". Each case has a process to itself and need not tidy up. No case passes or fails on speed:
// it waits for what it needs, a hang is ended from outside, and only lower bounds on time are
// checked.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifdef __cplusplus
#include <atomic>
#include <initializer_list>
extern "C" {
#else
#include <stdatomic.h>
#endif

// Runs on the main thread, before there has been any other.
#define CASE(name, ...) DEFINE_CASE(name, ON_MAIN_THREAD, __VA_ARGS__)
// Runs on a second thread, while the main thread waits with every signal blocked.
#define THREAD_CASE(name, ...) DEFINE_CASE(name, ON_SECOND_THREAD, __VA_ARGS__)
// A part to play for a case or a test that starts it by name. It is not listed and prints no "ok".
#define ROLE(name) DEFINE_CASE(name, AS_ROLE, )

// After its name, a case says where its threads run under weft, unless that is on the Ps of the
// first process. To the program these are only notes, which it lists for the harness to check.
//
// Some threads are bound, for exactly these keys of `bound_because`, with spaces between them.
#define BOUND(causes) "bound " causes
// Timing, the seed or the machine decides whether threads are bound for these causes.
#define PERHAPS_BOUND(causes) ("perhaps " causes)
// weft stands aside, with a reason that contains this text.
#define ASIDE(reason) "aside " reason
// weft goes dormant again, the last time for a cause that contains this text. With the second,
// timing decides whether it does.
#define DORMANT_AGAIN(cause) "withdrawn " cause
#define PERHAPS_DORMANT_AGAIN "may withdraw"
// weft gives every thread a kernel thread, for a reason that contains this text.
#define GIVEN_BACK(reason) "given-back " reason
// It does so in some child processes, for any reason.
#define SOME_GIVEN_BACK "some given back"
// No process starts a thread.
#define WITH_NO_THREADS "in none"
// Child processes start threads, as well as the first process or instead of it.
#define IN_CHILDREN_TOO "in both"
#define IN_CHILDREN_ONLY "in children"

enum CaseKind { ON_MAIN_THREAD, ON_SECOND_THREAD, AS_ROLE };
void add_case(const char* name, void (*body)(void), enum CaseKind kind, const char* const* notes);

#define DEFINE_CASE(name, kind, ...)                                    \
  static void name(void);                                               \
  __attribute__((constructor)) static void add_##name(void) {           \
    static const char* const notes[] = {__VA_ARGS__ __VA_OPT__(, ) ""}; \
    add_case(#name, name, kind, notes);                                 \
  }                                                                     \
  static void name(void)

// These end the process, and may be used in a signal handler.
__attribute__((noreturn, format(printf, 3, 4))) void fail_at(const char* file, int line,
                                                             const char* format, ...);
__attribute__((noreturn)) void skip(const char* reason);
void check_equal_at(const char* file, int line, const char* what, long actual, long expected);
void check_fails_at(const char* file, int line, const char* what, long result, int error);

#define FAIL(what) fail_at(__FILE__, __LINE__, "%s", what)
#define CHECK_THAT(condition, otherwise) ((condition) ? (void)0 : FAIL(otherwise))
#define CHECK(condition) CHECK_THAT(condition, "not true: " #condition)
#define CHECK_EQUAL(actual, expected) \
  check_equal_at(__FILE__, __LINE__, #actual, (long)(actual), (long)(expected))
#define CHECK_FAILS(call, error) check_fails_at(__FILE__, __LINE__, #call, (long)(call), error)

pthread_t start(void* (*run)(void*), long argument);
void* join(pthread_t thread);
// Starts `count` threads, each with its index as argument, and joins them.
void run_threads(long count, void* (*run)(void*));

double now_ms(clockid_t clock);
struct timespec after_ms(clockid_t clock, long ms);
// Gives other threads time to block. A case must pass even if they have not.
void settle(void);

#define WAIT_UNTIL(condition) \
  while (!(condition)) usleep(500)

// The text of a small file, or "" if it cannot be opened. Good until this thread's next call.
__attribute__((format(printf, 1, 2))) const char* text_of(const char* path_format, ...);
// The number after `label` in `text`.
long number_after(const char* text, const char* label, int base);
// The kernel's own count of this process's threads, by a path that no library would rewrite.
long kernel_threads(void);
// Whether a thread of this process is waiting, for a case that cannot pass otherwise.
bool is_asleep(pid_t tid);

#ifdef __cplusplus
}

// The same for lambdas. Without std::thread, a program need not load libstdc++.

template <class Body>
pthread_t start(const Body& body) {
  const auto run = [](void* copy) -> void* {
    (*static_cast<Body*>(copy))();
    free(copy);
    return nullptr;
  };
  return start(run, reinterpret_cast<long>(memcpy(malloc(sizeof body), &body, sizeof body)));
}

// `count` threads that each run `body(index)`.
class Threads {
 public:
  template <class Body>
  Threads(int count, const Body& body)
      : count_(count), threads_(static_cast<pthread_t*>(calloc(count, sizeof(pthread_t)))) {
    for (int i = 0; i < count; ++i) threads_[i] = start([=] { body(i); });
  }
  pthread_t operator[](int index) const { return threads_[index]; }
  void join() const {
    for (int i = 0; i < count_; ++i) ::join(threads_[i]);
    free(threads_);
  }

 private:
  int count_;
  pthread_t* threads_;
};

// The timeout of waits that are meant to time out, and one for waits that are not.
inline constexpr long kBriefMs = 15;
inline constexpr timespec kBrief{0, kBriefMs * 1'000'000};
inline constexpr long kForeverMs = 1'000'000;

template <class Wait>
void check_lasts_briefly(const Wait& wait) {
  const double began = now_ms(CLOCK_MONOTONIC);
  wait();
  CHECK_THAT(now_ms(CLOCK_MONOTONIC) - began >= kBriefMs, "a wait timed out early");
}

// Makes no call that could switch threads.
inline void spin_until(const std::atomic<bool>& flag) {
  while (!flag) continue;
}
#endif
