// The real scheduler, by itself. Each scenario has a process of its own.
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "core/observe/stats.h"
#include "core/poll/netpoll.h"
#include "core/sched/binding.h"
#include "core/sched/blocking.h"
#include "core/sched/idle.h"
#include "core/sched/switch.h"
#include "core/sched/wake.h"
#include "core/threads/homes.h"
#include "core/threads/machines.h"
#include "tests/core/bare_scheduler.h"

// Last, as Boost has a name that its Test macro would replace.
#include <criterion/criterion.h>

namespace weft::test {
namespace {

std::atomic<int> count{0};

void play_on_few_and_many_ps(void (*main_fiber)()) {
  for (const uint32_t procs : {1, 2, 8, 64}) play({procs, main_fiber});
}

void spin_beside_a_sleeper() {
  spawn([] {
    sleep_for(kMillisecond);
    ++count;
  });
  while (count == 0) offer_preemption();
  check(processors.size() > 1 || stats::totals().preemptions > 0, "nothing was preempted");
}

// Returns the record of a home whose thread has come and gone.
const Machine* outlive_a_home() {
  static std::atomic<const Machine*> home;
  home = nullptr;
  spawn([] { home = homes::ensure(this_fiber()); });
  while (home == nullptr || home.load()->tid() != 0) sleep_for(kMillisecond);
  return home;
}

void refuse_threads() {
  const rlimit no_more_mappings{};
  check(setrlimit(RLIMIT_AS, &no_more_mappings) == 0, "no limit was set");
}

// Gives up the P, and is restarted after a preemption, as a program's call is.
void block_until_posted(long event) {
  uint64_t value = 0;
  while (call_blocking({SYS_read, {event, sys::word(&value), sizeof value}}, Pace::slow) < 0) {
    offer_preemption();
  }
}

void post(long event) {
  const uint64_t one = 1;
  sys::call(SYS_write, event, &one, sizeof one);
}

// Returns once every P has an M of its own.
void start_every_worker() {
  const auto meet = [] {
    ++count;
    spin_until([] { return count == std::ssize(processors); });
  };
  for (size_t i = 1; i < processors.size(); ++i) spawn(meet);
  meet();
  join_all();
}

}  // namespace

TestSuite(bare_scheduler, .timeout = 120);

Test(bare_scheduler, runs_every_fiber_once_though_queues_overflow) {
  play_on_few_and_many_ps([] {
    constexpr int kFibers = 1000;
    for (int i = 0; i < kFibers; ++i) {
      spawn([] {
        yield();
        ++count;
      });
    }
    join_all();
    check(count == kFibers, "a fiber ran twice");
  });
}

Test(bare_scheduler, token_goes_round_a_ring_of_bound_and_unbound_fibers) {
  play_on_few_and_many_ps([] {
    constexpr int kSeats = 8;
    constexpr int kLaps = 200;
    static std::array<std::atomic<Fiber*>, kSeats> ring;
    static std::atomic<int> seated;
    for (int i = 0; i < kSeats; ++i) {
      spawn([] {
        const int seat = seated++;
        ring[seat] = &this_fiber();
        if (seat == 3) check(bind(this_fiber(), 1, "test") != nullptr, "no home");
        for (int turn = seat; turn < kSeats * kLaps; turn += kSeats) {
          while (count != turn) park(WaitReason::futex);
          ++count;
          if (Fiber* next = ring[(seat + 1) % kSeats]) wake(*next);
        }
      });
    }
    join_all();
    check(count == kSeats * kLaps, "a turn was lost");
  });
}

Test(bare_scheduler, blocked_call_loses_its_p) {
  play({1, [] {
          static const long event = sys::call(SYS_eventfd2, 0, 0);
          spawn([] { post(event); });
          uint64_t value = 0;
          call_blocking({SYS_read, {event, sys::word(&value), sizeof value}});
          check(value == 1 && stats::totals().handoffs == 1, "the P was not handed off");
        }});
}

Test(bare_scheduler, interrupt_ends_a_blocked_call) {
  play_on_few_and_many_ps([] {
    Fiber& blocked = spawn([] {
      check(is_restart(call_blocking({SYS_pause}, Pace::slow)), "the call cannot be restarted");
    });
    sleep_for(kMillisecond);
    interrupt(blocked, kSignal);
    join_all();
  });
}

Test(bare_scheduler, spinner_does_not_starve_a_sleeper) {
  play_on_few_and_many_ps(spin_beside_a_sleeper);
}

Test(bare_scheduler, idle_p_that_can_get_no_thread_does_not_stop_preemption) {
  play({.procs = 2, .main_fiber = spin_beside_a_sleeper, .before_start = refuse_threads});
}

Test(bare_scheduler, without_threads_a_call_that_holds_nobody_up_is_left_alone) {
  const auto sleep_in_the_kernel = [] {
    const timespec length = to_timespec(50 * kMillisecond);
    check(call_blocking({SYS_nanosleep, {sys::word(&length)}}, Pace::slow) == 0, "broken off");
  };
  play({.procs = 1, .main_fiber = sleep_in_the_kernel, .before_start = refuse_threads});
}

Test(bare_scheduler, without_threads_the_network_is_still_heard) {
  const auto block_beside_a_reader = [] {
    static const long event = sys::call(SYS_eventfd2, 0, 0);
    static Fiber& reader = spawn([] {
      while (count == 0) park(WaitReason::futex);
      post(event);
    });
    static netpoll::Watcher watcher{[](netpoll::Watcher&, uint32_t, List<Fiber>& woken) {
      ++count;
      notify(reader, woken);
    }};
    const long timer = sys::call(SYS_timerfd_create, CLOCK_MONOTONIC, 0);
    const itimerspec soon{.it_interval = {}, .it_value = to_timespec(20 * kMillisecond)};
    netpoll::watch(static_cast<int>(timer), EPOLLIN, watcher);
    sys::call(SYS_timerfd_settime, timer, 0, &soon, nullptr);
    block_until_posted(event);
  };
  play({.procs = 1, .main_fiber = block_beside_a_reader, .before_start = refuse_threads});
}

// The P that holds the fiber goes idle first, and the other lies on top of it.
Test(bare_scheduler, without_threads_a_fiber_on_any_idle_p_runs) {
  play({2, [] {
          static const long event = sys::call(SYS_eventfd2, 0, EFD_SEMAPHORE);
          spawn([] {
            ++count;
            spin_until([] { return count == 2 && idle::processor_count() == 1; });
            block_until_posted(event);
          });
          spin_until([] { return count == 1; });
          refuse_threads();
          spawn([] {
            post(event);
            post(event);
          });
          ++count;
          block_until_posted(event);
          join_all();
        }});
}

// epoll wakes the latest sleeper. On one CPU, that one is back asleep before the next wake-up.
Test(bare_scheduler, descriptor_moves_from_under_two_pollers) {
  play({3, [] {
          start_every_worker();
          cpu_set_t cpus{};
          unsigned cpu = 0;
          sys::call(SYS_getcpu, &cpu, nullptr, nullptr);
          CPU_SET(cpu, &cpus);
          for (const Machine& machine : machines) {
            sys::call(SYS_sched_setaffinity, machine.tid(), sizeof cpus, &cpus);
          }
          const sched_param lowest{};
          sys::call(SYS_sched_setscheduler, 0, SCHED_IDLE, &lowest);
          const timespec until_they_poll = to_timespec(20 * kMillisecond);
          sys::call(SYS_nanosleep, &until_they_poll, nullptr);
          const int epoll = own::Pinned()[Own::epoll];
          check(own::vacate(epoll) == 0 && !own::contains(epoll), "it has not moved");
        }});
}

// Enough descriptors that each epoll set has some. All Ms are asleep when the first is ready.
Test(bare_scheduler, every_epoll_set_is_heard) {
  play({192, [] {
          constexpr int kTimers = 200;
          static netpoll::Watcher watcher{[](netpoll::Watcher&, uint32_t, List<Fiber>& woken) {
            if (++count == kTimers) notify(*fibers.main(), woken);
          }};
          check(own::Pinned()[nth_epoll(11)] >= 0, "there are too few sets");
          for (int made = 0; made < kTimers; ++made) {
            const long timer = sys::call(SYS_timerfd_create, CLOCK_MONOTONIC, 0);
            const itimerspec soon{.it_interval = {},
                                  .it_value = to_timespec((20 + made / 4) * kMillisecond)};
            check(netpoll::watch(static_cast<int>(timer), EPOLLIN, watcher) == 0, "not watched");
            sys::call(SYS_timerfd_settime, timer, 0, &soon, nullptr);
          }
          while (count != kTimers) park(WaitReason::futex);
        }});
}

Test(bare_scheduler, crowd_that_is_woken_at_once_loses_no_fiber) {
  play_on_few_and_many_ps([] {
    constexpr int kCrowd = 40;
    static std::array<std::atomic<Fiber*>, kCrowd> crowd;
    static std::atomic<int> seated{0};
    static std::atomic<int> round{0};
    for (int started = 0; started < kCrowd; ++started) {
      spawn([] {
        crowd[seated++] = &this_fiber();
        for (int own_round = 0; own_round < 300; ++own_round) {
          // Now and then for so long that the other Ms go to sleep.
          const Deadline end = Deadline::after(own_round % 64 * kMicrosecond);
          while (end.remaining() != 0) offer_preemption();
          if (++count == (own_round + 1) * kCrowd) {
            ++round;
            Wakes woken;
            for (Fiber* fiber : crowd) woken.add(*fiber);
            woken.deliver();
          }
          while (round == own_round) park(WaitReason::futex);
        }
      });
    }
    join_all();
    check(round == 300, "a round was lost");
  });
}

Test(bare_scheduler, p_is_lent_while_all_are_stuck_and_then_recalled) {
  play({1, [] {
          for (int round = 1; round <= 2; ++round) {
            spawn([] { ++count; });
            spin_until([round] { return count == round; });
            join_all();
            while (idle::processor_count() != 0) sleep_for(10 * kMillisecond);
          }
        }});
}

Test(bare_scheduler, first_thread_is_the_home_of_main_and_not_sysmon) {
  play({1, [] {
          const auto on_first_thread = [] { return sys::call(SYS_gettid) == fibers.pid(); };
          check(!on_first_thread() && sysmon::tid() != fibers.pid(), "the first thread has a job");
          for (int visits = 0; visits < 1000; ++visits) {
            const HomeVisit visit;
            check(on_first_thread(), "main's home is another thread");
          }
          check(!on_first_thread() && machines.peak() == 3, "main did not come back");
        }});
}

Test(bare_scheduler, records_of_ms_are_reused_after_the_first_thread_has_ended) {
  play({1, [] {
          static const Machine* first_thread = this_fiber().home();
          spawn([] {
            while (first_thread->thread.is_alive()) sleep_for(kMillisecond);
            const Machine* first_home = outlive_a_home();
            check(outlive_a_home() == first_home, "the record was not reused");
            sys::call(SYS_exit_group, 0);
          });
          exit_fiber();
        }});
}

}  // namespace weft::test
