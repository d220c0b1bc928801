#!/bin/bash
# Redis wakes its I/O thread and then spins until that has finished; 64 connections increment one
# key, and the sum is checked.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need redis-server redis-benchmark=redis-tools redis-cli=redis-tools
port=$(free_port) count=40000

ask() { plain redis-cli -h 127.0.0.1 -p "$port" "$@" >answer || fail "redis-cli $1 failed"; }

serve redis-server --bind 127.0.0.1 --port "$port" --save '' --io-threads 2 \
  --io-threads-do-reads yes
wait_port "$port"
plain redis-benchmark -h 127.0.0.1 -p "$port" -c 64 -n "$count" --csv incr sum >out.log 2>err.log ||
  fail "redis-benchmark failed"
ask get sum
[ "$(cat answer)" = "$count" ] || fail "wrong sum"
ask info stats
grep -q '^io_threaded_writes_processed:[1-9]' answer || fail "the I/O threads were not used"
stop_server
awk -F'"' 'END { print "latency p99", $14, "ms" }' out.log
result "$(awk -F'"' 'END { print $4 }' out.log)" requests/s
