#!/bin/bash
# lbzip2 with 8 threads compresses 40 MB, which must decompress to the input.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need lbzip2
make_text in 40
under lbzip2 -n 8 -c in >out
lbzip2 -dc out | cmp - in || fail "the round trip differs"
rate 40 MB/s
