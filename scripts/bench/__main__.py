"""Measures weft beside kernel threads, kernel threads on one core, and Go, against its targets.

Writes results.md and chart.svg to the output folder, and exits with 1 if a target is missed.
Takes Go from $GO or PATH; a current one makes the fair comparison.
"""

import argparse
import os
import platform
import re
import resource
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from chart import draw
from interfaces import interfaces
from overhead import overhead
from patterns import patterns
from real_programs import WORKLOADS, programs
from report import Report
from rig import CPUS, GO, BenchError, Rig, output_of
from servers import http
from synthetic import harm, scale, speed

PARTS = ["speed", "harm", "http", "scale", "interfaces", "patterns", "programs", "overhead"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--library", type=Path, required=True, help="libweft.so")
    parser.add_argument("--output", type=Path, required=True, help="the output folder")
    parser.add_argument("--sizes", type=int, default=1,
                        help="multiplies the thread and connection counts, and divides scale's")
    parser.add_argument("--rows", type=str.split, default=[],
                        help="the patterns to measure, separated by spaces; default: all")
    parser.add_argument("parts", nargs="*", metavar="PART",
                        help=f"{', '.join(PARTS)}, or a single program; default: all")
    arguments = parser.parse_args()
    arguments.library = arguments.library.resolve()
    for part in set(arguments.parts) - {*PARTS, *WORKLOADS}:
        sys.exit(f"bench: no part {part!r}; there are {', '.join([*PARTS, *WORKLOADS])}")
    if not 1 <= arguments.sizes <= 1000:
        sys.exit(f"bench: --sizes takes a whole number from 1 to 1000, not {arguments.sizes}")
    if not arguments.library.is_file() or re.search("[ :]", str(arguments.library)):
        sys.exit(f"bench: the loader cannot preload {str(arguments.library)!r}")
    if GO != "go" and not shutil.which(GO):
        sys.exit(f"bench: $GO is {GO!r}, which is not a program")
    return arguments


def machine() -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    go = [output_of([GO, "env", "GOVERSION"]).strip()] if shutil.which(GO) else []
    return ", ".join([f"{len(CPUS)} cores of {model}", f"Linux {platform.release()}",
                      " ".join(platform.libc_ver()), *go])


def measure(rig: Rig, chosen: list[str], rows: list[str]) -> Report:
    workloads = [name for name in WORKLOADS if name in chosen or "programs" in chosen]
    parts: list[Callable[[Rig, Report], None]] = [
        speed, harm, http, scale, interfaces, partial(patterns, rows=rows),
        partial(programs, workloads=workloads), overhead]
    report = Report()
    report.add("# Benchmarks")
    for name, part in zip(PARTS, parts):
        if name in chosen or (name == "programs" and workloads):
            try:
                part(rig, report)
            except (BenchError, subprocess.SubprocessError) as error:
                print(f"bench: {error}", file=sys.stderr)
                report.missed.append(f"{name}: failed")
    selection = f"PARTS='{' '.join(chosen)}'" + (f" ROWS='{' '.join(rows)}'" if rows else "")
    report.add("", "## Summary", "",
               f"Measured by `make bench {selection} SIZES={rig.sizes}` on {machine()}.", "")
    report.add("Missed targets, in bold above:\n" if report.missed else "Every target is met.",
               *(f"- {miss}" for miss in report.missed))
    return report


def main() -> int:
    arguments = parse_arguments()
    rig = Rig(arguments.library, arguments.output.resolve(), arguments.sizes)
    rig.folder.mkdir(parents=True, exist_ok=True)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    for name in [name for name in os.environ if name.startswith("WEFT_") or name == "LD_PRELOAD"]:
        del os.environ[name]  # the defaults are what is measured

    report = measure(rig, arguments.parts or PARTS, arguments.rows)
    results, chart = rig.folder / "results.md", rig.folder / "chart.svg"
    results.write_text("\n".join(report.lines) + "\n", encoding="utf-8")
    chart.unlink(missing_ok=True)
    if panels := [panel for panel in report.panels if panel.rows]:
        draw(panels, chart)
    print("\nWrote", *(path for path in (results, chart) if path.exists()))
    return 1 if report.missed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OSError as failure:
        sys.exit(f"bench: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
