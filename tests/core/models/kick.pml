// The preemption and signal handshake: kick.h, interrupt() in wake.cpp, make_call() in blocking.cpp,
// weft_call and on_signal(). A fiber is switched in, and then spins or blocks for ever.
// It must notice its signal, and a preemption must never interrupt one of its calls.
#include "planted.pml"
#include "status.pml"

bool attention;         // kSignal
bool switched_in;       // Machine::fiber, as other CPUs see it
bool in_store_buffer;   // that store, on its way
bool pending_is_foreign, foreign_was_sent;

// The kernel keeps one SIGURG per thread, and drops those that follow.
inline send(foreign) {
  atomic {
    pending_is_foreign = (signal_pending -> pending_is_foreign : foreign);
    signal_pending = true
  }
}

inline drain_store_buffer() {
  atomic { switched_in = switched_in || in_store_buffer; in_store_buffer = false }
}

inline kick(also_in_call) {
  do
  :: seen = status;
     reached = switched_in;
     if
     :: !reached || (seen & KICKED) || ((seen & IN_CALL) && !also_in_call) -> break
     :: else
     fi;
     if
     :: atomic { status == seen -> status = seen | KICKED }; send(false); break
     :: else
     fi
  od
}

inline on_signal() {
  atomic { signal_pending -> signal_pending = false; foreign = pending_is_foreign };
  if
  :: foreign -> UNLESS(merged_kick_is_missed, status = status & ~KICKED)
  :: else -> status = status & ~KICKED
  fi
}

active proctype machine() {
  bool foreign;
  in_store_buffer = true;
  do
  :: attention -> break  // the exit
  :: else ->
     if
     :: skip;  // the program spins
        on_signal()
     :: drain_store_buffer();  // it makes a call
        do
        :: on_signal()
        :: atomic {
             !(status & KICKED) || PLANTED(call_starts_while_kicked) -> status = status | IN_CALL
           };
           break
        od;
        if
        :: attention && !PLANTED(call_does_not_test_attention)
        :: else -> on_signal(); assert(attention || foreign_was_sent)
        fi;
        status = status & ~IN_CALL
     fi
  od
}

active proctype store_buffer() {
  in_store_buffer || switched_in;
  drain_store_buffer()
}

active proctype interrupter() {
  byte seen;
  bool reached;
  attention = true;
  kick(true);
  if
  :: reached
  :: else -> UNLESS(interrupt_does_not_fence, drain_store_buffer()); kick(true)
  fi
}

active proctype sysmon() {
  byte seen;
  bool reached;
  kick(false)
}

active proctype another_process() {
  if
  :: atomic { foreign_was_sent = true; send(true) }
  :: skip
  fi
}
