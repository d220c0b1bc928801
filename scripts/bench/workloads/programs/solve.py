"""Solves linear systems on a pool of threads; prints solves a second. Usage: solve.py SECONDS"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy

THREADS, ORDER = 8, 300


def work(seed: int) -> int:
    source, solves = numpy.random.default_rng(seed), 0
    a = source.random((ORDER, ORDER)) + ORDER * numpy.eye(ORDER)
    b = source.random((ORDER, ORDER))
    while time.monotonic() - start < float(sys.argv[1]):
        assert abs(a @ numpy.linalg.solve(a, b) - b).max() < 1e-9
        solves += 1
    return solves


assert "openblas" in Path("/proc/self/maps").read_text()
start = time.monotonic()
with ThreadPoolExecutor(THREADS) as pool:
    total = sum(pool.map(work, range(THREADS)))
print(total / (time.monotonic() - start))
