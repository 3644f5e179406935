"""Runs real relays and counts what arrives. Exits 1 if any of the runs fails.

order   only transactions of several inserts with pauses between them, under stalls
calm    all producers at a fifth of the size, with no stalls or faults
faults  all producers under stalls and the seed's faults
"""

import argparse
import gc
import random
import shutil
import signal
import sys
import time
from pathlib import Path

from .audit import COLUMNS
from .faults import plan
from .trial import Load, Trial


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="chaos", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", nargs="+", choices=["order", "calm", "faults"])
    parser.add_argument("--outboxd", type=Path, required=True, help="the binary")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the evidence")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--events", type=int, default=0,
                        help="at least this many commit in transactions of one insert")
    parser.add_argument("--transactions", type=int, default=0,
                        help="at least this many transactions of several inserts commit")
    parser.add_argument("--groups", type=int, default=4,
                        help="how many groups of eight connections make those transactions")
    parser.add_argument("--faults", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=0, help="over which all are spread")
    return parser.parse_args()


def passes(name: str, options: argparse.Namespace) -> bool:
    load = {"order": Load(0, options.transactions, options.groups, 0),
            "calm": Load(options.events // 5, options.transactions // 5, options.groups,
                         options.seconds / 5),
            "faults": Load(options.events, options.transactions, options.groups,
                           options.seconds)}[name]
    faults = plan(options.seed, options.faults if name == "faults" else 0)
    print(f"\n{name}, seed {options.seed}: {load}", flush=True)
    directory = options.out.resolve() / f"{name}-{options.seed}"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    began = time.monotonic()
    with Trial(options.outboxd, directory, options.seed, faults, stalls=name != "calm",
               basic=name == "order") as trial:
        audits = trial.run(load)

    print(f"{trial.summary()}\nsettled and counted after {time.monotonic() - began:.0f} s\n")
    print(f"{'':17}", *(f"{column:>10}" for column in COLUMNS))
    for stream, audit in audits.items():
        counts = {column: f"{count:,}" for column, count in audit.counts.items()}
        print(f"{stream:17}",
              *(counts.get(column, "-").rjust(max(10, len(column))) for column in COLUMNS))
    findings = [f"FAILED {stream}: {finding}"
                for stream, audit in audits.items() for finding in audit.findings]
    if findings:
        print("", *findings, f"evidence.txt and the logs are in {directory}.", sep="\n")
    return not findings


def main() -> int:
    options = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A full collection would walk the ledgers' millions of events, while every request waits.
    gc.set_threshold(100_000, 10, 10**9)
    results = [passes(name, options) for name in options.runs]
    print(f"\nchaos: {sum(results)} passed, {len(results) - sum(results)} failed")
    return not all(results)


sys.exit(main())
