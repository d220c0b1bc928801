// sysmon's sleep: fall_asleep() in sysmon.cpp, and the notices of sysmon_mailbox.cpp.
// It must not sleep for good while every P is busy, or while there is memory to give back.
#include "planted.pml"

mtype = {awake, asleep, alarmed};
mtype rest = awake;
bool woken, alarm, locked, garbage, trim_is_set;
byte busy;  // Ps; all of them at 2

inline change_alarm(from, to) {
  atomic { !locked || PLANTED(alarm_has_no_lock) -> locked = true };
  if
  :: atomic { rest == from -> rest = to }; alarm = to == alarmed; changed = true
  :: else -> changed = false
  fi;
  locked = false
}

active [2] proctype worker() {
  byte round;
  bool changed;
  for (round : 1 .. 2) {
    busy++;
    if
    :: busy >= 2 -> change_alarm(asleep, alarmed)
    :: else
    fi;
    if
    :: busy--
    :: break
    fi;
    if
    :: busy == 0 ->  // rest() in idle.cpp
       change_alarm(alarmed, asleep);
       if
       :: changed && busy != 0 && !PLANTED(ps_are_not_counted_after_calling_off) ->
          change_alarm(asleep, alarmed)
       :: else
       fi
    :: else
    fi
  }
}

// It takes a P and keeps it, beside either of the others.
active proctype third_worker() {
  bool changed;
  if
  :: atomic { busy < 2 -> busy++ };
     if
     :: busy >= 2 -> change_alarm(asleep, alarmed)
     :: else
     fi
  :: skip
  fi
}

// It holds no P.
active proctype home() {
  if
  :: atomic { !garbage -> garbage = true };
     if
     :: atomic { rest != awake -> rest = awake }; woken = true
     :: else
     fi
  :: skip
  fi
}

active proctype sysmon() {
  do
  :: if
     :: trim_is_set -> trim_is_set = false; garbage = false
     :: skip
     fi;
     trim_is_set = trim_is_set || garbage;
     rest = asleep;
     if
     :: busy >= 2 && !PLANTED(ps_are_not_counted_again)
     :: garbage && !trim_is_set && !PLANTED(garbage_is_not_read_again)
     :: else ->
        if
        :: atomic { woken -> woken = false }
        :: atomic { alarm -> alarm = false }
        :: trim_is_set
        :: timeout -> assert(busy < 2 && !garbage); break
        fi
     fi;
     rest = awake
  od
}
