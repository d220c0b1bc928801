#!/bin/bash
# hackbench -T: 160 threads pass 100-byte messages over Unix sockets.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need hackbench=rt-tests
under hackbench -T -g 4 -l 1500 >out.log 2>err.log
{ grep -q '^Time: ' out.log && [ ! -s err.log ]; } || fail "hackbench did not finish cleanly"
rate $((4 * 20 * 20 * 1500)) messages/s
