#!/bin/bash
# BIND answers authoritative UDP queries on its event-loop threads, 100 in flight; none may be lost
# or fail.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need named=bind9 dnsperf
port=$(free_port)
cat >zone <<'ZONE'
$TTL 60
@ SOA ns host 1 60 60 60 60
@ NS ns
ns A 127.0.0.1
ZONE
seq -f 'h%g A 127.0.0.1' 1000 >>zone
seq -f 'h%g.test A' 1000 >queries
cat >named.conf <<CONF
options {
  directory "$T"; pid-file none; session-keyfile none;
  listen-on port $port { 127.0.0.1; }; listen-on-v6 { none; };
  recursion no; notify no; dnssec-validation no;
};
controls { };
zone "test" { type primary; file "zone"; };
CONF
serve named -g -c "$T/named.conf"
wait_port "$port"
until grep -q ' running$' server.log; do sleep 0.05; done
plain dnsperf -s 127.0.0.1 -p "$port" -d queries -c 8 -q 100 -l "$SECS" >out.log 2>&1 ||
  fail "dnsperf failed"
{ grep -Eq 'Queries lost: +0 ' out.log &&
  grep -Eq 'codes: +NOERROR [0-9]+ \(100.00%\)$' out.log; } || fail "lost or failed queries"
stop_server
grep 'Average Latency' out.log | sed 's/^ */latency /'
result "$(awk '/Queries per second/ { print $4 }' out.log)" queries/s
