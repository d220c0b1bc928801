#!/bin/bash
# zstd -T8 compresses 100 MB, which must decompress to the input.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need zstd
make_text in 100
under zstd -q -T8 -12 -B4M -c in >out
zstd -dc out | cmp - in || fail "the round trip differs"
rate 100 MB/s
