// A push on a P's own queue, whose owner then never switches: work_queued() in idle.h, the last look
// of a searcher, and fall_asleep() in sysmon.cpp. The push may wait in the owner's store buffer.
#include "planted.pml"

bool buffered, queued, searching = true, asleep, noticed;

inline drain() { atomic { queued = queued || buffered; buffered = false } }
inline look() { noticed = noticed || queued }

active proctype owner() {
  buffered = true;
  if
  :: asleep -> UNLESS(push_is_never_fenced, drain())
  :: else
  fi;
  noticed = noticed || !searching;
  drain()
}

active proctype searcher() {
  searching = false;
  look()
}

active proctype sysmon() {
  asleep = true;
  UNLESS(sysmon_fences_nobody, drain());
  UNLESS(sysmon_takes_no_last_look, look());
  timeout -> assert(noticed)
}
