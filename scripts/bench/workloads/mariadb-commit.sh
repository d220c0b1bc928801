#!/bin/bash
# MariaDB commits sysbench write transactions durably on 64 connections, sharing each sync of the
# log; the commits and rows are counted.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need mariadbd=mariadb-server-core mariadb-install-db=mariadb-server-core
need mariadb=mariadb-client-core sysbench
start_mariadb
sql 'set global innodb_flush_log_at_trx_commit = 1' || fail "cannot make commits durable"
oltp oltp_write_only --threads=64 run
grep -Eq 'reconnects: +0 ' sysbench.log || fail "reconnects"
sql "show global status like 'Com_commit'" >commits
awk 'NR == FNR { n = $2; next } /transactions:/ { exit !(n >= $2 && n < $2 + 100) }' \
  commits sysbench.log || fail "wrong number of commits"
sql 'select count(*) from sbtest.sbtest1' >rows
[ "$(cat rows)" = 10000 ] || fail "rows were lost"
stop_server
awk '/99th percentile/ { print "latency p99", $3, "ms" }' sysbench.log
result "$(awk '/transactions:/ { print substr($3, 2) }' sysbench.log)" transactions/s
