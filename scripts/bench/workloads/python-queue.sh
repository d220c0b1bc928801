#!/bin/bash
# Python threading: 32 tokens go round a ring of 64 threads joined by queue.Queue; checks sums and
# thread ids.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
under "$PYTHON" "$PROGRAMS/queue_ring.py" "$SECS" >out.log
result "$(cat out.log)" handoffs/s
