#!/bin/bash
# sysbench mutex: 256 threads contend for 4 mutexes.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need sysbench
under sysbench mutex --threads=256 --mutex-num=4 --mutex-locks=150000 --mutex-loops=100 \
  run >out.log
grep -Eq 'total number of events: +256$' out.log || fail "not every thread finished"
rate $((256 * 150000)) locks/s
