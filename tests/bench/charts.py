"""The SVG charts."""
from statistics import median

import matplotlib
from matplotlib.figure import Figure

from .results import FIGURES, number

OURS, THEIRS = "#1f6feb", "#9aa4b0"
PANELS = [  # measure, figure, heading
    ("drain", "rate", "Draining a backlog ↑"),
    ("webhook", "rate", "One event a request ↑"),
    ("drain", "relay_cpu", "CPU while draining ↓"),
    ("drain", "memory", "Memory while draining ↓"),
    ("producers", "commits", "32 producers ↑"),
    ("latency", "p99", "Commit to arrival ↓"),
]

# Text stays text, and the same figures give the same file.
matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "outboxd", "font.size": 9,
                            "axes.spines.top": False, "axes.spines.right": False})


def save(chart, path):
    chart.savefig(path, metadata={"Date": None, "Creator": None})


def draw_bars(axes, runs, figure):
    runs = {name: run[figure] for name, run in runs.items() if figure in run}
    for place, (name, values) in enumerate(runs.items()):
        middle = median(values)
        axes.barh(place, middle, xerr=[[middle - min(values)], [max(values) - middle]],
                  color=OURS if name.startswith("outboxd") else THEIRS, error_kw={"lw": 0.8})
        axes.annotate(number(middle), (max(values), place), (4, -3), textcoords="offset points")
    axes.set_yticks(range(len(runs)), runs)
    axes.invert_yaxis()
    axes.margins(x=0.2)
    axes.locator_params(axis="x", nbins=4)
    axes.set_xlabel(FIGURES[figure])


def comparison(results, path):
    """Draws the panels whose measures were run, if there are any."""
    panels = [panel for panel in PANELS if panel[0] in results and results[panel[0]].runs]
    if not panels:
        return
    lines = (len(panels) + 1) // 2
    chart = Figure(figsize=(9, 0.3 + 2 * lines), layout="constrained")
    chart.supxlabel("Medians; lines span the runs. ↑ more is better, ↓ less is better.", size=9)
    for place, (measure, figure, heading) in enumerate(panels, 1):
        axes = chart.add_subplot(lines, 2, place)
        axes.set_title(heading, loc="left", weight="bold")
        draw_bars(axes, results[measure].runs, figure)
    save(chart, path)


def timeline(samples, figures, held, path):
    """Draws each figure of the samples against their "second", and shades the `held` range."""
    chart = Figure(figsize=(9, 6), layout="constrained")
    for axes, figure in zip(chart.subplots(len(figures), sharex=True), figures):
        values = [sample[figure] for sample in samples]
        axes.axvspan(held.start, held.stop, color=THEIRS, alpha=0.25, lw=0)
        axes.plot([sample["second"] for sample in samples], values, color=OURS, lw=1)
        axes.set_ylim(0, 1.1 * max(values))
        axes.set_ylabel(FIGURES[figure])
    axes.set_xlabel("seconds; an old snapshot is held in the shaded part")
    save(chart, path)
