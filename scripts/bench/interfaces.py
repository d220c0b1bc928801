"""The interfaces part: few threads and many, through each way in which programs reach weft."""

from report import Report, number
from rig import Rig
from synthetic import contenders, race
from whereabouts import COLUMN

# Each workload of yardstick/interfaces.cpp runs with 2 threads, and with this many.
CROWDS = {"call-syscall": 200, "call-inline": 200, "pread": 200, "futex-syscall": 2000,
          "futex-inline": 2000, "atomic-wait": 200, "timed-wait": 2000, "eventfd": 2000,
          "udp": 2000, "tcp": 2000, "tcp-poll": 2000, "tcp-epoll": 200, "spin-lock": 64,
          "recursive-mutex": 200, "shared-mutex": 200, "sleep": 10000, "raise": 200,
          "sigqueue": 200, "fault": 200, "stop-the-world": 200, "async": 64}
# These only time a call that weft passes on, and so have no target.
PASSED_ON = ("call-", "pread")


def interfaces(rig: Rig, report: Report) -> None:
    report.table("Interfaces", "Nanoseconds for each operation, median of 3.", "Workload, threads",
                 "Kernel", "Kernel, 1 core", "weft", "× kernel", "× best", COLUMN)
    rows = [(name, threads) for name, crowd in CROWDS.items() for threads in (2, crowd * rig.sizes)]
    for row, paces in race(contenders(rig, "interfaces.cpp"), rows, 0.12).items():
        kernel, pinned, weft = (1e9 / pace.rate for pace in paces.values())
        floor = 0 if row.startswith(PASSED_ON) else 0.9
        report.row(row, *map(number, (kernel, pinned, weft, kernel / weft)),
                   report.over_best(row, kernel / weft, pinned / weft, low=floor),
                   paces["weft"].whereabouts)
