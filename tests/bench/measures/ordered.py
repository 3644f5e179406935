"""What order costs, and what one aggregate that cannot move costs the others."""
from harness import wait_until

from .. import events
from ..contenders import Outboxd
from ..receiver import refusing
from ..results import Result, Target
from ..trials import drain

# The failed event waits for hours, while its stream goes on at once.
PATIENT = Outboxd({"ordered": True, "retry": {"base": "12h", "max": "12h"},
                   "circuit_breaker": {"cooldown": "100ms"}})


def fill_behind_stuck(lab, outboxd, db, count):
    """First an aggregate whose oldest event has failed. None of its events may arrive."""
    stuck = range(count, count + 1 + lab.size(100_000))
    events.commit(db, outboxd.insert, stuck[:1], aggregate="'stuck'")
    with refusing() as url, PATIENT.start(lab, db, [url]):
        wait_until(lambda: db.scalar("SELECT max(attempts) FROM outbox.deliveries"), "a failure")
        events.commit(db, outboxd.insert, stuck[1:], aggregate="'stuck'")
    events.fill(lab, outboxd, db, count)


def measure(lab):
    count, ordered = lab.size(200_000), Outboxd({"ordered": True})
    stuck = f"outboxd, ordered, {lab.size(100_000):,} more stuck"
    runs = lab.interleave({
        "outboxd, unordered": lambda: drain(lab, Outboxd(), count),
        "outboxd, ordered": lambda: drain(lab, ordered, count),
        stuck: lambda: drain(lab, ordered, count, fill_behind_stuck),
    })
    return Result(f"Order, {count:,} events of {events.AGGREGATES:,} aggregates", runs, [
        Target("rate", "outboxd, ordered", "≥", 0.5, "outboxd, unordered"),
        Target("rate", stuck, "≥", 0.8, "outboxd, ordered"),
    ])
