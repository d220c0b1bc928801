"""Draws the table that the simulator prints, from standard input, as an SVG image."""

import re
import sys

from matplotlib import rc_context
from matplotlib.figure import Figure

ROW = re.compile(r"(\S+) +(\d+ ns)((?: +\d+% +\(\d+%\))+)$")


def main() -> None:
    lines = sys.stdin.read().splitlines()
    cores = [int(word) for line in lines if line.startswith("cores") for word in line.split()[1:]]
    panels: dict[str, dict[str, list[int]]] = {}
    for row in filter(None, map(ROW.match, lines)):
        shares = [int(share) for share in re.findall(r" (\d+)% ", row[3])]
        panels.setdefault(row[2], {})[row[1]] = shares

    figure = Figure(figsize=(8, 3.4), layout="constrained")
    plots = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for plot, (line_cost, curves) in zip(plots, panels.items()):
        for (name, shares), marker in zip(curves.items(), "os^vD<>p*hX"):
            plot.plot(cores, shares, marker=marker, markersize=4, label=name)
        plot.set(title=f"Simulated, {line_cost} a cache line", xscale="log", xlabel="Cores")
        plot.set_xticks(cores, [str(count) for count in cores])
        plot.minorticks_off()
        plot.grid(alpha=0.3)
    plots[0].set(ylabel="% of the ideal throughput", ylim=(0, 105))
    plots[0].legend(loc="lower left")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "weft"}):
        figure.savefig(sys.argv[1], metadata={"Date": None})


if __name__ == "__main__":
    main()
