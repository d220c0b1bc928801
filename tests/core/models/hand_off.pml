// Taking a P from its M: call_blocking(), retake(), revoke() and settle_revocation() in blocking.cpp.
// The M must never use a P that has been taken, and the P must be neither freed twice nor lost.
#include "planted.pml"
#include "status.pml"

#define ROUNDS 3

mtype = {none, announced, confirmed};
mtype revocation = none;
bool holder = true;         // Processor::machine is the M
bool has_processor = true;  // Machine::processor
bool in_weft, fenced;

inline hand_off() {
  atomic { assert(holder); holder = false }
}

inline regain_processor() {
  atomic { !holder -> holder = true; has_processor = true }
}

inline on_signal() {
  atomic { signal_pending -> signal_pending = false; fenced = false };
  in_weft = true;
  status = status & ~KICKED;
  atomic { has_processor = has_processor && revocation != confirmed; revocation = none }
}

inline make_call() {
  do
  :: on_signal()
  :: atomic {
       !(status & KICKED) -> status = status + IN_CALL;
       UNLESS(calls_are_not_counted, status = status + ONE_CALL)
     };
     break
  od;
  atomic { was_retaken = (status & RETAKEN) != 0; status = status & ~(IN_CALL | RETAKEN) }
}

active proctype machine() {
  byte round;
  bool was_retaken;
  for (round : 1 .. ROUNDS) {
    in_weft = false;
    if  // the program runs until one of these
    :: on_signal()
    :: atomic { !(signal_pending && fenced) -> in_weft = true }
    fi;
    if
    :: has_processor
    :: else -> regain_processor()
    fi;
    assert(holder);
    if
    :: skip
    :: make_call();
       if
       :: was_retaken -> has_processor = false; regain_processor()
       :: else
       fi
    :: has_processor = false; hand_off(); make_call(); regain_processor()
    fi;
    assert(holder)
  }
}

inline retake() {
  if
  :: holder || PLANTED(holder_is_not_checked) ->
     if
     :: atomic { status == seen -> status = seen | RETAKEN }; hand_off()
     :: else
     fi
  :: else
  fi
}

inline revoke() {
  revocation = announced;
  seen = status & ~(KICKED | IN_CALL);
  if
  :: atomic { status == seen -> status = seen | KICKED };
     signal_pending = true;
     UNLESS(revoke_does_not_fence, fenced = signal_pending);
     if
     :: !in_weft ->
        if
        :: holder ->
           if
           :: atomic { revocation == announced || PLANTED(announcement_is_not_checked) -> revocation = confirmed };
              hand_off()
           :: else
           fi
        :: else
        fi
     :: else
     fi
  :: else
  fi
}

active proctype sysmon() {
  byte round, seen;
  for (round : 1 .. ROUNDS) {
end:
    holder;  // make_round() skips an idle P
    seen = status;
    if
    :: (seen & (IN_CALL | RETAKEN)) == IN_CALL -> retake()
    :: else
    fi;
    if
    :: revoke()
    :: skip
    fi
  }
}
