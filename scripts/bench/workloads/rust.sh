#!/bin/bash
# Rust std::thread: 16 tokens go round a ring of 256 threads joined by mpsc channels, with a Mutex,
# thread-locals and a panic.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need rustc
plain rustc -O --edition 2021 "$PROGRAMS/ring.rs" || fail "rustc failed"
under ./ring "$SECS" >out.log
result "$(cat out.log)" handoffs/s
