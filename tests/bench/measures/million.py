"""A large backlog: against one a tenth its size, and while vacuum can remove nothing."""
from .. import events
from ..contenders import Outboxd
from ..results import Result, Target
from ..trials import drain


def measure(lab):
    outboxd, count = Outboxd(), lab.size(1_000_000)
    small, large = f"outboxd, {count // 10:,}", f"outboxd, {count:,}"
    held = f"{large}, transactions open"

    def open_transactions(db):
        events.hold_snapshot(db)
        db.connect().cursor().execute(outboxd.insert(f"VALUES ({events.row(count)})"))

    runs = lab.interleave({
        small: lambda: drain(lab, outboxd, count // 10),
        large: lambda: drain(lab, outboxd, count),
        held: lambda: drain(lab, outboxd, count, before=open_transactions),
    })
    return Result("A backlog ten times as large, and under open transactions", runs, [
        Target("rate", large, "≥", 0.8, small),
        Target("memory", large, "≤", 1.1, small),
        Target("memory", large, "<", 32),
        Target("rate", held, "≥", 0.8, large),
    ])
