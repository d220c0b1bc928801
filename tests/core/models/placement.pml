// Placement: placement.cpp, the moves with no P in switch.cpp, and recall_placed_fibers().
// A fiber waits again and again, on the P or placed, while a waker, its own signal handler and
// sysmon each bring news. It must see all of it, and run on one worker at a time. In solo mode,
// nobody may change a word while another thread is a player.
// solo.pml checks how the mode begins and ends, so here each is one step.
#include "planted.pml"

#define WORKERS 2

mtype = {awake, notified, parked, asleep_in_kernel};
mtype park_state = awake;
bool queued = true, saved = true, in_futex, processor_is_idle = true;
bool has_news, has_signal, barred;
bool placed[WORKERS], on, in_cmpxchg;
byte host, players, finished;

// The membarrier lets an instruction that has begun finish.
inline join() {
  d_step { !in_cmpxchg -> players++; roles++; on = on && players == 1 }
}

inline leave() {
  d_step { players--; roles-- }
}

inline assert_alone() {
  assert(!on || players == roles)
}

inline make_runnable() {
  d_step { assert_alone(); assert(!queued); queued = true }
}

// With no lock prefix the write comes apart from the read, and a failure writes back what it read.
inline compare_exchange(desired) {
  atomic {
    assert_alone();
    found = park_state;
    if
    :: on -> in_cmpxchg = true; unlocked_write = true
    :: else -> park_state = (found == seen -> desired : found)
    fi
  };
  if
  :: d_step {
       unlocked_write -> park_state = (found == seen -> desired : found);
       in_cmpxchg = false; unlocked_write = false
     }
  :: else
  fi
}

inline wake() {
  seen = parked;
  do
  :: compare_exchange((seen == awake -> notified : awake));
     if
     :: found == seen || found == notified -> break
     :: else -> seen = found
     fi
  od;
  if
  :: found == parked -> make_runnable()
  :: found == asleep_in_kernel ->
     if
     :: PLANTED(sleeper_is_queued) -> make_runnable()
     :: else -> in_futex = false
     fi
  :: else
  fi;
  d_step { seen = 0; found = 0 }
}

// One step, as the handler runs between the instructions of its own M.
inline move_from_awake(to) {
  d_step {
    assert_alone();
    moved = park_state == awake;
    park_state = (moved -> to : park_state)
  };
  if
  :: !moved -> park_state = awake
  :: else
  fi
}

inline release_processor() {
  leave();
  processor_is_idle = true
}

inline place() {
  UNLESS(placed_fiber_is_no_player, join());
  placed[_pid] = true;
  release_processor()
}

inline end_stay() {
  placed[_pid] = false;
  leave()
}

// After a handler, the kernel restarts the call and compares the word again. A deadline is
// optional, so that it hides no lost wake-up.
inline sleep_in_kernel() {
  move_from_awake(asleep_in_kernel);
  if
  :: moved ->
     leave();
     do
     :: d_step { park_state == asleep_in_kernel -> in_futex = true }; !in_futex
     :: park_state != asleep_in_kernel -> break
     :: break
     :: must_return = true; break  // the wait is a long one
     od;
     if
     :: PLANTED(word_is_reset_while_absent) -> d_step { assert_alone(); park_state = awake }; join()
     :: else -> join(); d_step { assert_alone(); park_state = awake }
     fi
  :: else
  fi
}

// Leaves the loop of run_fiber() if no P is idle. The rest is then take_over().
inline return_to_processors() {
  if
  :: atomic { processor_is_idle -> processor_is_idle = false }; join(); end_stay()
  :: else ->
     if
     :: PLANTED(queued_before_context_is_saved) -> make_runnable(); saved = true; end_stay()
     :: PLANTED(stay_ends_before_the_fiber_is_queued) -> saved = true; end_stay(); make_runnable()
     :: else -> saved = true; make_runnable(); end_stay()
     fi;
     break
  fi
}

inline park_on_processor() {
  saved = true;
  move_from_awake(parked);
  if
  :: !moved -> make_runnable()
  :: else
  fi;
  release_processor()
}

// A recall may come between the test of `barred` and place(), so each sleep tests it again.
inline run_fiber() {
  do
  :: if
     :: !placed[_pid] && !barred -> place()
     :: skip
     fi;
     d_step { has_news = false; has_signal = false; moved = false };
     if
     :: !placed[_pid] -> park_on_processor(); break
     :: else ->
        if
        :: barred && !PLANTED(recalled_fiber_sleeps_again) -> must_return = true
        :: else -> sleep_in_kernel()
        fi;
        if
        :: d_step { must_return -> must_return = false }; return_to_processors()
        :: else
        fi
     fi
  od
}

active [WORKERS] proctype worker() {
  byte roles;
  bool moved, must_return;
  do
  :: d_step { queued && processor_is_idle -> processor_is_idle = false };
     join();
     d_step {
       assert_alone();
       assert(saved);  // or else it still runs on the other worker
       queued = false; saved = false; host = _pid
     };
     run_fiber();
     moved = false
  od
}

// It holds the P, or is inside a Player scope.
active proctype waker() {
  byte roles;
  mtype seen, found;
  bool unlocked_write, holds_processor;
  if
  :: d_step { processor_is_idle -> processor_is_idle = false; holds_processor = true }
  :: skip
  fi;
  join();
  has_news = true;
  wake();
  leave();
  d_step { processor_is_idle = processor_is_idle || holds_processor; holds_processor = false };
  finished++
}

// notify_from_handler(). Its locked loop takes effect at once, even in the middle of a cmpxchg.
active proctype handler() {
  atomic {
    !saved && placed[host] ->
    assert(park_state != parked);
    has_signal = true;
    if
    :: park_state == asleep_in_kernel -> UNLESS(handler_does_not_end_the_sleep, park_state = awake)
    :: else -> UNLESS(early_signal_is_forgotten, park_state = notified)
    fi;
    in_futex = false
  }
}

active proctype sysmon() {
  byte roles;
  mtype seen, found;
  bool unlocked_write;
  if
  :: barred = true;
     if
     :: placed[0] || placed[1] ->
        if
        :: PLANTED(sysmon_is_no_player) -> wake()
        :: else -> join(); UNLESS(recall_does_not_wake, wake()); leave()
        fi
     :: else
     fi
  :: skip
  fi;
  finished++
}

active proctype beginner() {
  do
  :: d_step { !on && players <= 1 -> on = true }
  od
}

// Once nobody can move, the fiber has seen everything and sleeps as no player.
active proctype at_rest() {
  do
  :: timeout ->
     assert(finished == 2 && players == 0 && !queued && !has_news && !has_signal);
     assert(!barred || !(placed[0] || placed[1]))
  od
}
