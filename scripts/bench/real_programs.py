"""The programs part: the scripts of workloads/, each a real program under a self-checking load."""

import os
import re
import subprocess
from dataclasses import dataclass
from statistics import median

from report import Report, number
from rig import FIRST_CORE, HERE, Command, Rig, need
from whereabouts import COLUMN, take_whereabouts

WORKLOADS = {path.stem: path for path in sorted(HERE.glob("workloads/*.sh")) if path.stem != "lib"}
FLOOR = 0.95
TARGETS = {"sysbench-threads": 20, "rust": 20, "java": 10, "perf-pipe": 5, "openmp": 2,
           "python-queue": 2, "python-http": 1.6, "mariadb-select": 1.3,
           "numpy-nested": 8, "gunicorn": 1.1, "redis-io-threads": 1.0, "rocksdb-write": 1.0,
           "tomcat": 1.0, "bind": 0.97, "mariadb-commit": 0.97, "varnish": 0.97,
           "haproxy": 0.97, "unbound": 0.97, "lbzip2": 0.97, "ripgrep": 0.97, "x265": 0.97}
SKIPPED = 77
NO_WORSE_P99 = {"apache", "mariadb-select"}
STANDS_ASIDE = {"go-cgo"}
ROUNDS = 3


@dataclass(frozen=True)
class Result:
    throughput: float
    unit: str
    p99_ms: float | None


def run(workload: str, prefix: Command) -> Result:
    """The script has a time limit of its own, and says on standard error why it fails."""
    environment = {**os.environ, "RUN": " ".join(prefix)}
    output = subprocess.check_output(["bash", WORKLOADS[workload]], env=environment, text=True)
    _, throughput, unit = output.splitlines()[-1].split()
    p99 = re.search(r"p99 ([\d.]+) (us|ms)", output)
    p99_ms = float(p99[1]) / (1000 if p99[2] == "us" else 1) if p99 else None
    return Result(float(throughput), unit, p99_ms)


def tools_of(workload: str) -> list[str]:
    return " ".join(re.findall(r"^need (.*)", WORKLOADS[workload].read_text(), re.M)).split()


def programs(rig: Rig, report: Report, workloads: list[str]) -> None:
    need("ps=procps", *(tool for workload in workloads for tool in tools_of(workload)))
    report.table("Real programs", "Throughput, median of 3. The ratio is the median of the three "
                 "rounds' ratios.", "Program", "Unit", "Kernel", "Kernel, 1 core", "weft",
                 "× kernel", "× best", "Target", COLUMN)
    panel = report.panel("Throughput as a multiple of kernel threads' (more is better)",
                         "Kernel, 1 core", "weft")
    latencies: dict[str, list[float]] = {}
    for name in workloads:
        take_whereabouts()
        prefixes: list[Command] = [[], FIRST_CORE, rig.watched_preload(name not in STANDS_ASIDE)]
        target = TARGETS.get(name, FLOOR)
        try:
            rounds = [[run(name, prefix) for prefix in prefixes] for _ in range(ROUNDS)]
        except subprocess.CalledProcessError as error:
            if error.returncode == SKIPPED:
                continue
            report.missed.append(f"{name}: failed")
            report.row(name, "", "", "", "", "**failed**", "", number(target), "")
            continue
        columns = list(zip(*rounds))
        panel.rows[name] = [median(r[i].throughput / r[0].throughput for r in rounds)
                            for i in (1, 2)]
        one_core, ratio = panel.rows[name]
        report.row(name, rounds[0][0].unit,
                   *(number(median(run.throughput for run in column)) for column in columns),
                   report.judged(f"{name} × kernel", ratio, low=target),
                   report.over_best(name, ratio, ratio / one_core), number(target),
                   take_whereabouts())
        if rounds[0][0].p99_ms is not None:
            latencies[name] = [median(run.p99_ms for run in column) for column in columns]
    if latencies:
        tail_latencies(report, latencies)


def tail_latencies(report: Report, latencies: dict[str, list[float]]) -> None:
    report.table("Latency of the servers",
                 "The 99th percentile in milliseconds, from the same runs.",
                 "Program", "Kernel", "Kernel, 1 core", "weft")
    for name, (kernel, pinned, weft) in latencies.items():
        most = kernel if name in NO_WORSE_P99 else float("inf")
        report.row(name, number(kernel), number(pinned),
                   report.judged(f"{name} p99", weft, high=most))
