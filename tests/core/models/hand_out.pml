// A waker hands out a crowd: inbox.h, lingerers.cpp, and recruit() in idle.cpp. Lingering Ps may
// give up at any time, and a sleeping worker may wake by itself.
// Once nothing moves, each fiber has run once or lies in a queue, where idle.pml takes over.
#include "planted.pml"

#define FIBERS 4
#define LINGERERS 2
#define SLEEPERS 3
#define NOBODY 255

mtype = { closed, open, filled };
mtype inbox[LINGERERS] = closed;
bool is_member[LINGERERS], asleep[SLEEPERS] = true, woken[SLEEPERS], assigned[SLEEPERS];
byte helper[SLEEPERS] = NOBODY;
byte started, queued;

active [LINGERERS] proctype lingerer() {
  byte me = _pid;
  mtype seen;
  inbox[me] = open;
  is_member[me] = true;
  if
  :: PLANTED(closing_takes_two_steps) -> seen = inbox[me]; inbox[me] = closed
  :: else -> atomic { seen = inbox[me]; inbox[me] = closed }
  fi;
  is_member[me] = false;
  started = started + (seen == filled)
}

active [SLEEPERS] proctype sleeper() {
  byte me = _pid - LINGERERS;
  bool has_timed_out;
end:
  do
  :: if
     :: atomic { woken[me] -> woken[me] = false }
     :: !has_timed_out -> has_timed_out = true
     fi;
     if
     :: !asleep[me] -> break
     :: else
     fi
  od;
  if
  :: helper[me] != NOBODY -> UNLESS(recruit_wakes_no_helper, woken[helper[me]] = true)
  :: else
  fi;
  started = started + assigned[me]
}

active proctype waker() {
  byte left = FIBERS, each, first = NOBODY;
  bool was_member;
  for (each : 0 .. LINGERERS - 1) {
    was_member = is_member[each];
    atomic {
      if
      :: was_member && (inbox[each] == open || PLANTED(giver_trusts_the_set)) ->
         inbox[each] = filled; left--
      :: else
      fi
    }
  }
  atomic {
    for (each : 0 .. SLEEPERS - 1) {
      if
      :: left != 0 ->
         asleep[each] = false; assigned[each] = true; left--;
         if
         :: first == NOBODY -> first = each
         :: else -> helper[each - 1] = each
         fi
      :: else
      fi
    }
  };
  woken[first] = true;
  queued = left;
  timeout -> assert(started + queued == FIBERS)
}
