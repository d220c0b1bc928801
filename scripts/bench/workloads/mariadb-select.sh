#!/bin/bash
# MariaDB (one thread per connection) answers sysbench point selects on 512 connections.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need mariadbd=mariadb-server-core mariadb-install-db=mariadb-server-core
need mariadb=mariadb-client-core sysbench
port=$(free_port)

sql() { plain mariadb --no-defaults -h127.0.0.1 -P"$port" -uroot -NBe "$1"; }

oltp() {
  plain sysbench --mysql-host=127.0.0.1 --mysql-port="$port" --mysql-user=root --tables=4 \
    --table-size=10000 --rand-type=uniform --time="$SECS" --percentile=99 "$@" >sysbench.log 2>&1 ||
    fail "sysbench $1 failed"
}

options=(--no-defaults --datadir="$T/db" --tmpdir="$T" --user="$(id -un)" --skip-name-resolve
  --innodb-log-file-size=32M)
plain mariadb-install-db "${options[@]}" --auth-root-authentication-method=normal --skip-test-db \
  >install.log 2>&1 || fail "mariadb-install-db failed"
serve mariadbd "${options[@]}" --bind-address=127.0.0.1 --port="$port" --socket="$T/sock" \
  --pid-file="$T/pid" --thread-handling=one-thread-per-connection --max-connections=1100 \
  --back-log=1100 --table-open-cache=4200 --max-prepared-stmt-count=100000 \
  --innodb-flush-log-at-trx-commit=2
wait_port "$port"
sql 'create database sbtest' || fail "cannot create the database"
oltp oltp_common prepare

oltp oltp_point_select --threads=512 run
{ grep -Eq 'ignored errors: +0 ' sysbench.log && grep -Eq 'reconnects: +0 ' sysbench.log; } ||
  fail "errors or reconnects"
sql "show global status like 'Rows_sent'" >sent
awk 'NR == FNR { sent = $2; next } /queries:/ { exit !(sent >= $2 && sent < $2 + 100) }' \
  sent sysbench.log || fail "the server did not send one row for each query"
stop_server
awk '/99th percentile/ { print "latency p99", $3, "ms" }' sysbench.log
result "$(awk '/queries:/ { print substr($3, 2) }' sysbench.log)" queries/s
