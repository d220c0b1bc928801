"""The interfaces part: few threads and many, through each way in which programs reach weft."""

from report import Report, number
from rig import Rig
from synthetic import contenders, race

# Each workload of yardstick/interfaces.cpp runs with 2 threads, and with this many.
CROWDS = {"call-syscall": 200, "call-inline": 200, "pread": 200, "futex-syscall": 2000,
          "futex-inline": 2000, "atomic-wait": 200, "timed-wait": 2000, "eventfd": 2000,
          "udp": 2000, "tcp": 2000, "tcp-poll": 2000, "tcp-epoll": 200, "spin-lock": 64,
          "recursive-mutex": 200, "shared-mutex": 200, "sleep": 10000, "raise": 200, "async": 64}


def interfaces(rig: Rig, report: Report) -> None:
    report.table("Interfaces", "Nanoseconds for each operation, median of 3. These rows have no "
                 "targets.", "Workload, threads", "Kernel", "Kernel, 1 core", "weft", "× kernel")
    rows = [(name, threads) for name, crowd in CROWDS.items() for threads in (2, crowd * rig.sizes)]
    for row, paces in race(contenders(rig, "interfaces.cpp"), rows, 0.12).items():
        report.row(row, *(number(1e9 / pace.rate) for pace in paces.values()),
                   number(paces["weft"].rate / paces["kernel"].rate))
