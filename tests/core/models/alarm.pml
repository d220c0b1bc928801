// The timers' alarm: alarm.cpp and timers.h. Fibers add timers while a poller fires those that are
// due, and a P that is asked to fire its own may do so or never switch again. Time moves on only
// when nothing else can, and by then no timer may be overdue by more than the two steps that
// asking takes.
#include "planted.pml"

#define PROCS 2
#define NEVER 9

byte time, due = NEVER, kernel_timer = NEVER;
byte earliest[PROCS] = NEVER;
bool asked[PROCS];

inline set(when) {
  if
  :: when < due -> atomic { if :: when < due -> due = when; kernel_timer = when :: else fi }
  :: else
  fi
}

inline find_next() {
  next = NEVER;
  for (each : 0 .. PROCS - 1) { next = (earliest[each] < next -> earliest[each] : next) }
  next = (next <= time -> time + 1 : next)
}

active [PROCS] proctype holder() {
  byte me = _pid, when;
select (when : 0 .. 2);
  time == when;
  select (when : time .. time + 2);
  earliest[me] = when;
  set(when);
  if
  :: skip
  :: skip ->
end_unasked:
     atomic { asked[me] -> asked[me] = false };
     earliest[me] = (earliest[me] <= time -> NEVER : earliest[me])
  fi
}

active proctype poller() {
  byte each, next;
end:
  do
  :: atomic { kernel_timer <= time -> kernel_timer = NEVER };
     for (each : 0 .. PROCS - 1) {
       if
       :: earliest[each] <= time ->
          if
          :: !asked[each] || PLANTED(holder_is_asked_for_ever) -> asked[each] = true
          :: else -> earliest[each] = NEVER
          fi
       :: else
       fi
     }
     find_next();
     atomic { due = next; kernel_timer = next };
     if
     :: next != time + 1 -> UNLESS(no_second_look, find_next(); set(next))
     :: else
     fi
  od
}

active proctype clock() {
  do
  :: timeout && time < NEVER - 2 ->
     assert(earliest[0] + 2 > time && earliest[1] + 2 > time);
     time++
  :: timeout && time == NEVER - 2 -> break
  od
}
