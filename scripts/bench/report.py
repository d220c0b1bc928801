"""The results as Markdown, printed as they come, and the targets that they miss."""

from dataclasses import dataclass, field


@dataclass
class Panel:
    """One bar chart: a group of bars for each row, with one bar for each series."""

    title: str
    series: list[str]
    rows: dict[str, list[float]] = field(default_factory=dict)


class Report:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.missed: list[str] = []
        self.panels: list[Panel] = []

    def add(self, *lines: str) -> None:
        self.lines += lines
        print(*lines, sep="\n", flush=True)

    def table(self, title: str, explanation: str, *columns: str) -> None:
        self.add("", f"## {title}", "", explanation, "")
        self.row(*columns)
        self.add("|---" + "|---:" * (len(columns) - 1) + "|")

    def row(self, *cells: str) -> None:
        self.add("| " + " | ".join(cells) + " |")

    def judged(self, name: str, value: float, low: float = 0, high: float = float("inf")) -> str:
        """The cell for a figure that has a target. A miss is recorded, and shown in bold."""
        if low <= value <= high:
            return number(value)
        self.missed.append(f"{name}: {value:.4g}, needs {low if value < low else high:.4g}")
        return f"**{number(value)}**"

    def over_best(self, name: str, kernel: float, pinned: float, low: float = 0) -> str:
        """The "× best" cell, from weft's two ratios. It is empty where it would add nothing."""
        cell = self.judged(f"{name} × best", min(kernel, pinned), low=low)
        return cell if pinned < kernel or kernel < low else ""

    def panel(self, title: str, *series: str) -> Panel:
        self.panels.append(Panel(title, list(series)))
        return self.panels[-1]


def number(value: float) -> str:
    if abs(value) >= 100 or value == int(value):
        return f"{value:,.0f}"
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"
