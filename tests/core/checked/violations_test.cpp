// Each rule that the checked build asserts is broken here on purpose, and must be caught.
#include <sys/wait.h>

#include "core/sched/binding.h"
#include "core/sched/blocking.h"
#include "core/sched/queues.h"
#include "core/sched/switch.h"
#include "core/sched/wake.h"
#include "tests/core/bare_scheduler.h"

// Last, as Boost has a name that its Test macro would replace.
#include <criterion/criterion.h>

namespace weft::test {
namespace {

SpinLock<Rank::signals> outer;
std::array<SpinLock<Rank::wait_bucket>, 2> inner;

void expect_abort(std::string_view message, void (*violation)()) {
  const Ending ending = play_to_the_end({2, violation});
  cr_expect(WIFSIGNALED(ending.wait_status) && WTERMSIG(ending.wait_status) == SIGABRT &&
                ending.errors.contains(message),
            "wait status %#x\n%s", ending.wait_status, ending.errors.c_str());
}

void expect_fault(void (*overflow)()) {
  const Ending ending = play_to_the_end({1, overflow});
  cr_expect(WIFSIGNALED(ending.wait_status) && WTERMSIG(ending.wait_status) == SIGSEGV,
            "wait status %#x\n%s", ending.wait_status, ending.errors.c_str());
}

// The last byte of a stack may be written. The one below it is the first of an overflow.
void write_at(std::byte* address) { *static_cast<volatile std::byte*>(address) = {}; }

Processor& other_processor() { return processors[this_machine().processor() == processors.data()]; }

}  // namespace

TestSuite(violations, .timeout = 120);

Test(violations, none_where_the_rules_are_kept) {
  play({2, [] {
          {
            const Locked first(outer);
            const Locked second(inner[0]);
            inner[1].lock_beside(inner[0]);
            inner[1].unlock_beside();
            outer.assert_held();
          }
          write_at(this_fiber().side().stack.data());
          write_at(this_machine().stacks().own.data());
          write_at(this_machine().stacks().for_signals.data());
          sleep_for(kMillisecond);
        }});
}

Test(violations, queueing_on_a_p_that_is_not_held) {
  expect_abort("does not hold", [] { enqueue(other_processor(), *create_fiber()); });
}

Test(violations, taking_from_a_p_that_has_been_given_up) {
  expect_abort("does not hold", [] {
    Processor& processor = *this_machine().processor();
    const WithoutProcessor blocked(SYS_read);
    take_local(processor);
  });
}

Test(violations, needed_lock_is_not_held) {
  expect_abort("not held", [] { outer.assert_held(); });
}

Test(violations, another_lock_of_the_rank_is_held) {
  expect_abort("not held", [] {
    const Locked locked(inner[0]);
    inner[1].assert_held();
  });
}

Test(violations, unlocking_a_lock_that_is_not_held) {
  expect_abort("not held", [] { outer.unlock(); });
}

Test(violations, locks_against_their_ranks) {
  expect_abort("out of order", [] {
    const Locked first(inner[0]);
    const Locked second(outer);
  });
}

Test(violations, locks_of_one_rank_against_their_addresses) {
  expect_abort("out of order", [] {
    const Locked first(inner[1]);
    inner[0].lock_beside(inner[1]);
  });
}

Test(violations, lock_in_a_signal_handler) {
  expect_abort("out of order", [] {
    ranks::note_taken(Rank::signal_handler);
    const Locked locked(outer);
  });
}

Test(violations, parking_with_a_lock_held) {
  expect_abort("with a lock held", [] {
    const Locked locked(outer);
    sleep_for(kMillisecond);
  });
}

Test(violations, parking_at_home_with_a_lock_held) {
  expect_abort("with a lock held", [] {
    go_home();
    const Locked locked(outer);
    sleep_for(kMillisecond);
  });
}

Test(violations, blocking_call_with_a_lock_held) {
  expect_abort("with a lock held", [] {
    const Locked locked(outer);
    call_blocking({SYS_getpid});
  });
}

Test(violations, scheduler_is_called_from_outside_weft) {
  expect_abort("outside weft", [] {
    this_fiber().enter_program();
    yield();
  });
}

Test(violations, lock_is_taken_outside_weft) {
  expect_abort("outside weft", [] {
    this_fiber().enter_program();
    const Locked locked(outer);
  });
}

Test(violations, waking_by_no_solo_player) {
  expect_abort("no solo player", [] {
    const WithoutProcessor blocked(SYS_read);
    wake(this_fiber());
  });
}

Test(violations, overflow_of_the_stack_of_an_m) {
  expect_fault([] { write_at(this_machine().stacks().own.data() - 1); });
}

Test(violations, overflow_of_the_signal_stack) {
  expect_fault([] { write_at(this_machine().stacks().for_signals.data() - 1); });
}

Test(violations, overflow_of_a_side_stack) {
  void* page = sys::map(kPageSize);
  if (sys::call(SYS_madvise, page, kPageSize, sys::kGuardInstall) != 0) {
    cr_skip_test("guard markers need Linux 6.13");
  }
  expect_fault([] { write_at(this_fiber().side().stack.data() - 1); });
}

}  // namespace weft::test
