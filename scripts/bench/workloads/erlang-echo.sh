#!/bin/bash
# Erlang with four schedulers, which spin and yield when idle: 32 clients and their servers echo
# over TCP, and every answer is checked.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need erl=erlang-base erlc=erlang-base
plain erlc "$PROGRAMS/echo.erl" || fail "erlc failed"
under erl +S 4:4 -noshell -run echo main "$SECS" >out.log
result "$(cat out.log)" echoes/s
