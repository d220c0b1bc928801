// The real scheduler, driven through its hooks. Each scenario has a process of its own.
#include "core/scheduler.h"

#include <criterion/criterion.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "core/blocking.h"
#include "core/check.h"
#include "core/global_queue.h"
#include "core/home.h"
#include "core/park.h"
#include "core/stats.h"
#include "core/sysmon.h"
#include "tests/core/bare_scheduler.h"

namespace weft::test {
namespace {

std::atomic<int> count{0};

void play_on_few_and_many_ps(void (*main_fiber)()) {
  for (const uint32_t procs : {1, 2, 8}) play({procs, main_fiber});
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
  spawn([] { home = ensure_home(this_fiber()); });
  while (home == nullptr || home.load()->tid != 0) sleep_for(kMillisecond);
  return home;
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
        if (seat == 3) check(bind(this_fiber(), "test") != nullptr, "no home");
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
          spawn([] {
            const uint64_t one = 1;
            sys::call(SYS_write, event, &one, sizeof one);
          });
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
  play({.procs = 2, .main_fiber = spin_beside_a_sleeper, .before_start = [] {
          const rlimit no_more_mappings{};
          check(setrlimit(RLIMIT_AS, &no_more_mappings) == 0, "no limit was set");
        }});
}

// As when the first thread is vacated, a second sysmon starts while the first serves a request.
Test(bare_scheduler, request_is_served_once_while_sysmon_moves) {
  play({1, [] {
          const auto start_successor = [](void*) {
            check(++count == 1, "the request was served twice");
            const uint32_t epoch = global.epoch;
            check(roster::start(Role::monitor) != nullptr, "no thread");
            spin_until([epoch] { return global.epoch != epoch; });  // it has made a round
          };
          sysmon::run(start_successor, nullptr);
        }});
}

Test(bare_scheduler, records_of_ms_are_reused_after_the_first_thread_has_ended) {
  play({1, [] {
          static const Machine* first_thread = ensure_home(this_fiber());
          spawn([] {
            while (first_thread->alive) sleep_for(kMillisecond);
            const Machine* first_home = outlive_a_home();
            check(outlive_a_home() == first_home, "the record was not reused");
            sys::call(SYS_exit_group, 0);
          });
          exit_fiber();
        }});
}

}  // namespace weft::test
