"""Passes tokens round a ring of threads; prints hand-offs a second. Usage: queue_ring.py SECONDS"""

import queue
import sys
import threading
import time

STAGES, TOKENS = 64, 32
queues: list[queue.Queue[int | None]] = [queue.Queue() for _ in range(STAGES + 1)]
local = threading.local()
ids: set[int] = set()


def stage(index: int) -> None:
    local.me = index
    ids.add(threading.get_native_id())
    while (value := queues[index].get()) is not None:
        queues[index + 1].put(value + local.me)
    queues[index + 1].put(None)


threads = [threading.Thread(target=stage, args=(index,)) for index in range(STAGES)]
for thread in threads:
    thread.start()
for _ in range(TOKENS):
    queues[0].put(0)
start, laps = time.monotonic(), 0
while time.monotonic() - start < float(sys.argv[1]):
    assert queues[STAGES].get() == sum(range(STAGES))
    queues[0].put(0)
    laps += 1
elapsed = time.monotonic() - start
queues[0].put(None)
for thread in threads:
    thread.join()
assert len(ids) == STAGES and queues[STAGES].qsize() == TOKENS + 1
print(laps * STAGES / elapsed)
