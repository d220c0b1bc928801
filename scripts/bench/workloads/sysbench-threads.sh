#!/bin/bash
# sysbench threads: 64 threads lock, sched_yield and unlock 8 mutexes.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need sysbench
under sysbench threads --threads=64 --thread-yields=100 --thread-locks=8 --events=15000 --time=0 \
  run >out.log
grep -Eq 'total number of events: +15000$' out.log || fail "wrong number of events"
rate 15000 events/s
