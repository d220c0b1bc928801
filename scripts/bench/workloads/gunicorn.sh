#!/bin/bash
# gunicorn with 2 worker processes of 8 threads each, and Flask, on 64 keep-alive connections;
# every body is checked.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need gunicorn /usr/lib/python3/dist-packages/flask=python3-flask wrk
port=$(free_port)
# -B, so that importing the site leaves no bytecode beside its source.
serve "$PYTHON" -B -m gunicorn --preload --bind "127.0.0.1:$port" --worker-class gthread \
  --workers 2 --threads 8 --keep-alive 2 --graceful-timeout 5 --pythonpath "$PROGRAMS" \
  "flask_site:site('$BODY')"
wait_port "$port"
sleep 0.5 # it listens before its workers have started
http_load "http://127.0.0.1:$port/" 64
stop_server
result "$RPS" requests/s
