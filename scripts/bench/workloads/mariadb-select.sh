#!/bin/bash
# MariaDB (one thread per connection) answers sysbench point selects on 512 connections.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need mariadbd=mariadb-server-core mariadb-install-db=mariadb-server-core
need mariadb=mariadb-client-core sysbench
start_mariadb
oltp oltp_point_select --threads=512 run
{ grep -Eq 'ignored errors: +0 ' sysbench.log && grep -Eq 'reconnects: +0 ' sysbench.log; } ||
  fail "errors or reconnects"
sql "show global status like 'Rows_sent'" >sent
awk 'NR == FNR { sent = $2; next } /queries:/ { exit !(sent >= $2 && sent < $2 + 100) }' \
  sent sysbench.log || fail "the server did not send one row for each query"
stop_server
awk '/99th percentile/ { print "latency p99", $3, "ms" }' sysbench.log
result "$(awk '/queries:/ { print substr($3, 2) }' sysbench.log)" queries/s
