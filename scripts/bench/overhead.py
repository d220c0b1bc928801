"""The overhead part: what weft costs at start-up, while idle, and in CPU for each operation."""

import json
import re
import shlex
import socket
import time
from contextlib import ExitStack
from pathlib import Path

from report import Report, number
from rig import Command, Rig, need, output_of
from servers import serving
from synthetic import harm_race, speed_race

IDLE_CONNECTIONS = 16
IDLE_SECONDS = 3


def milliseconds(rig: Rig, command: Command) -> list[float]:
    """The median time of a whole command, without weft and with it. Both start through env."""
    export = rig.folder / "hyperfine.json"
    output_of(["hyperfine", "--shell=none", "--style=none", "--warmup=20", "--runs=300",
               f"--export-json={export}",
               *(shlex.join(prefix + command) for prefix in (["env"], rig.preload()))])
    return [result["median"] * 1000 for result in json.loads(export.read_text())["results"]]


def context_switches(process: Path) -> int:
    statuses = "".join(status.read_text() for status in process.glob("task/*/status"))
    return sum(map(int, re.findall(r"ctxt_switches:\s+(\d+)", statuses)))


def idle_wakeups(server: Command) -> int:
    with serving(server) as (process, port), ExitStack() as connections:
        for _ in range(IDLE_CONNECTIONS):
            connections.enter_context(socket.create_connection(("127.0.0.1", port)))
        time.sleep(1)  # for the threads to start and settle
        before = context_switches(process)
        time.sleep(IDLE_SECONDS)
        after = context_switches(process)
    return after - before


def overhead(rig: Rig, report: Report) -> None:
    need("hyperfine")
    report.table("Overhead", "Times are hyperfine's medians of 300 runs of a whole process. "
                 f"Wake-ups are those of a server with {IDLE_CONNECTIONS} silent connections.",
                 "Cost", "Kernel", "weft", "Added", "Target")
    server = rig.build("http.c") + ["threads"]
    costs: list[tuple[str, list[float], float]] = [
        ("start-up with no threads, ms", milliseconds(rig, ["true"]), 0.5),
        ("start-up and activation by one thread, ms",
         milliseconds(rig, rig.build("threads.c") + ["spawn", "1", "1"]), 5),
        (f"wake-ups in {IDLE_SECONDS} idle seconds",
         [idle_wakeups(server), idle_wakeups(rig.preload() + server)], 0),
    ]
    for name, (kernel, weft), most in costs:
        added = report.judged(name, weft - kernel, low=float("-inf"), high=most)
        report.row(name, number(kernel), number(weft), added, number(most))

    report.table("CPU for each operation",
                 "Nanoseconds of user and system time, start-up included.",
                 "Workload, threads", "Kernel", "Kernel, 1 core", "weft", "CPU ratio")
    for row, paces in {**speed_race(rig), **harm_race(rig)}.items():
        kernel, pinned, weft = (paces[name].cpu_ns for name in ("kernel", "pinned", "weft"))
        report.row(row, number(kernel), number(pinned), number(weft),
                   report.judged(f"{row} CPU ratio", weft / kernel, high=1.05))
