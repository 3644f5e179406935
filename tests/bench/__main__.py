"""Runs the measures, or the soak, and writes the results as Markdown, JSON and SVG."""
import argparse
import json
import platform
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

from . import charts, soak
from .lab import Lab
from .measures import MEASURES
from .receiver import Failure

CONTENDERS = ("outboxd", "floor", "loop", "graphile-worker", "pg-boss", "dispatcher", "bare",
              "direct")


def some_of(choices):
    def parse(text):
        if unknown := set(text.split(",")) - set(choices):
            raise argparse.ArgumentTypeError(
                f"no such name: {', '.join(sorted(unknown))}; choose from {','.join(choices)}")
        return text.split(",")
    return parse


def at_least(least):
    def number(text):
        if not type(least)(text) >= least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return type(least)(text)
    return number


def parse_options():
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    add = parser.add_argument
    add("--outboxd", type=Path, required=True, help="the program to measure")
    add("--receiver", type=Path, required=True, help="receiver.c, built")
    add("--out", type=Path, required=True, help="the results' path, without .md, .json or .svg")
    add("--only", type=some_of(MEASURES), default=list(MEASURES), help="measures, with commas")
    add("--contenders", type=some_of(CONTENDERS), help="contenders, with commas")
    add("--repeats", type=at_least(1), help="runs of each contender")
    add("--scale", type=at_least(0.001), default=1, help="multiplies sizes and durations")
    add("--loops", type=at_least(1), help="a Node peer's number of loops, instead of tuning it")
    add("--soak", type=at_least(20), metavar="SECONDS", help="run the soak instead")
    return parser.parse_args()


def describe_machine(lab):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{model[1] if model else platform.machine()}, {psutil.cpu_count()} cores, "
            f"{psutil.virtual_memory().total / 2**30:.0f} GiB; PostgreSQL {lab.version}")


def write(lab, results, method, **more):
    machine, out = describe_machine(lab), lab.options.out
    verdicts = [verdict["met"] for result in results.values() for verdict in result.verdicts
                if verdict["met"] is not None]
    summary = f"{machine}. {method} {sum(verdicts)} of {len(verdicts)} targets met.\n"
    tables = [result.as_markdown() for result in results.values()]
    Path(f"{out}.md").write_text("\n".join([summary, *tables]))
    Path(f"{out}.json").write_text(json.dumps(
        {"machine": machine, "method": method, "tuning": lab.tuning, **more,
         "measures": {name: result.as_json() for name, result in results.items()}}, indent=1))
    return summary


def run_measures(lab):
    """Writes after each measure, so that a failure does not lose those before it."""
    node = subprocess.getoutput("node --version") if shutil.which("node") else "is not installed"
    results = {}
    for name in lab.options.only:
        print(f"{name}:", file=sys.stderr)
        results[name] = MEASURES[name](lab)
        print(f"\n{results[name].as_markdown()}", flush=True)
        tuning = "".join(f" Tuned {setting}: {value}." for setting, value in lab.tuning.items())
        summary = write(lab, results, f"Node {node}. Medians, with the lowest and highest run in "
                                      f"brackets.{tuning}")
    charts.comparison(results, f"{lab.options.out}.svg")
    return summary


def run_soak(lab):
    samples = soak.sample(lab, lab.options.soak)
    result = soak.judge(samples)
    print(f"\n{result.as_markdown()}")
    charts.timeline(samples, soak.FIGURES, soak.held_seconds(len(samples)),
                    f"{lab.options.out}.svg")
    return write(lab, {"soak": result}, "Medians of one sample a second, with the lowest and "
                                        "highest in brackets.", samples=samples)


def main():
    options, began = parse_options(), time.monotonic()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # for many streams
    options.out.parent.mkdir(parents=True, exist_ok=True)
    for kind in ("md", "json", "svg"):
        Path(f"{options.out}.{kind}").unlink(missing_ok=True)
    try:
        with Lab(options) as lab:
            summary = run_soak(lab) if options.soak else run_measures(lab)
    except Failure as failure:
        sys.exit(f"The benchmark failed: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
    print(f"{summary}Took {time.monotonic() - began:.0f} s; the results are in {options.out}.*")


main()
