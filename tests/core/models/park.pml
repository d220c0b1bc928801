// The park protocol: parking.h, and finish_departure() and sleep_in_kernel() in switch.cpp.
// A fiber waits for three wakers. It must get there, and be queued only once its context is saved.
#include "planted.pml"

#define WAKERS 3

mtype = {awake, notified, parked, asleep_in_kernel};
mtype park_state = awake;
byte done;
bool saved, queued, in_futex;

inline make_runnable() {
  atomic { assert(saved && !queued); queued = true }
}

active [WAKERS] proctype waker() {
  mtype seen = parked;
  done++;
  do
  :: atomic { park_state == seen -> park_state = (seen == awake -> notified : awake) }; break
  :: atomic { park_state != seen -> seen = park_state };
     if
     :: seen == notified -> break
     :: seen == awake && PLANTED(early_wake_is_forgotten) -> break
     :: else
     fi
  od;
  if
  :: seen == parked -> make_runnable()
  :: seen == asleep_in_kernel -> UNLESS(home_is_not_woken, in_futex = false)
  :: else
  fi
}

inline park_on_worker() {
  UNLESS(parked_before_context_is_saved, saved = true);
  if
  :: atomic { park_state == awake -> park_state = parked }; saved = true
  :: else -> saved = true; park_state = awake; make_runnable()
  fi;
  atomic { queued -> queued = false; saved = false }
}

inline sleep_in_kernel() {
  if
  :: atomic { park_state == awake -> park_state = asleep_in_kernel };
     in_futex = (park_state == asleep_in_kernel);
     !in_futex
  :: else
  fi;
  park_state = awake
}

active proctype fiber() {
  do
  :: done == WAKERS -> break
  :: else ->
     if
     :: skip; park_on_worker()
     :: skip; sleep_in_kernel()
     fi
  od
}
