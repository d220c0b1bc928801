"""The parts that run yardstick/threads.c beside its Go twin: speed, harm and scale."""

import resource
import time
from dataclasses import dataclass
from functools import cache
from statistics import geometric_mean, median

from report import Report, number
from rig import CPUS, FIRST_CORE, Command, Rig, output_of
from whereabouts import COLUMN, take_whereabouts

SPEED_ROWS = [("spawn", 1), ("spawn", 100), ("cond", 2), ("cond", 1000), ("sem", 2), ("futex", 2),
              ("pipe", 2), ("yield", 64), ("mutex", 64), ("queue", 64), ("barrier", 64)]
# With the least share of the kernel's speed that each must keep.
HARM_ROWS = [("compute", 2, 0.97), ("compute", 64, 0.97), ("phases", 2, 0.95), ("phases", 16, 0.95),
             ("disk", 1, 0.9), ("disk", 32, 0.9)]
ROUNDS = 3

Figures = dict[str, float]


@dataclass(frozen=True)
class Pace:
    rate: float  # operations a second
    cpu_ns: float  # for each operation
    whereabouts: str  # of weft's threads in the same row


Race = dict[str, dict[str, Pace]]  # by row, then by contender


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(command: Command, workload: str, threads: int, ops: int) -> Figures:
    start, cpu_before = time.monotonic(), children_cpu_seconds()
    output = output_of([*command, workload, str(threads), str(ops)])
    figures = {line.split()[0]: float(line.split()[1]) for line in output.splitlines()}
    cpu_ns = (children_cpu_seconds() - cpu_before) * 1e9 / max(ops // threads * threads, 1)
    return {**figures, "seconds": time.monotonic() - start, "cpu-ns": cpu_ns}


def ops_to_last(command: Command, workload: str, threads: int, seconds: float) -> int:
    ops = threads * 4
    while (rate := run(command, workload, threads, ops)[workload]) * seconds > ops * 4:
        ops *= 6
    return max(int(rate * seconds), threads * 4)


def race(commands: dict[str, Command], rows: list[tuple[str, int]], seconds: float) -> Race:
    """The median pace of each command in each row, run in turn for about `seconds` each."""
    results: Race = {}
    for workload, threads in rows:
        ops = {name: ops_to_last(c, workload, threads, seconds) for name, c in commands.items()}
        ops["weft"] = max(ops.values())  # lest start-up outweigh its work
        take_whereabouts()
        rounds = [{name: run(c, workload, threads, ops[name]) for name, c in commands.items()}
                  for _ in range(ROUNDS)]
        whereabouts = take_whereabouts()
        results[f"{workload} {threads}"] = {
            name: Pace(median(r[name][workload] for r in rounds),
                       median(r[name]["cpu-ns"] for r in rounds), whereabouts)
            for name in commands}
    return results


def contenders(rig: Rig, source: str = "threads.c") -> dict[str, Command]:
    program = rig.build(source)
    return {"kernel": program, "pinned": FIRST_CORE + program,
            "weft": rig.watched_preload() + program}


@cache
def speed_race(rig: Rig) -> Race:
    commands = {**contenders(rig), "Go": rig.build("threads.go")}
    return race(commands, [(name, count * rig.sizes) for name, count in SPEED_ROWS], 0.12)


@cache
def harm_race(rig: Rig) -> Race:
    return race(contenders(rig), [(name, count * rig.sizes) for name, count, _ in HARM_ROWS], 0.4)


def speed(rig: Rig, report: Report) -> None:
    report.table("Speed", "Nanoseconds for each operation, median of 3.", "Workload, threads",
                 "Kernel", "Kernel, 1 core", "Go", "weft", "× kernel", "× best", "× Go", COLUMN)
    panel = report.panel("Nanoseconds for each operation (less is better)",
                         "Kernel", "Kernel, 1 core", "Go", "weft")
    over_kernel, over_best, over_go = [], [], []
    for row, paces in speed_race(rig).items():
        kernel, pinned, go, weft = panel.rows[row] = [
            1e9 / paces[name].rate for name in ("kernel", "pinned", "Go", "weft")]
        over_kernel.append(kernel / weft)
        over_best.append(min(kernel, pinned) / weft)
        over_go.append(go / weft)
        report.row(row, *map(number, panel.rows[row]), number(kernel / weft),
                   report.over_best(row, kernel / weft, pinned / weft, low=0.9),
                   report.judged(f"{row} × Go", over_go[-1], low=0.6 if "spawn" in row else 0.8),
                   paces["weft"].whereabouts)
    report.row("geometric mean", "", "", "", "", number(geometric_mean(over_kernel)),
               report.judged("mean × best", geometric_mean(over_best), low=25),
               report.judged("mean × Go", geometric_mean(over_go), low=2), "")


def harm(rig: Rig, report: Report) -> None:
    report.table("Where fibers cannot help", "Operations a second, median of 3.",
                 "Workload, threads", "Kernel", "Kernel, 1 core", "weft", "× kernel", "Target",
                 COLUMN)
    for (row, paces), (_, _, floor) in zip(harm_race(rig).items(), HARM_ROWS):
        ratio = paces["weft"].rate / paces["kernel"].rate
        report.row(row, *(number(pace.rate) for pace in paces.values()),
                   report.judged(f"{row} × kernel", ratio, low=floor), number(floor),
                   paces["weft"].whereabouts)

    hogs = 8 * rig.sizes
    report.table("Waking under CPU hogs", f"Microseconds that a 1 ms sleep ends late beside {hogs} "
                 "busy threads, median of 3.", "Percentile", "Kernel", "Kernel, 1 core", "weft")
    rounds = [[run(command, "wakeup", hogs + 1, 200) for command in contenders(rig).values()]
              for _ in range(ROUNDS)]
    for percentile in "p50", "p99":
        key = f"late-{percentile}-us"
        kernel, pinned, weft = (median(r[key] for r in runs) for runs in zip(*rounds))
        report.row(percentile, number(kernel), number(pinned),
                   report.judged(key, weft, high=max(kernel, 250)))


def scale(rig: Rig, report: Report) -> None:
    report.table("Scale", "Threads parked at once, with default stacks and guards.",
                 "Threads", "Kernel threads", "KiB each", "Seconds")
    count = 1_000_000 // rig.sizes
    figures = run(rig.preload() + rig.build("threads.c"), "idle", count, 1)
    report.row(number(count),
               report.judged("kernel threads", figures["kernel-threads"], high=len(CPUS) + 4),
               report.judged("KiB each", figures["KiB-each"], high=13), number(figures["seconds"]))
