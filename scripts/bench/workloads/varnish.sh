#!/bin/bash
# Varnish answers from its worker threads on 128 keep-alive connections; every body is checked.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need varnishd=varnish wrk
port=$(free_port)
cat >site.vcl <<VCL
vcl 4.1;
backend default none;
sub vcl_recv { return (synth(200)); }
sub vcl_synth { set resp.body = "$BODY"; return (deliver); }
VCL
serve varnishd -F -j none -n "$T/state" -T none -a "127.0.0.1:$port" -f "$T/site.vcl" -s malloc,16m
wait_port "$port"
until grep -q 'Child starts' server.log; do sleep 0.05; done
http_load "http://127.0.0.1:$port/" 128
kill -TERM "$SERVER"
wait "$SERVER" # its status tells of the signal
result "$RPS" requests/s
