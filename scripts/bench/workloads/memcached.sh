#!/bin/bash
# memcached with 4 event-loop threads and 128 connections; memcaslap verifies every value.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need memcached memcaslap=libmemcached-tools
port=$(free_port)
serve memcached -u "$(id -un)" -l 127.0.0.1 -p "$port" -U 0 -t 4 -m 512 -P "$T/pid"
wait_port "$port"
printf 'key\n64 64 1\nvalue\n100 100 1\ncmd\n0 0.1\n1 0.9\n' >mix.cnf
plain memcaslap -s "127.0.0.1:$port" -F mix.cnf -B -T 1 -c 128 -v 1.0 -t "${SECS}s" >out.log 2>&1 ||
  fail "memcaslap failed"
{ [ "$(grep -cE '^(get_misses|verify_misses|verify_failed): 0$' out.log)" = 3 ] &&
  grep -q '^cmd_get: [1-9]' out.log; } || fail "missing or wrong values"
stop_server
result "$(awk '/^Run time/ { print $7 }' out.log)" ops/s
