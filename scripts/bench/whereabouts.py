"""Where most threads ran, so that a row which fibers hardly took part in is marked as such."""

import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

COLUMN = "Most threads"


@cache
def stats_folder() -> TemporaryDirectory[str]:
    folder = TemporaryDirectory(prefix="weft-bench-")
    Path(folder.name).chmod(0o1733)  # some servers change their user
    return folder


def stats_setting() -> str:
    return f"WEFT_STATS={stats_folder().name}/%p"


def take_whereabouts() -> str:
    """Judges by the process with the most threads since the last call. Empty for the Ps."""
    processes = []
    for path in Path(stats_folder().name).iterdir():
        processes.append(json.loads(path.read_text()))
        path.unlink()
    if not processes:
        return "unknown"
    stats = max(processes, key=lambda each: (each["fibers_started"], each["state"] == "aside"))
    if stats["state"] in ("aside", "given_back"):
        return stats["state"].replace("_", " ")
    half = stats["fibers_started"] / 2
    if stats["bound_fibers"] > half:
        return "bound"
    return "placed" if stats["bound_fibers"] + stats["placed_peak"] > half else ""
