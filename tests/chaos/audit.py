"""Holds a stream's ledger against what the application committed."""

from dataclasses import dataclass
from typing import Collection

from .destination import Ledger
from .events import Event

COLUMNS = ("committed", "received", "dead", "lost", "phantom", "altered", "misordered",
           "duplicates")


@dataclass
class Audit:
    counts: dict[str, int]
    findings: list[str]  # empty if all is well


def audit(ledger: Ledger, committed: set[Event], dead: set[Event], *, ordered: bool,
          faults: bool) -> Audit:
    received = ledger.accepted.keys()
    repeated = [event for event, times in ledger.accepted.items() if times > 1]
    wrong: dict[str, Collection] = {
        "lost": committed - received - dead,
        "phantom": (received | dead) - committed,
        "altered": ledger.altered,
        "misordered": ledger.overtaken if ordered else [],
        "dead, though never refused alone": [event for event in dead if not event.poison],
        "repeated without a fault": [] if faults else repeated,
    }
    counts = {"committed": len(committed), "received": len(received), "dead": len(dead),
              **{name: len(wrong[name]) for name in COLUMNS if name in wrong},
              "duplicates": sum(ledger.accepted[event] - 1 for event in repeated)}
    if not ordered:
        del counts["misordered"]
    return Audit(counts, [
        f"{len(cases)} {name}, such as {[getattr(case, 'id', case) for case in sorted(cases)[:5]]}"
        for name, cases in wrong.items() if cases])
