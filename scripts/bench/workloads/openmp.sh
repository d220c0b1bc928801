#!/bin/bash
# OpenMP (libgomp): 16 threads run many short parallel loops with a reduction and a critical
# section.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need gcc
plain gcc -O2 -fopenmp -o loops "$PROGRAMS/loops.c" || fail "gcc failed"
under ./loops "$SECS" >out.log
result "$(cat out.log)" loops/s
