"""What every part of the benchmark needs: the programs, and the ways to run them."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from whereabouts import stats_setting

HERE = Path(__file__).resolve().parent
CPUS = sorted(os.sched_getaffinity(0))
FIRST_CORE = ["taskset", "-c", str(CPUS[0])]
LAST_CORE = ["taskset", "-c", str(CPUS[-1])]
GO = os.environ.get("GO") or "go"

Command = list[str]


class BenchError(Exception):
    """A measurement that could not be made."""


def need(*tools: str) -> None:
    """Installs each missing tool, given as COMMAND, COMMAND=PACKAGE or /FILE=PACKAGE."""
    path = os.environ.get("PATH", os.defpath) + ":/usr/sbin"
    pairs = [(tool.split("=")[0], tool.split("=")[-1]) for tool in tools]
    missing = {package for name, package in pairs
               if not (Path(name).exists() if name[0] == "/" else shutil.which(name, path=path))}
    if missing:
        subprocess.run([HERE.parent / "install-packages", *sorted(missing)], check=True)


def output_of(command: Command) -> str:
    return subprocess.check_output(command, text=True, timeout=120)


@dataclass(frozen=True)
class Rig:
    library: Path
    folder: Path  # for the programs that we build, and for the results
    sizes: int  # multiplies the thread and connection counts

    def preload(self, strict: bool = True) -> Command:
        """Strict, so that kernel threads are never measured under weft's name."""
        return ["env", f"WEFT_STRICT={strict:d}", f"LD_PRELOAD={self.library}"]

    def watched_preload(self, strict: bool = True) -> Command:
        """The same, for a row that says where the threads ran."""
        return [*self.preload(strict), stats_setting()]

    def build(self, name: str) -> Command:
        """The command that runs a source file of yardstick/."""
        source, program = HERE / "yardstick" / name, self.folder / name.replace(".", "-")
        if source.suffix == ".go":  # always built, as $GO may have changed; Go has its own cache
            if GO == "go":
                need("go=golang-go")
            subprocess.run([GO, "build", "-o", program, source], check=True)
        elif not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
            compiler = ["c++", "-std=c++23"] if source.suffix == ".cpp" else ["cc"]
            subprocess.run([*compiler, "-O2", "-pthread", "-o", program, source], check=True)
        return [str(program)]
