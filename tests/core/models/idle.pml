// Waking idle Ms: idle.cpp, with the global queue as the only source of work. Each atomic block is
// one hold of the idle lock. Fibers end, run for ever, or block for ever and hand their P off.
// A searcher may withhold the idle Ps, and a spare worker may end, at any time that the code allows.
// sysmon's tick, which would hide a lost wake-up, is left out.
// Once nothing moves, no P may be idle unless the queue is empty and an M is in the netpoller.
#include "planted.pml"

#define PROCS 2
#define FIBERS 2
#define WORKERS 3
#define MOST_POLLERS 2


byte queued, idle_processors = PROCS, searchers, pollers, workers, starting, withheld;
bool has_withheld;
bool searcher_wanted, wake_poller, wake_sysmon;
bool alive[WORKERS], searching[WORKERS], sleeper[WORKERS], recruited[WORKERS];

inline recruit(worker) {
  atomic {
    sleeper[worker] && idle_processors != 0 ->
    sleeper[worker] = false; recruited[worker] = true; idle_processors--
  }
}

inline wake_searcher() {
  if
  :: atomic {
       idle_processors != 0 && searchers == 0 -> searchers++;
       if
       :: sleeper[0] -> sleeper[0] = false; searching[0] = true; goto woken
       :: sleeper[1] -> sleeper[1] = false; searching[1] = true; goto woken
       :: sleeper[2] -> sleeper[2] = false; searching[2] = true; goto woken
       :: else -> searcher_wanted = true
       fi
     };
     if
     :: pollers != 0 -> wake_poller = true
     :: else -> wake_sysmon = true
     fi
  :: else
  fi;
woken:
  skip
}

inline cover() {
  if
  :: idle_processors != 0 && searchers == 0 ->
     if
     :: pollers == 0 || queued != 0 -> wake_searcher()
     :: else
     fi
  :: else
  fi
}

inline stop_searching() {
  
  searchers = searchers - searching[me];
  searching[me] = false
}

inline search_if_wanted() {
  if
  :: searcher_wanted -> searcher_wanted = false; searchers = searchers - searching[me]; searching[me] = true
  :: else
  fi
}

inline poll_now() {
  if
  :: atomic { wake_poller -> wake_poller = false };
     if
     :: searcher_wanted && pollers != 0 -> UNLESS(wake_up_is_swallowed, wake_poller = true)
     :: else
     fi
  :: else
  fi
}

// Once is enough for the model. One P always stays.
inline withhold_processors() {
  atomic {
    searching[me] && !has_withheld -> has_withheld = true;
    withheld = (idle_processors == PROCS -> PROCS - 1 : idle_processors);
    idle_processors = idle_processors - withheld
  }
}

active [WORKERS] proctype worker() {
  byte me = _pid;
  bool polls;
end_unborn:
  atomic {
    alive[me] -> starting--; search_if_wanted();
    searchers = searchers + !searching[me]; searching[me] = true
  };

search:
  if
  :: withhold_processors()
  :: skip
  fi;
  if
  :: searching[me] && queued != 0 ->
     if
     :: atomic { idle_processors != 0 -> idle_processors-- };
        if
        :: atomic { queued != 0 -> queued-- }; goto found_work
        :: else -> idle_processors++; goto search
        fi
     :: else
     fi
  :: else
  fi;

rest:
  atomic {
    if
    :: searcher_wanted -> search_if_wanted(); goto search
    :: else
    fi;
    stop_searching();
    
    polls = pollers < MOST_POLLERS && pollers < idle_processors ;
    pollers = pollers + polls;
    sleeper[me] = !polls
  };
  UNLESS(no_last_look, cover());
  if
  :: polls ->
end_polling:
     atomic { wake_poller -> wake_poller = false; polls = false };
     atomic { pollers--; search_if_wanted() }
  :: else ->
end_sleeping:
     if
     :: !sleeper[me] && !recruited[me]
     :: atomic { recruited[me] -> recruited[me] = false }; goto running
     :: atomic {
          workers > PROCS && (sleeper[me] || PLANTED(woken_worker_ends)) ->
          sleeper[me] = false; searching[me] = false; recruited[me] = false; alive[me] = false; workers--
        };
        goto end_unborn
     fi
  fi;
  goto search;

found_work:
  atomic { stop_searching() };
  UNLESS(searcher_wakes_no_successor, cover());

running:
  if
  :: goto end_busy
  :: idle_processors++;  // hand_off()
     UNLESS(hand_off_wakes_nobody, cover());
     goto end_busy
  :: skip  // the fiber ends, and take_next() follows
  fi;
  if
  :: atomic { queued != 0 -> queued-- }; goto running
  :: else
  fi;
  poll_now();
  if
  :: goto running  // the poll has woken a fiber
  :: skip
  fi;
  atomic {
    idle_processors++;
    searching[me] = 2 * searchers <= PROCS - idle_processors;
    searchers = searchers + searching[me]
  };
  goto search;

end_busy:
  false
}

active proctype submitter() {
  byte count;
  for (count : 1 .. FIBERS) {
    if
    :: queued++; wake_searcher()
    :: recruit(0)
    :: recruit(1)
    :: recruit(2)
    fi
  }
}

active proctype sysmon() {
  byte slot;
end:
  do
  :: atomic { wake_sysmon -> wake_sysmon = false };
     atomic {
       if
       :: searcher_wanted && pollers == 0 && starting == 0 && workers < WORKERS ->
          slot = (alive[0] -> (alive[1] -> 2 : 1) : 0);
          alive[slot] = true; slot = 0; starting++; workers++
       :: else
       fi
     }
  :: atomic { withheld != 0 -> idle_processors = idle_processors + withheld; withheld = 0 };
     UNLESS(returning_ps_wake_nobody, cover())
  :: timeout ->
     assert(searchers == 0 && (idle_processors == 0 || (queued == 0 && pollers != 0)));
     break
  od
}
