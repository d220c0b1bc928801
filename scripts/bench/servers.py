"""The http part: a blocking thread-per-connection server beside an epoll loop and Go."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from report import Report, number
from rig import FIRST_CORE, LAST_CORE, BenchError, Command, Rig, need, output_of


@contextmanager
def serving(server: Command) -> Iterator[tuple[Path, int]]:
    """Runs a server of yardstick/, and gives its folder in /proc and its port."""
    with subprocess.Popen(server, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            if not (port := process.stdout.readline()):
                raise BenchError(f"{' '.join(server)} ended before it listened")
            yield Path(f"/proc/{process.pid}"), int(port)
        finally:
            process.kill()


def load(server: Command, connections: int) -> tuple[float, float]:
    """Requests a second, and the server's microseconds of CPU for each."""
    with serving(FIRST_CORE + server) as (process, port):
        url = f"http://127.0.0.1:{port}/"
        output = output_of([*LAST_CORE, "wrk", "-t1", f"-c{connections}", "-d1s", url])
        ticks = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
    requests = int(re.findall(r"(\d+) requests in", output)[0])
    if "errors" in output or "Non-2xx" in output or not requests:
        raise BenchError(f"{' '.join(server)}: {' '.join(output.split())}")
    cpu_us = sum(map(int, ticks)) * 1e6 / os.sysconf("SC_CLK_TCK") / requests
    return float(re.findall(r"Requests/sec: +([\d.]+)", output)[0]), cpu_us


def http(rig: Rig, report: Report) -> None:
    need("wrk")
    report.table("HTTP server", "The server has one core and wrk another, so the kernel's figure "
                 "is a pinned one. Median of 3. The last two columns divide weft's figure by the "
                 "row's.", "Connections", "Server", "Requests/s", "CPU µs each", "Rate ratio",
                 "CPU ratio")
    program = rig.build("http.c")
    servers = {"kernel": program + ["threads"], "epoll": program + ["epoll"],
               "Go": rig.build("http.go"), "weft": rig.preload() + program + ["threads"]}
    least_rate, most_cpu = {"epoll": 0.95}, {"Go": 1, "kernel": 1.05}
    for connections in 100 * rig.sizes, 1000 * rig.sizes:
        rounds = [{name: load(s, connections) for name, s in servers.items()} for _ in range(3)]
        rate, cpu = ({name: median(r[name][figure] for r in rounds) for name in servers}
                     for figure in (0, 1))
        for name in servers:
            report.row(number(connections), name, number(rate[name]), number(cpu[name]),
                       report.judged(f"http {connections} rate × {name}", rate["weft"] / rate[name],
                                     low=least_rate.get(name, 0)),
                       report.judged(f"http {connections} CPU × {name}", cpu["weft"] / cpu[name],
                                     high=most_cpu.get(name, float("inf"))))
