#!/bin/bash
# pigz with 8 threads compresses 80 MB, which must decompress to the input.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need pigz
make_text in 80
under pigz -p 8 -c in >out
gzip -dc out | cmp - in || fail "the round trip differs"
rate 80 MB/s
