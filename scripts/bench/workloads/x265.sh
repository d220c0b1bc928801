#!/bin/bash
# x265 encodes with 3 frame threads over a pool of 8, whose rows wait for each other; every frame
# must come out.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need x265
frames=150
make_text in $((frames * 640 * 360 * 3 / 2 / 1000000 + 1))
under x265 --input in --input-res 640x360 --fps 25 --frames "$frames" --preset ultrafast --qp 45 \
  --pools 8 --frame-threads 3 --no-progress -o out.hevc 2>err.log
grep -q "^encoded $frames frames" err.log || fail "frames are missing"
rate "$frames" frames/s
