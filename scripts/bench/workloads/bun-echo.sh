#!/bin/bash
# Bun, whose inline system calls have no unwind information: 32 clients and their servers echo over
# TCP, and every answer is checked. Debian has no Bun, so this is skipped unless `bun` is in PATH.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
command -v bun >/dev/null || { echo "$NAME: SKIP: no bun" >&2; exit 77; }
under bun "$PROGRAMS/echo.js" "$SECS" >out.log
result "$(cat out.log)" echoes/s
