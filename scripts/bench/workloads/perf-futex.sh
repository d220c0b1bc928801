#!/bin/bash
# perf bench futex wake: wakes 256 pinned threads that wait in syscall(SYS_futex), 20 times.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need perf=linux-perf
under perf bench -r 20 futex wake -t 256 >out.log
[ "$(grep -c '^\[Run .*Wokeup 256 of 256 threads' out.log)" = 20 ] ||
  fail "not every thread was woken"
result "$(awk '/^Wokeup/ { printf "%f", 256e3 / $7 }' out.log)" wakes/s
