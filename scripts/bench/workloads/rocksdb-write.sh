#!/bin/bash
# RocksDB: 16 writers form write groups, in which followers spin, yield and then sleep; the keys
# written are counted.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need db_bench=rocksdb-tools ldb=rocksdb-tools
each=20000
under db_bench --db="$T/db" --benchmarks=fillrandom --threads=16 --num="$each" --seed=1 \
  --histogram=1 --compression_type=none >out.log 2>err.log
grep -q "^fillrandom .* $((16 * each)) operations" out.log || fail "not every write was made"
# All writers draw their keys at random from one range, so a few may never come up.
keys=$(ldb --db="$T/db" dump --count_only | awk '/^Keys in range/ { print $4 }')
((keys > each * 99 / 100 && keys <= each)) || fail "$keys keys, of $each"
awk '/^Percentiles/ { print "latency p50", $3, "us, p99", $7, "us, p99.9", $9, "us" }' out.log
result "$(awk '/^fillrandom/ { print $5 }' out.log)" writes/s
