#!/bin/bash
# perf bench sched pipe -T: two threads play ping-pong over pipes.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need perf=linux-perf
under perf bench sched pipe -T -l 200000 >out.log
grep -q 'Executed 200000 pipe operations between two threads' out.log || fail "wrong output"
result "$(awk '/ops\/sec/ { print $1 }' out.log)" roundtrips/s
