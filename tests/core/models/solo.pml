// Solo mode: solo.cpp, and the code of sequences.h. Ms register, join, add to one word and leave,
// while another thread begins the mode whenever it can. No addition may be lost.
// A plain store waits in its CPU's buffer, which a locked instruction or an interrupt drains.
#include "planted.pml"

#define MACHINES 3
#define BEGINNINGS 2

byte players, word, additions, finished;
bool on, claimed, ruled_out, locked;
bool registered[MACHINES], in_sequence[MACHINES];
byte buffered[MACHINES];  // a store to `word`, or 0

inline lock() {
  atomic { !locked -> locked = true }
}

inline drain(cpu) {
  word = (buffered[cpu] != 0 -> buffered[cpu] : word);
  buffered[cpu] = 0
}

// An M that finds `in_sequence` cleared goes on at the abort address.
inline interrupt(cpu) {
  d_step { drain(cpu); in_sequence[cpu] = in_sequence[cpu] && !registered[cpu] }
}

inline membarrier() {
  interrupt(0); interrupt(1); interrupt(2)
}

inline join() {
  d_step { first = players == 0; players++ };
  if
  :: !first && claimed ->
     lock();
     if
     :: atomic { on -> on = false };
        if
        :: PLANTED(third_player_does_not_wait) -> claimed = false
        :: else
        fi;
        UNLESS(sequences_are_not_restarted, membarrier());
        claimed = false
     :: else
     fi;
     locked = false
  :: else -> first = false
  fi
}

inline leave() {
  d_step { drain(me); players-- }
}

// The kernel may refuse the first M.
inline register_area() {
  if
  :: ruled_out
  :: !ruled_out -> registered[me] = true
  :: !ruled_out && me == 0 ->
     if
     :: PLANTED(ruled_out_before_the_mode_ends) -> ruled_out = true
     :: else
     fi;
     join(); join();
     ruled_out = true
  fi
}

inline add() {
  if
  :: on ->
     in_sequence[me] = true;
     if
     :: on || PLANTED(mode_is_tested_outside_the_sequence) ->
        seen = (buffered[me] != 0 -> buffered[me] : word);
        if
        :: skip
        :: me == 1 ->  // a signal: the fiber is preempted, or its P revoked, and it resumes later
           UNLESS(signal_does_not_abort, interrupt(me));
           leave(); join()
        fi;
        atomic {
          if
          :: in_sequence[me] -> buffered[me] = seen + 1; committed = true
          :: else
          fi;
          in_sequence[me] = false;
          seen = 0
        }
     :: else -> in_sequence[me] = false
     fi
  :: else
  fi;
  d_step {
    if
    :: committed -> committed = false
    :: else -> drain(me); word++
    fi;
    additions++
  }
}

active [MACHINES] proctype machine() {
  byte me = _pid, seen;
  bool first, committed;
  register_area();
  join();
  add();
  if
  :: d_step { buffered[me] != 0 -> drain(me) }
  :: skip
  fi;
  leave();
  d_step { finished++; assert(finished < MACHINES || word == additions) }
}

active proctype beginner() {
  byte round;
  bool alone;
  for (round : 1 .. BEGINNINGS) {
    alone = players <= 1;
    if
    :: alone && !on ->
       lock();
       if
       :: !claimed ->
          claimed = true;
          UNLESS(players_are_counted_before_the_claim, alone = players <= 1);
          on = alone;
          claimed = alone
       :: else
       fi;
       locked = false
    :: else
    fi;
    alone = false
  }
}
