"""Draws a report's panels as one SVG image."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from report import Panel, number

COLOURS = {"Kernel": "#555555", "Kernel, 1 core": "#b5b5b5", "Go": "#56b4e9", "weft": "#d55e00"}
INCHES_PER_BAR = 0.15


def draw(panels: list[Panel], path: Path) -> None:
    heights = [1 + len(p.rows) * (len(p.series) + 1) * INCHES_PER_BAR * 0.8 for p in panels]
    figure = Figure(figsize=(8, sum(heights)), layout="constrained")
    plots = figure.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0]
    for plot, panel in zip(plots, panels):
        thickness = 1 / (len(panel.series) + 1)
        for index, series in enumerate(panel.series):
            offset = (index - (len(panel.series) - 1) / 2) * thickness
            values = [row[index] for row in panel.rows.values()]
            # From 1, so that a ratio's bar points left for a loss and right for a gain.
            bars = plot.barh([row + offset for row in range(len(values))], [v - 1 for v in values],
                             thickness, left=1, color=COLOURS[series], label=series)
            plot.bar_label(bars, [number(value) for value in values], padding=2, fontsize=7)
        plot.set_xscale("log")
        plot.use_sticky_edges = False
        plot.margins(x=0.08, y=0.01)
        plot.xaxis.set_major_formatter(lambda value, _: number(value))
        plot.tick_params(which="minor", labelbottom=False)
        plot.axvline(1, color="black", linewidth=0.6)
        plot.set_yticks(range(len(panel.rows)), panel.rows)
        plot.invert_yaxis()
        plot.spines[["top", "right"]].set_visible(False)
        plot.set_title(panel.title, pad=22)
        plot.legend(ncols=len(panel.series), loc="lower center", bbox_to_anchor=(0.5, 0.99),
                    frameon=False, borderaxespad=0)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "weft"}):
        figure.savefig(path, metadata={"Date": None})
