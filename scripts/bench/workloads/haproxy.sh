#!/bin/bash
# HAProxy with 4 event-loop threads on 128 keep-alive connections; every body is checked.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need haproxy wrk
port=$(free_port)
cat >site.cfg <<CONF
global
  nbthread 4
  maxconn 1000
frontend site
  mode http
  timeout client 10s
  bind 127.0.0.1:$port
  http-request return status 200 content-type text/plain string $BODY
CONF
serve haproxy -db -f site.cfg
wait_port "$port"
http_load "http://127.0.0.1:$port/" 128
kill -USR1 "$SERVER"
wait "$SERVER" || fail "the server exited with status $?"
result "$RPS" requests/s
