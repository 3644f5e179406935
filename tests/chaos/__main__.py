"""A run without faults at a fifth of the size, then one with them. Exits 1 if either fails."""

import argparse
import random
import shutil
import signal
import sys
import time
from pathlib import Path

from .audit import COLUMNS
from .faults import plan
from .trial import Trial


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="chaos", description=__doc__)
    parser.add_argument("--outboxd", type=Path, required=True, help="the binary")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the logs")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--events", type=int, required=True, help="at least this many commit")
    parser.add_argument("--faults", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True, help="over which they are spread")
    return parser.parse_args()


def passes(name: str, options: argparse.Namespace, events: int, faults: int,
           seconds: float) -> bool:
    print(f"\n{name}, seed {options.seed}: {events:,} events over {seconds:g} s", flush=True)
    directory = options.out.resolve() / name
    shutil.rmtree(directory, ignore_errors=True)
    began = time.monotonic()
    with Trial(options.outboxd, directory, options.seed, plan(options.seed, faults)) as trial:
        audits = trial.run(events, seconds)

    print(f"{trial.summary()}\nsettled and counted after {time.monotonic() - began:.0f} s\n")
    print("stream ", *(f"{column:>10}" for column in COLUMNS))
    for stream, audit in audits.items():
        counts = {column: f"{count:,}" for column, count in audit.counts.items()}
        print(f"{stream:7}", *(f"{counts.get(column, '-'):>10}" for column in COLUMNS))
    findings = [f"FAILED {stream}: {finding}"
                for stream, audit in audits.items() for finding in audit.findings]
    if findings:
        print("", *findings, f"The logs are in {directory}.", sep="\n")
    return not findings


def main() -> int:
    options = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    results = [passes("calm", options, options.events // 5, 0, options.seconds / 5),
               passes("faults", options, options.events, options.faults, options.seconds)]
    print(f"\nchaos: {sum(results)} passed, {len(results) - sum(results)} failed")
    return not all(results)


sys.exit(main())
