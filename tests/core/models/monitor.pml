// sysmon's sleep: fall_asleep() in sysmon.cpp, and the notices of sysmon_mailbox.cpp.
// It must not sleep for good while every P is busy, or while there is memory to give back.
#include "planted.pml"

bool asleep, woken, busy, garbage, trim_is_set;

inline notice_activity() {
  if
  :: atomic { asleep -> asleep = false }; woken = true
  :: else
  fi
}

active proctype worker() {
  do
  :: busy = true;
     notice_activity();
     if
     :: busy = false
     :: break
     fi
  :: break
  od
}

// It holds no P.
active [2] proctype home() {
  if
  :: atomic { !garbage -> garbage = true }; notice_activity()
  :: else
  fi
}

active proctype sysmon() {
  do
  :: if
     :: trim_is_set -> trim_is_set = false; garbage = false
     :: skip
     fi;
     trim_is_set = trim_is_set || garbage;
     asleep = true;
     if
     :: busy && !PLANTED(ps_are_not_counted_again)
     :: garbage && !trim_is_set && !PLANTED(garbage_is_not_read_again)
     :: else ->
        if
        :: atomic { woken -> woken = false }
        :: trim_is_set
        :: timeout -> assert(!busy && !garbage); break
        fi
     fi;
     asleep = false
  od
}
