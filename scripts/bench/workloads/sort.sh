#!/bin/bash
# sort --parallel=8 sorts 6 million shuffled numbers, which must equal seq.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
shuf -i 1-6000000 >in
under sort -n --parallel=8 -S 1G -T "$T" in >out
seq 6000000 | cmp - out || fail "wrong order"
rate 6000000 lines/s
