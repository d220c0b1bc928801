"""The patterns part: the rows of yardstick/patterns.c, where fibers may fall behind the kernel.

The kernel's own figure swings widely on some rows, so a row is short only if weft's median is
under FLOOR of the kernel's worst round, and still is after more rounds. Noise alone can make one
row short: repeat a lone one with ROWS=NAME.
"""

import subprocess
import sys
from dataclasses import dataclass, field
from statistics import geometric_mean, median

from report import Report, number
from rig import BenchError, Command, Rig, output_of
from whereabouts import COLUMN, take_whereabouts

FLOOR = 0.9
# So much more than the kernel's figure counts as level, by unit.
GRACE = {"us-p50": 20, "us-p90": 1000, "us-p99": 1000, "MiB": 64}
ROUNDS = 3
MORE_ROUNDS = 4  # for a row that looks short


@dataclass
class Rounds:
    unit: str = ""
    less_is_better: bool = False
    kernel: list[float] = field(default_factory=list)
    weft: list[float] = field(default_factory=list)

    def ratio_to(self, kernel: float) -> float:
        """Of weft's median to a figure of the kernel's. Over 1 is better for weft in every unit."""
        weft = median(self.weft)
        if not self.less_is_better:
            return weft / kernel
        if weft <= kernel:
            return kernel / weft
        return min(1, (kernel + GRACE.get(self.unit, 0)) / weft)

    def ratio_to_worst(self) -> float:
        return max(map(self.ratio_to, self.kernel))


def run(command: Command) -> tuple[float, str]:
    """The figure, at least 1 so that it can divide, and its unit."""
    output = subprocess.check_output(command, stderr=subprocess.PIPE, text=True, timeout=60)
    _, value, unit = output.split()
    return max(float(value), 1), unit


def measure(rig: Rig, command: Command) -> Rounds:
    rounds = Rounds()
    take_whereabouts()
    for count in ROUNDS, MORE_ROUNDS:
        for _ in range(count):
            value, unit = run(command)
            rounds.unit = unit.removesuffix(",less-is-better")
            rounds.less_is_better = rounds.unit != unit
            rounds.kernel.append(value)
            rounds.weft.append(run(rig.watched_preload() + command)[0])
        if rounds.ratio_to_worst() >= FLOOR:
            break
    return rounds


def patterns(rig: Rig, report: Report, rows: list[str]) -> None:
    """Measures the named rows, or all if none is named."""
    program = rig.build("patterns.c")
    known = output_of(program).split()
    for row in rows:
        if row not in known:
            raise BenchError(f"no pattern {row!r}; there are {', '.join(known)}")
    graces = ", ".join(f"{grace:,} {unit}" for unit, grace in GRACE.items())
    report.table("Patterns", f"Median of {ROUNDS}, or of {ROUNDS + MORE_ROUNDS} where a row looked "
                 "short. A ratio over 1 is better for weft, also where less is better. This much "
                 f"over the kernel's figure counts as level: {graces}. The target is {FLOOR} of "
                 "the kernel's worst round.",
                 "Pattern", "Unit", "Kernel", "weft", "× kernel", "× kernel's worst", COLUMN)
    ratios = []
    for row in rows or known:
        try:
            rounds = measure(rig, [*program, row])
        except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
            print(f"bench: {error}", error.stderr or "", sep="\n", file=sys.stderr)
            report.missed.append(f"{row}: failed")
            report.row(row, "", "", "", "", "**failed**", "")
            continue
        ratios.append(rounds.ratio_to(median(rounds.kernel)))
        report.row(row, rounds.unit + (", less is better" if rounds.less_is_better else ""),
                   number(median(rounds.kernel)), number(median(rounds.weft)), number(ratios[-1]),
                   report.judged(f"{row} × kernel's worst", rounds.ratio_to_worst(), low=FLOOR),
                   take_whereabouts())
    if ratios:
        report.row("geometric mean", "", "", "", number(geometric_mean(ratios)), "", "")
