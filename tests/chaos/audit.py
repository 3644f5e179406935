"""Holds a stream's or an endpoint's ledger against what the application committed."""

from collections import Counter
from dataclasses import dataclass
from typing import Collection

from .customers import TYPES, Endpoint
from .destination import EndpointLedger, Ledger
from .events import Event

COLUMNS = ("committed", "received", "dead", "lost", "phantom", "altered", "misordered",
           "wrong tenant", "duplicates")


@dataclass
class Audit:
    counts: dict[str, int]
    findings: list[str]  # empty if all is well
    cases: list[tuple[str, list[Event]]]  # each wrong event, for the evidence


def audit(ledger: Ledger, committed: set[Event], dead: set[Event], *, ordered: bool,
          may_repeat: bool) -> Audit:
    received = ledger.accepted.keys()
    return _judge(ledger, {"committed": len(committed), "dead": len(dead)}, {
        "lost": committed - received - dead,
        "phantom": (received | dead) - committed,
        "dead, though never refused alone": [event for event in dead
                                             if not (event.poison and ledger.refuses_poison)],
    }, ordered, may_repeat)


def audit_endpoint(ledger: EndpointLedger, endpoint: Endpoint, committed: set[Event], *,
                   living: bool, may_repeat: bool) -> Audit:
    """`committed` is the events that have a tenant. A deleted endpoint is owed none of them."""
    owed = {event for event in committed if endpoint.admits(event)
            and event.number >= endpoint.owed_from[event.producer]} if living else set()
    own = {event for event in ledger.sent if event.tenant == endpoint.tenant}
    return _judge(ledger, {"committed": len(owed)} if living else {}, {
        **({"lost": owed - ledger.accepted.keys()} if living else {}),
        "phantom": {event for event in own if event not in committed or not endpoint.admits(event)
                    or event.number < endpoint.too_early[event.producer]},
        "wrong tenant": ledger.sent - own,
        "sent with another URL's secret": ledger.with_wrong_secret,
    }, "ordered" in TYPES[endpoint.type], may_repeat)


def total(audits: dict[str, Audit]) -> Audit:
    """Adds up the audits of several endpoints, by name."""
    counts: Counter[str] = Counter()
    for each in audits.values():
        counts.update(each.counts)
    return Audit(counts, [f"{name}: {finding}" for name, each in audits.items()
                          for finding in each.findings], [])


def _judge(ledger: Ledger, counts: dict[str, int], wrong: dict[str, Collection], ordered: bool,
           may_repeat: bool) -> Audit:
    """Adds to `counts` and `wrong` what the ledger alone shows."""
    repeated = [event for event, times in ledger.accepted.items() if times > 1]
    wrong = {**wrong, "altered": ledger.altered,
             **({"misordered": ledger.overtaken} if ordered else {}),
             "repeated": [] if may_repeat else repeated}
    counts = {**counts, "received": len(ledger.accepted),
              **{name: len(wrong[name]) for name in COLUMNS if name in wrong},
              "duplicates": sum(ledger.accepted[event] - 1 for event in repeated)}
    findings = [
        f"{len(found)} {name}, such as {[getattr(case, 'id', case) for case in sorted(found)[:5]]}"
        for name, found in wrong.items() if found]
    cases = [(f"{event.id} {name}", [event, found[event]] if name == "misordered" else [event])
             for name, found in wrong.items() if name != "altered" for event in sorted(found)]
    return Audit(counts, findings, cases)
