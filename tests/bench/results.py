"""Figures, the targets that judge them, and their Markdown and JSON forms."""
import operator
from dataclasses import dataclass
from statistics import median

FIGURES = {
    "rate": "events/s",
    "commits": "commits/s",
    "relay_cpu": "relay CPU, µs/event",
    "memory": "peak memory, MB",
    "database_cpu": "database CPU, µs/event",
    "server_cpu": "server CPU, µs/event",
    "wal": "WAL, bytes/event",
    "p50": "p50, ms",
    "p99": "p99, ms",
    "longest_commit": "longest commit, ms",
    "ready": "ready after, ms",
    "relay_load": "relay, % of a core",
    "database_load": "database, % of a core",
    "queries": "queries/s",
    "lag": "lag p99, ms",
    "size": "tables, MB",
    "size_ratio": "tables, second half ÷ first",
    "resident": "memory, MB",
    "growth": "memory growth, MB",
    "descriptors": "descriptors",
    "idle_for": "idle for, s",
}
COMPARISONS = {"≥": operator.ge, "≤": operator.le, "<": operator.lt}
MARKS = {True: "met", False: "**missed**", None: ""}


@dataclass
class Target:
    """`subject`'s median, divided by `base`'s if there is one, against a limit.

    Without a comparison the value is only reported.
    """
    figure: str
    subject: str
    comparison: str = None
    limit: float = None
    base: str = None

    def judge(self, runs):
        names = [self.subject, self.base] if self.base else [self.subject]
        if not all(name in runs for name in names):
            return None
        value = median(runs[self.subject][self.figure])
        if self.base:
            value /= median(runs[self.base][self.figure])
        what = f"{FIGURES[self.figure]}: {' ÷ '.join(names)}"
        if not self.comparison:
            return {"what": what, "target": "none", "value": value, "met": None}
        return {"what": what,
                "target": f"{self.comparison} {self.limit:,g}",
                "value": value,
                "met": COMPARISONS[self.comparison](value, self.limit)}


class Result:
    """One measure. `runs` holds, by contender and figure, the value of each run."""

    def __init__(self, title, runs, targets):
        self.title = title
        self.runs = runs
        self.verdicts = [verdict for target in targets if (verdict := target.judge(runs))]

    def as_json(self):
        return {"title": self.title, "runs": self.runs, "targets": self.verdicts}

    def as_markdown(self):
        figures = [f for f in FIGURES if any(f in run for run in self.runs.values())]
        rows = [[name, *(with_spread(run[f]) if f in run else "" for f in figures)]
                for name, run in self.runs.items()]
        parts = [f"### {self.title}", table(["", *(FIGURES[f] for f in figures)], rows)]
        if self.verdicts:
            parts.append(table(["measured", "target", "result", ""], [
                [v["what"], v["target"], number(v["value"]), MARKS[v["met"]]]
                for v in self.verdicts]))
        return "\n\n".join(parts) + "\n"


def number(value):
    """Three significant digits."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def with_spread(values):
    lowest, highest = number(min(values)), number(max(values))
    return number(median(values)) + (f" ({lowest}–{highest})" if lowest != highest else "")


def table(heading, rows):
    widths = [max(3, *map(len, column)) for column in zip(heading, *rows)]
    lines = [heading, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
