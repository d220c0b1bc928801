#!/bin/bash
# A pool of 8 Python threads solves linear systems with NumPy, on top of OpenBLAS's own spinning
# pool; every residual is checked.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need /usr/lib/python3/dist-packages/numpy=python3-numpy
need /usr/lib/x86_64-linux-gnu/openblas-pthread/libblas.so.3=libopenblas0-pthread
under "$PYTHON" "$PROGRAMS/solve.py" "$SECS" >out.log
result "$(cat out.log)" solves/s
