// Allocators with per-CPU caches rely on restartable sequences, in glibc's area or in one of their
// own: it gives the number of the CPU, and a critical section aborts when its thread is disturbed.
#include <sys/rseq.h>
#include <sys/time.h>

#include "tests/programs/support/other_threads.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/signals.h"

namespace {

using Area = volatile struct rseq;

constexpr int kFirstAreaSize = 32;
thread_local Area own_area{};

Area& glibcs_area() {
  if (__rseq_size == 0) skip("needs glibc's rseq area");
  return *reinterpret_cast<Area*>(static_cast<char*>(__builtin_thread_pointer()) + __rseq_offset);
}

long register_own_area() {
  own_area.cpu_id = RSEQ_CPU_ID_UNINITIALIZED;
  return syscall(SYS_rseq, &own_area, kFirstAreaSize, 0, RSEQ_SIG);
}

void need_own_area() {
  if (register_own_area() != 0) skip("needs rseq");
}

// A thread has one area at most.
void exec_without_glibcs_area(const char* role) {
  setenv("GLIBC_TUNABLES", "glibc.pthread.rseq=0", 1);
  exec_role(role);
}

void check_names_a_cpu(const Area& area) { CHECK(static_cast<int>(area.cpu_id) >= 0); }

// In one critical section, sets `inside` and spins while `disturbances` is zero. False if that
// section ran to its end.
bool is_aborted(Area& area, std::atomic<int>& inside, const std::atomic<int>& disturbances) {
  int aborted = 0;
  asm volatile(R"(
      .pushsection .data
      .balign 32
    3:.long 0, 0
      .quad 1f, 2f - 1f, 4f
      .popsection
      lea 3b(%%rip), %%rax
      mov %%rax, %[section]
    1:movl $1, %[inside]
      cmpl $0, %[disturbances]
      je 1b
    2:jmp 5f
      .long %c[signature]
    4:movl $1, %[aborted]
    5:)"
               : [section] "=m"(area.rseq_cs), [inside] "+m"(inside), [aborted] "+m"(aborted)
               : [disturbances] "m"(disturbances), [signature] "i"(RSEQ_SIG)
               : "rax", "cc", "memory");
  return aborted != 0;
}

// Only a signal that comes inside the section counts, and then the section cannot go on.
void check_signals_abort(Area& area) {
  static std::atomic<int> inside, disturbances;
  handle(SIGALRM, [](int, siginfo_t*, void*) { disturbances += inside; });
  unblock({SIGALRM});
  const itimerval often{{0, 2000}, {0, 2000}};
  CHECK_EQUAL(setitimer(ITIMER_REAL, &often, nullptr), 0);
  for (int round = 0; round < 5; ++round) {
    inside = 0;
    disturbances = 0;
    CHECK(is_aborted(area, inside, disturbances));
  }
  block({SIGALRM});
}

// The process has one CPU, so the rival runs only while the section's thread does not.
void check_rivals_abort(Area& area) {
  for (int round = 0; round < 5; ++round) {
    std::atomic<int> inside{}, disturbances{};
    const pthread_t rival = start([&] {
      WAIT_UNTIL(inside == 1);
      ++disturbances;
    });
    while (inside == 0) CHECK(is_aborted(area, inside, disturbances));
    join(rival);
  }
}

}  // namespace

CASE(glibcs_area_stays_valid, ASIDE("restartable sequences")) {
  join(start([] { check_names_a_cpu(glibcs_area()); }));
  check_names_a_cpu(glibcs_area());
}

THREAD_CASE(signal_aborts_a_section, ASIDE("restartable sequences")) {
  check_signals_abort(glibcs_area());
}

CASE(rival_for_the_cpu_aborts_a_section, ASIDE("restartable sequences")) {
  pin_to_this_cpu();
  join(start([] { check_rivals_abort(glibcs_area()); }));
}

ROLE(registers_in_each_thread) {
  need_own_area();
  Threads(4, [](int) {
    CHECK_EQUAL(register_own_area(), 0);
    check_names_a_cpu(own_area);
  }).join();
  puts("ok");
}

CASE(own_area_in_each_thread, ASIDE("restartable sequences")) {
  exec_without_glibcs_area("registers_in_each_thread");
}

ROLE(registers_before_the_first_thread) {
  need_own_area();
  use_a_thread();
  check_signals_abort(own_area);
  puts("ok");
}

CASE(own_area_before_first_thread, ASIDE("restartable sequences")) {
  exec_without_glibcs_area("registers_before_the_first_thread");
}

ROLE(registers_beside_a_rival) {
  pin_to_this_cpu();
  join(start([] {
    need_own_area();
    check_rivals_abort(own_area);
  }));
  puts("ok");
}

CASE(rival_aborts_a_section_in_own_area, GIVEN_BACK("restartable sequences")) {
  exec_without_glibcs_area("registers_beside_a_rival");
}
