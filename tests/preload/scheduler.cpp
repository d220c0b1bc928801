// Each part of the scheduler is at work, and a program that needs it fails without it.
#include "tests/preload/programs.h"

namespace weft::test {
namespace {

const Preload kOneP{.procs = 1};
// With this, a program gets on only if every one of its waits gives up the P.
const Preload kOnePNoPreemption{.procs = 1, .environment = {"WEFT_PREEMPT=0"}};

// The Ms that hold no P: the monitor and a few spares.
constexpr long kSpareThreads = 4;

#define EXPECT_STATS(stats, condition) \
  cr_expect(condition, "%s\n%s", #condition, (stats).text.c_str())

void check_needs_preemption(const std::string& its_case) {
  const Stats stats = stats_of(program("scheduling", its_case), kOneP);
  EXPECT_STATS(stats, stats["preemptions"] > 0);
}

// Its neighbour can never run, so no limit is too short.
void check_starves(const std::string& its_case) {
  Preload briefly = kOnePNoPreemption;
  briefly.limit_seconds = 1;
  const PreloadedOutcome outcome = run_preloaded(program("scheduling", its_case), briefly);
  EXPECT_THAT(outcome, outcome.timed_out);
}

void check_crowd_holds_no_threads(const std::string& role) {
  for (const int procs : proc_counts()) {
    const PreloadedOutcome outcome = run_preloaded(subject("crowds", role), {.procs = procs});
    ASSERT_THAT(outcome, outcome.status == 0 && outcome.stats["fibers_started"] >= 2000);
    // On a loaded machine, quick calls may last long enough to be handed off. And each P's worker
    // may lose its CPU between letting go of the P and resting, so that another is started.
    const long most = 2 * procs + kSpareThreads + std::min(outcome.stats["handoffs"], 50L);
    EXPECT_THAT(outcome, std::stol(outcome.output) <= outcome.stats["kernel_threads_peak"]);
    EXPECT_THAT(outcome, outcome.stats["kernel_threads_peak"] <= most);
    EXPECT_THAT(outcome, outcome.ran(kOnPs));
  }
}

}  // namespace

TestSuite(preemption, .timeout = 120);

Test(preemption, ends_a_spin_loop) { check_needs_preemption("spin_in_a_loop"); }
Test(preemption, ends_a_spin_in_assembly) { check_needs_preemption("spin_in_one_instruction"); }
Test(preemption, ends_a_spin_inside_libc) { check_needs_preemption("spin_inside_libc"); }
Test(preemption, can_be_turned_off) { check_starves("spin_in_a_loop"); }

TestSuite(scheduler, .timeout = 240);

Test(scheduler, waits_switch_fibers_without_the_kernel) {
  for (const Words& arguments :
       {program("scheduling", "yield_lets_a_neighbour_run"),
        program("mutexes", "every_kind_excludes"),
        program("condition_variables", "signal_wakes_one_and_broadcast_the_rest"),
        program("other_locks", "readers_share_and_writers_exclude"),
        program("other_locks", "barrier_keeps_rounds_apart"),
        program("futex_operations", "wake_counts_its_waiters"),
        program("timers", "short_sleeps_end_while_longer_ones_go_on")}) {
    Stats stats = stats_of(arguments, kOnePNoPreemption);
    EXPECT_STATS(stats, stats["switches"] > 0 && stats["preemptions"] == 0);
    // A shared wake goes to the kernel too, and on a loaded machine it may be handed off.
    EXPECT_STATS(stats, stats["bound_fibers"] == 0 && stats.handoff_calls["futex"] < 5);
  }
}

Test(scheduler, idle_p_steals) {
  const Stats stats = stats_of(program("scheduling", "creator_spins_until_its_threads_have_run"),
                               {.procs = 2, .environment = {"WEFT_PREEMPT=0"}});
  EXPECT_STATS(stats, stats["steals"] > 0);
}

Test(scheduler, lone_p_has_no_thief) { check_starves("creator_spins_until_its_threads_have_run"); }

Test(scheduler, global_queue_timers_and_poller_do_not_starve) {
  for (const char* its_case :
       {"busy_pair_starves_no_new_thread", "busy_pair_starves_no_sleeper_or_reader"}) {
    const Stats stats = stats_of(program("scheduling", its_case), kOnePNoPreemption);
    EXPECT_STATS(stats, stats["preemptions"] == 0);
  }
}

Test(scheduler, blocked_call_hands_off_its_p_and_ms_are_reused) {
  Stats stats =
      stats_of(program("scheduling", "block_in_the_kernel_a_hundred_times"), kOnePNoPreemption);
  EXPECT_STATS(stats, stats["handoffs"] >= 100 && stats.handoff_calls["flock"] >= 100);
  EXPECT_STATS(stats, stats["kernel_threads_peak"] <= 2 + kSpareThreads);
}

Test(scheduler, page_fault_loses_its_p) {
  const Words arguments = subject("paging", "fault_is_served_by_a_waiting_thread");
  run_natively_or_skip({arguments});
  Stats stats = stats_of(arguments, kOnePNoPreemption);
  EXPECT_STATS(stats, stats.handoff_calls["page_fault"] > 0);
}

Test(scheduler, only_the_fibers_with_kernel_state_are_bound) {
  const Stats stats = stats_of(program("kernel_state", "seccomp_filter"), kOneP);
  EXPECT_STATS(stats,
               stats["bound_fibers"] >= 2 && stats["bound_fibers"] < stats["fibers_started"] / 2);
}

Test(scheduler, threads_do_not_inherit_the_binding_of_a_ring) {
  const Words arguments = program("kernel_state", "owner_of_a_ring_starts_threads");
  run_natively_or_skip({arguments});
  const Stats stats = stats_of(arguments, kOneP);
  EXPECT_STATS(stats, stats["bound_fibers"] == 1);
}

TestSuite(doors, .timeout = 240);

// Each game makes 4,000 calls, and every read but the first finds its pipe empty.
Test(doors, hot_sites_are_patched_and_park_on_the_poller) {
  for (const std::string door : {"libc", "syscall", "an_instruction"}) {
    const Stats stats =
        stats_of(program("syscall_doors", "ping_pong_through_" + door), kOnePNoPreemption);
    EXPECT_STATS(stats, stats["traps"] < 400);
    EXPECT_STATS(stats, stats["netpoll_waits"] >= 1000 && stats["handoffs"] < 500);
  }
}

Test(doors, return_from_a_handler_does_not_trap) {
  const Stats stats =
      stats_of(program("signal_contexts", "handlers_return_thousands_of_times"), kOneP);
  EXPECT_STATS(stats, stats["traps"] < 400);
}

Test(doors, stats_say_why_a_fast_path_is_off) {
  const auto causes = [](const std::string& name, const std::string& its_case) {
    return stats_of(program(name, its_case), kOneP).fast_path_off_because;
  };
  cr_expect(causes("thread_lifetime", "threads_start_and_join_threads").empty());
  cr_expect(causes("thread_blocks", "raw_thread_on_zeros").contains("own_stack"));
  cr_expect(causes("thread_blocks", "raw_thread_shares_the_block_of_main")
                .contains("shared_thread_block"));
}

Test(doors, generated_code_is_trapped) {
  const Stats stats =
      stats_of(program("syscall_doors", "ping_pong_through_generated_code"), kOnePNoPreemption);
  EXPECT_STATS(stats, stats["traps"] >= 4000 && stats["netpoll_waits"] >= 1000);
}

// The probe makes 2,000 calls.
Test(doors, state_is_checked_both_trapped_and_patched) {
  const Stats stats = stats_of(program("syscall_doors", "state_survives_after_a_long_move"), kOneP);
  EXPECT_STATS(stats, stats["traps"] > 0 && stats["traps"] < 500);
}

TestSuite(crowds, .timeout = 240);

#define CROWD(role) \
  Test(crowds, role) { check_crowd_holds_no_threads(#role); }
CROWD(in_pipe_read)
CROWD(in_socket_read)
CROWD(in_stdio_read)
CROWD(in_socket_write)
CROWD(in_accept)
CROWD(in_poll)
CROWD(in_select)
CROWD(in_epoll_wait)
CROWD(in_sleep)
CROWD(in_sigwait)
CROWD(in_futex)
CROWD(in_mutex)
CROWD(in_robust_mutex)
CROWD(in_cond)
CROWD(in_join)

Test(crowds, hold_a_kernel_thread_each_natively) {
  const Outcome native = run({subject("crowds", "in_sleep")});
  EXPECT_THAT(native, native.output == "2001\n");
}

}  // namespace weft::test
