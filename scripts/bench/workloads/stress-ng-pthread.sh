#!/bin/bash
# stress-ng --pthread --verify: creates, signals and joins batches of 256 threads.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need stress-ng
under stress-ng --pthread 1 --pthread-max 256 --verify -t "$SECS" --metrics-brief >out.log 2>&1
{ grep -q ' successful run completed' out.log && ! grep -q 'fail:' out.log; } ||
  fail "stress-ng reported a failure"
result "$(awk '$4 == "pthread" && $5 ~ /^[0-9]+$/ && NF == 10 { print $9 }' out.log)" threads/s
