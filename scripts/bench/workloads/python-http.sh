#!/bin/bash
# Python ThreadingHTTPServer with 128 keep-alive connections; every body is checked.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need wrk
port=$(free_port)
serve "$PYTHON" "$PROGRAMS/http_server.py" "$port" "$BODY"
wait_port "$port"
http_load "http://127.0.0.1:$port/" 128
stop_server
result "$RPS" requests/s
