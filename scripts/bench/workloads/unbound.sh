#!/bin/bash
# Unbound answers local UDP queries on 4 threads, 100 in flight; none may be lost or fail.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need unbound dnsperf
port=$(free_port)
seq -f 'h%g.test A' 1000 >queries
cat >unbound.conf <<CONF
server:
  interface: 127.0.0.1
  port: $port
  num-threads: 4
  directory: "$T"
  chroot: ""
  username: ""
  pidfile: ""
  use-syslog: no
  module-config: "iterator"
  local-zone: "." static
$(seq -f '  local-data: "h%g.test. A 127.0.0.1"' 1000)
CONF
serve unbound -d -c unbound.conf
wait_port "$port"
plain dnsperf -s 127.0.0.1 -p "$port" -d queries -c 8 -q 100 -l "$SECS" >out.log 2>&1 ||
  fail "dnsperf failed"
{ grep -Eq 'Queries lost: +0 ' out.log &&
  grep -Eq 'codes: +NOERROR [0-9]+ \(100.00%\)$' out.log; } || fail "lost or failed queries"
stop_server
result "$(awk '/Queries per second/ { print $4 }' out.log)" queries/s
