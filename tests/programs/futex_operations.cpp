// Every futex operation but the priority-inheriting ones, with its counts and its errors.
#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/futex.h"
#include "tests/programs/support/other_threads.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/signals.h"

namespace {

Word word;
Word other;

Threads park_on(Word& target, int count, int flags = FUTEX_PRIVATE_FLAG) {
  const Threads threads(count, [&target, flags](int) { wait_once(target, flags); });
  WAIT_UNTIL(waiters_on(target, flags) == count);
  return threads;
}

futex_waitv entry_for(Word& target, uint32_t flags = FUTEX_32 | FUTEX_PRIVATE_FLAG) {
  return {target, reinterpret_cast<uintptr_t>(&target), flags, 0};
}

long wait_for_any(futex_waitv* entries, int count, const timespec* deadline = nullptr,
                  clockid_t clock = CLOCK_MONOTONIC) {
  const long result = syscall(SYS_futex_waitv, entries, count, 0, deadline, clock);
  if (result == -1 && errno == ENOSYS) skip("needs futex_waitv");
  return result;
}

}  // namespace

CASE(wake_counts_its_waiters) {
  const Threads threads = park_on(word, 6);
  CHECK_EQUAL(wake(other), 0);
  CHECK_EQUAL(wake(word, 2), 2);
  CHECK_EQUAL(wake(word, 0), 1);  // the kernel wakes one before it looks at the limit
  CHECK_EQUAL(wake(word), 3);
  CHECK_EQUAL(wake(word), 0);
  threads.join();
}

CASE(waiters_wake_in_order_of_arrival) {
  pthread_t threads[5];
  for (int i = 0; i < 5; ++i) {
    threads[i] = start([] { wait_once(word); });
    WAIT_UNTIL(waiters_on(word) == i + 1);
  }
  for (const pthread_t thread : threads) {
    CHECK_EQUAL(wake(word, 1), 1);
    join(thread);
  }
}

CASE(neighbouring_words_are_distinct) {
  static Word words[300];
  const Threads threads(300, [](int i) { wait_once(words[i]); });
  for (Word& each : words) WAIT_UNTIL(waiters_on(each) == 1);
  for (Word& each : words) CHECK_EQUAL(wake(each), 1);
  threads.join();
}

THREAD_CASE(bad_arguments_are_refused) {
  const timespec too_many_nanoseconds{0, 1'000'000'000};
  const timespec negative{-1, 0};
  char* unaligned = reinterpret_cast<char*>(&word) + 1;
  CHECK_FAILS(futex(&word, FUTEX_WAIT_PRIVATE, 1), EAGAIN);
  CHECK_FAILS(futex(&word, FUTEX_WAIT, 1), EAGAIN);
  CHECK_FAILS(futex(unaligned, FUTEX_WAIT_PRIVATE), EINVAL);
  CHECK_FAILS(futex(unaligned, FUTEX_WAKE_PRIVATE, 1), EINVAL);
  CHECK_FAILS(futex(&word, FUTEX_WAIT_PRIVATE, 1, &too_many_nanoseconds), EINVAL);
  CHECK_FAILS(futex(&word, FUTEX_WAIT_PRIVATE, 0, &negative), EINVAL);
  CHECK_FAILS(futex(&word, FUTEX_WAIT_BITSET_PRIVATE), EINVAL);
  CHECK_FAILS(futex(&word, FUTEX_WAKE_BITSET_PRIVATE, 1), EINVAL);
  CHECK_FAILS(futex(&word, FUTEX_REQUEUE_PRIVATE, -1, 1, &other), EINVAL);
  CHECK_FAILS(futex(&word, FUTEX_REQUEUE_PRIVATE, 1, -1, &other), EINVAL);
  CHECK_FAILS(futex(&word, FUTEX_WAKE_PRIVATE | FUTEX_CLOCK_REALTIME, 1), ENOSYS);
  CHECK_FAILS(futex(&word, FUTEX_FD | FUTEX_PRIVATE_FLAG), ENOSYS);
  CHECK_FAILS(futex(&word, 99 | FUTEX_PRIVATE_FLAG), ENOSYS);
}

THREAD_CASE(waits_time_out) {
  for (const int flags : {FUTEX_PRIVATE_FLAG, 0}) {
    check_lasts_briefly(
        [&] { CHECK_FAILS(futex(&word, FUTEX_WAIT | flags, 0, &kBrief), ETIMEDOUT); });
    for (const clockid_t clock : {CLOCK_MONOTONIC, CLOCK_REALTIME}) {
      const int wait =
          FUTEX_WAIT_BITSET | flags | (clock == CLOCK_REALTIME ? FUTEX_CLOCK_REALTIME : 0);
      const timespec long_ago{};
      CHECK_FAILS(futex(&word, wait, 0, &long_ago, nullptr, 1), ETIMEDOUT);
      CHECK_FAILS(futex(&word, wait, 1, &long_ago, nullptr, 1), EAGAIN);
      check_lasts_briefly([&] {
        const timespec deadline = after_ms(clock, kBriefMs);
        CHECK_FAILS(futex(&word, wait, 0, &deadline, nullptr, 1), ETIMEDOUT);
      });
    }
    CHECK_EQUAL(wake(word, 1, flags), 0);
  }
}

THREAD_CASE(huge_timeouts_do_not_wrap) {
  const timespec never{LONG_MAX, 999'999'999};
  for (const int wait : {FUTEX_WAIT_PRIVATE, FUTEX_WAIT_BITSET_PRIVATE,
                         FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME}) {
    const pthread_t waker = soon([] { WAIT_UNTIL(wake(word) == 1); });
    CHECK_EQUAL(futex(&word, wait, 0, &never, nullptr, 1), 0);
    join(waker);
  }
}

CASE(bitsets_select_waiters) {
  const Threads threads(4, [](int i) {
    CHECK_EQUAL(futex(&word, FUTEX_WAIT_BITSET_PRIVATE, 0, nullptr, nullptr, 1 << i), 0);
  });
  WAIT_UNTIL(waiters_on(word) == 4);
  CHECK_EQUAL(futex(&word, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, nullptr, nullptr, 0xf0), 0);
  CHECK_EQUAL(futex(&word, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, nullptr, nullptr, 0b1010), 2);
  join(threads[1]);
  join(threads[3]);
  CHECK_EQUAL(wake(word), 2);
}

CASE(requeue_wakes_some_and_moves_others) {
  for (const int flags : {FUTEX_PRIVATE_FLAG, 0}) {
    const Threads threads = park_on(word, 6, flags);
    CHECK_FAILS(futex(&word, FUTEX_CMP_REQUEUE | flags, 1, 2, &other, 7), EAGAIN);
    CHECK_EQUAL(futex(&word, FUTEX_CMP_REQUEUE | flags, 1, 2, &other, 0), 3);
    CHECK_EQUAL(futex(&word, FUTEX_REQUEUE | flags, 0, 1, &other), 1);
    CHECK_EQUAL(wake(word, INT_MAX, flags), 2);
    CHECK_EQUAL(wake(other, INT_MAX, flags), 3);
    threads.join();
  }
}

CASE(requeue_onto_the_same_word) {
  const Threads threads = park_on(word, 3);
  CHECK_EQUAL(futex(&word, FUTEX_CMP_REQUEUE_PRIVATE, 0, INT_MAX, &word, 0), 3);
  CHECK_EQUAL(wake(word), 3);
  threads.join();
}

CASE(requeued_waiter_keeps_its_timeout) {
  std::atomic<bool> moved{};
  const pthread_t waiter = start([&] {
    while (!moved) CHECK_FAILS(futex(&word, FUTEX_WAIT_PRIVATE, 0, &kBrief), ETIMEDOUT);
  });
  WAIT_UNTIL(futex(&word, FUTEX_REQUEUE_PRIVATE, 0, 1, &other) == 1);
  moved = true;
  join(waiter);
  CHECK_EQUAL(wake(other), 0);
}

THREAD_CASE(wake_op_does_its_arithmetic) {
  const auto applied = [](int operation, int argument) {
    other = 0b1100;
    const uint32_t encoded = static_cast<uint32_t>(operation) << 28 | (argument & 0xfff) << 12;
    CHECK_EQUAL(futex(&word, FUTEX_WAKE_OP_PRIVATE, 1, 1, &other, encoded), 0);
    return other.load();
  };
  CHECK_EQUAL(applied(FUTEX_OP_SET, 5), 5);
  CHECK_EQUAL(applied(FUTEX_OP_ADD, -2), 10);
  CHECK_EQUAL(applied(FUTEX_OP_OR, 0b0110), 0b1110);
  CHECK_EQUAL(applied(FUTEX_OP_ANDN, 0b0110), 0b1000);
  CHECK_EQUAL(applied(FUTEX_OP_XOR, 0b0110), 0b1010);
  CHECK_EQUAL(applied(FUTEX_OP_SET | FUTEX_OP_OPARG_SHIFT, 20), 1 << 20);
  CHECK_FAILS(futex(&word, FUTEX_WAKE_OP_PRIVATE, 1, 1, &other, FUTEX_OP(7, 0, 0, 0)), ENOSYS);
}

CASE(wake_op_compares_as_signed) {
  other = -1;
  const Threads first = park_on(word, 1);
  const Threads second = park_on(other, 6);
  const auto woken = [](int comparison, int argument) {
    return futex(&word, FUTEX_WAKE_OP_PRIVATE, 1, 1, &other,
                 FUTEX_OP(FUTEX_OP_ADD, 0, comparison, argument));
  };
  CHECK_EQUAL(woken(FUTEX_OP_CMP_EQ, 0), 1);  // the first word's waiter, whatever the comparison
  const int rows[][3] = {// comparison, an argument for which it holds, one for which it does not
                         {FUTEX_OP_CMP_EQ, -1, 1},  {FUTEX_OP_CMP_NE, 0, -1},
                         {FUTEX_OP_CMP_LT, 0, -1},  {FUTEX_OP_CMP_LE, -1, -2},
                         {FUTEX_OP_CMP_GT, -2, -1}, {FUTEX_OP_CMP_GE, -1, 0}};
  for (const auto& [comparison, holds, fails] : rows) {
    CHECK_EQUAL(woken(comparison, fails), 0);
    CHECK_EQUAL(woken(comparison, holds), 1);
  }
  first.join();
  second.join();
}

THREAD_CASE(shared_word_is_found_through_another_mapping) {
  Word& first = make_shared<Word>();
  void* alias = mremap(&first, 0, 4096, MREMAP_MAYMOVE);
  CHECK(alias != MAP_FAILED);
  const pthread_t waiter = start([&] { wait_once(first, 0); });
  WAIT_UNTIL(futex(alias, FUTEX_WAKE, 1) == 1);
  join(waiter);
}

THREAD_CASE(shared_word_wakes_another_process, IN_CHILDREN_TOO) {
  Word& shared = make_shared<Word>();
  const pid_t child = in_child([&] { Threads(3, [&](int) { wait_once(shared, 0); }).join(); });
  WAIT_UNTIL(waiters_on(shared, 0) == 3);
  CHECK_EQUAL(wake(shared), 0);  // a private wake does not find them
  CHECK_EQUAL(wake(shared, INT_MAX, 0), 3);
  CHECK_EQUAL(status_of(child), 0);
}

THREAD_CASE(exit_clears_and_wakes_the_tid_address) {
  start([] {
    word = syscall(SYS_set_tid_address, &word);
    CHECK_EQUAL(word, gettid());
    other = 1;
    settle();
    syscall(SYS_exit, 0);
  });
  WAIT_UNTIL(other == 1);
  for (uint32_t tid; (tid = word) != 0;)
    CHECK(futex(&word, FUTEX_WAIT, tid) == 0 || errno == EAGAIN);
}

THREAD_CASE(waitv_says_which_word_was_woken) {
  for (const int flags : {FUTEX_PRIVATE_FLAG, 0}) {
    Word words[3]{};
    futex_waitv entries[] = {entry_for(words[0]), entry_for(words[1], FUTEX_32 | flags),
                             entry_for(words[2])};
    for (const int index : {1, 2}) {
      const pthread_t waker = start([&] {
        WAIT_UNTIL(wake(words[index], 1, entries[index].flags & FUTEX_PRIVATE_FLAG) == 1);
      });
      CHECK_EQUAL(wait_for_any(entries, 3), index);
      join(waker);
      CHECK_EQUAL(wake(words[0]), 0);
    }
  }
}

THREAD_CASE(waitv_spans_private_and_shared_memory) {
  Word& shared = make_shared<Word>();
  futex_waitv entries[] = {entry_for(word), entry_for(shared, FUTEX_32)};
  for (int round = 0; round < 20; ++round) {
    const int index = round % 2;
    const pthread_t waker =
        start([&] { WAIT_UNTIL((index == 0 ? wake(word) : wake(shared, 1, 0)) == 1); });
    CHECK_EQUAL(wait_for_any(entries, 2), index);
    join(waker);
  }
  for (const clockid_t clock : {CLOCK_MONOTONIC, CLOCK_REALTIME}) {
    check_lasts_briefly([&] {
      const timespec deadline = after_ms(clock, kBriefMs);
      CHECK_FAILS(wait_for_any(entries, 2, &deadline, clock), ETIMEDOUT);
    });
  }
  shared = 1;
  CHECK_FAILS(wait_for_any(entries, 2), EAGAIN);
}

THREAD_CASE(waitv_on_both_kinds_of_memory_loses_neither_signal_nor_wake) {
  Word& shared = make_shared<Word>();
  futex_waitv entries[] = {entry_for(shared, FUTEX_32), entry_for(word)};
  handle(SIGUSR1, note);
  run_under_signals(SIGUSR1, [&] { CHECK_FAILS(wait_for_any(entries, 2), EINTR); });
  for (int round = 0; round < 20; ++round) {
    const pthread_t waiter = start([&] { CHECK_EQUAL(wait_for_any(entries, 2), 0); });
    WAIT_UNTIL(wake(shared, 1, 0) == 1);
    pthread_kill(waiter, SIGUSR1);
    join(waiter);
  }
}

THREAD_CASE(waitv_times_out_and_refuses_bad_arguments) {
  futex_waitv entries[] = {entry_for(word), entry_for(other)};
  for (const clockid_t clock : {CLOCK_MONOTONIC, CLOCK_REALTIME}) {
    check_lasts_briefly([&] {
      const timespec deadline = after_ms(clock, kBriefMs);
      CHECK_FAILS(wait_for_any(entries, 2, &deadline, clock), ETIMEDOUT);
    });
  }
  other = 1;
  CHECK_FAILS(wait_for_any(entries, 2), EAGAIN);
  CHECK_EQUAL(wake(word), 0);
  CHECK_FAILS(wait_for_any(entries, 0), EINVAL);
  CHECK_FAILS(wait_for_any(entries, FUTEX_WAITV_MAX + 1), EINVAL);
  CHECK_FAILS(wait_for_any(entries, 2, &kBrief, CLOCK_BOOTTIME), EINVAL);
  entries[0].flags = FUTEX_PRIVATE_FLAG;
  CHECK_FAILS(wait_for_any(entries, 2), EINVAL);
}

CASE(robust_unlock_clears_the_word_and_the_pending_entry_and_wakes) {
  constexpr int kRobustUnlock = 0x200;
  static uint32_t word = 1;
  void* pending = &word;
  const auto unlock = [&](uint32_t* which) {
    return syscall(SYS_futex, which, FUTEX_WAKE_PRIVATE | kRobustUnlock, 1, nullptr, &pending, 0);
  };
  if (uint32_t spare = 1; unlock(&spare) != 0) skip("needs FUTEX_ROBUST_UNLOCK");
  const Sleeper sleeper =
      start_sleeper([] { syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 1, nullptr); });
  pending = &word;
  CHECK(unlock(&word) >= 0 && word == 0 && pending == nullptr);
  join(sleeper.thread);
}
