#!/bin/bash
# ripgrep with 8 threads searches 4,000 files ten times over, and must count as grep does.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need rg=ripgrep
make_text in 40
mkdir tree
split -n l/4000 -a 3 in tree/
under rg -j 8 -c --no-filename 'a\w+b c' tree tree tree tree tree tree tree tree tree tree >out
[ "$(awk '{ sum += $1 } END { print sum }' out)" = $((10 * $(grep -cE 'a\w+b c' in))) ] ||
  fail "the counts differ"
rate 40000 files/s
