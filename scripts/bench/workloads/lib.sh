# shellcheck shell=bash
# What the workloads share. Each runs one real program under a load, checks its answers, and prints
# "NAME THROUGHPUT UNIT" as its last line. Its files are in the scratch folder $T.
#
# RUN    prefix for the program under test, such as "env LD_PRELOAD=/x/lib.so" (default: none)
# SECS   length of the time-bound workloads in seconds (default 3)
# LIMIT  the workload fails after this many seconds (default 28)
set -u -o pipefail
export LC_ALL=C PATH=$PATH:/usr/sbin
: "${RUN:=}" "${SECS:=3}" "${LIMIT:=28}"
NAME=$(basename "$0" .sh)
PROGRAMS=$(realpath "$(dirname "$0")/programs")
PYTHON=/usr/bin/python3
read -ra PREFIX_WORDS <<<"$RUN"
T=$(mktemp -d)
cd "$T" || exit 1
exec 9>&2 # the caller's stderr, for messages from inside a redirected command

fail() {
  echo "$NAME: FAIL: $*" >&9
  tail -n 15 "$T"/*.log >&9 2>/dev/null
  exit 1
}

# need COMMAND[=PACKAGE]...: exits with 77 (skipped) unless every command is installed.
# A package with no command is named by one of its files, as /FILE=PACKAGE.
# `make bench` reads these lines to install what is missing.
need() {
  local c
  for c in "${@%=*}"; do
    [[ $c == /* && -e $c ]] || command -v "$c" >/dev/null ||
      { echo "$NAME: SKIP: no $c" >&2; exit 77; }
  done
}

# Prints a pid and those of all its descendants, parents first.
family() {
  local c
  echo "$1"
  for c in $(ps -o pid= --ppid "$1"); do family "$c"; done
}

cleanup() {
  local j pids=()
  for j in $(jobs -p); do mapfile -t -O ${#pids[@]} pids <<<"$(family "$j")"; done
  { ((${#pids[@]} == 0)) || kill -KILL "${pids[@]}"; wait; } 2>/dev/null
  cd / && rm -rf "$T"
}
trap cleanup EXIT
trap 'fail "not finished after $LIMIT s"' ALRM
trap 'exit 143' TERM INT HUP
(sleep "$LIMIT" && kill -ALRM $$) >/dev/null 2>&1 9>&- &

now() { echo "${EPOCHREALTIME/./}"; }

# Runs a tool or client, without $RUN. Waiting on a background job lets the time limit interrupt it.
plain() { "$@" <&0 9>&- & wait $!; }

# Runs the program under test to its end, fails unless it exits 0, and sets USEC to its time.
under() {
  local start
  start=$(now)
  plain "${PREFIX_WORDS[@]}" "$@" || fail "$1 exited with status $?"
  USEC=$(($(now) - start))
}

# Starts the program under test as a server; its output goes to server.log.
serve() {
  SERVER_EXE=$(realpath "$(command -v "$1")")
  "${PREFIX_WORDS[@]}" "$@" >"$T/server.log" 2>&1 9>&- &
  SERVER=$!
}

# Sends the server SIGTERM and fails unless it exits 0. Looks past a $RUN that stays as its parent.
stop_server() {
  local p target=$SERVER
  for p in $(family "$SERVER"); do
    [ "$(readlink "/proc/$p/exe")" = "$SERVER_EXE" ] && { target=$p; break; }
  done
  kill -TERM "$target" || fail "the server had already gone"
  wait "$SERVER" || fail "the server exited with status $?"
}

free_port() {
  "$PYTHON" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# wait_port PORT: waits until the port accepts connections; fails if the server ends first.
wait_port() {
  until (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; do
    kill -0 "$SERVER" 2>/dev/null || fail "the server ended before it listened"
    sleep 0.05
  done
}

# result VALUE UNIT: prints the last line.
result() {
  awk -v v="$1" 'BEGIN { exit !(v + 0 > 0) }' || fail "no throughput measured: '$1'"
  printf '%s %.1f %s\n' "$NAME" "$1" "$2"
}

# rate COUNT UNIT: prints COUNT per second of the last `under` as the last line.
rate() { result "$(awk -v n="$1" -v us="$USEC" 'BEGIN { printf "%f", n * 1e6 / us }')" "$2"; }

# make_text FILE MB: writes repeatable, moderately compressible lines of words.
make_text() { plain "$PYTHON" "$PROGRAMS/make_text.py" "$@" || fail "cannot make the input"; }

# The body that every HTTP workload serves.
BODY=$(printf '0123456789abcdef%.0s' {1..16})

# http_load URL CONNECTIONS: loads URL with wrk, checks every status and body, and sets RPS.
# Prints the latency percentiles too, since a scheduler can buy throughput with unfairness.
http_load() {
  plain wrk -t1 -c"$2" -d"$SECS"s --timeout 10s -s "$PROGRAMS/check_body.lua" "$1" -- "$BODY" \
    >wrk.log 2>&1 || fail "wrk failed"
  local errors
  # shellcheck disable=SC2034  # the caller reads RPS
  read -r _ errors RPS < <(grep '^checked' wrk.log)
  [ "$errors" = 0 ] || fail "$errors wrong answers or socket errors"
  plain "$PYTHON" "$PROGRAMS/ask_each.py" "$1" "$2" "$BODY" ||
    fail "not all $2 open connections were served"
  grep '^latency' wrk.log
}

# Serves MariaDB (one thread per connection) with 4 sysbench tables of 10000 rows, for `sql` and
# `oltp` to talk to.
start_mariadb() {
  PORT=$(free_port)
  local options
  options=(--no-defaults --datadir="$T/db" --tmpdir="$T"
    --user="$(id -un)" --skip-name-resolve --innodb-log-file-size=32M)
  plain mariadb-install-db "${options[@]}" --auth-root-authentication-method=normal --skip-test-db \
    >install.log 2>&1 || fail "mariadb-install-db failed"
  serve mariadbd "${options[@]}" --bind-address=127.0.0.1 --port="$PORT" --socket="$T/sock" \
    --pid-file="$T/pid" --thread-handling=one-thread-per-connection --max-connections=1100 \
    --back-log=1100 --table-open-cache=4200 --max-prepared-stmt-count=100000 \
    --innodb-flush-log-at-trx-commit=2
  wait_port "$PORT"
  sql 'create database sbtest' || fail "cannot create the database"
  oltp oltp_common prepare
}

sql() { plain mariadb --no-defaults -h127.0.0.1 -P"$PORT" -uroot -NBe "$1"; }

oltp() {
  plain sysbench --mysql-host=127.0.0.1 --mysql-port="$PORT" --mysql-user=root --tables=4 \
    --table-size=10000 --rand-type=uniform --time="$SECS" --percentile=99 "$@" >sysbench.log 2>&1 ||
    fail "sysbench $1 failed"
}
