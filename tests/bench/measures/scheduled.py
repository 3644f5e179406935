"""What events that are due tomorrow cost today's."""
from .. import events
from ..contenders import Outboxd
from ..results import Result, Target
from ..trials import drain


def fill_behind_future(lab, outboxd, db, count):
    """First the future events, none of which may arrive."""
    def insert(rows):
        return outboxd.insert(f"SELECT *, now() + '1 day' FROM ({rows}) event",
                              f"{events.COLUMNS}, deliver_at")

    events.commit(db, insert, range(count, count + lab.size(1_000_000)))
    events.fill(lab, outboxd, db, count)


def measure(lab):
    count, crowded = lab.size(200_000), f"outboxd, {lab.size(1_000_000):,} more due tomorrow"
    runs = lab.interleave({
        "outboxd": lambda: drain(lab, Outboxd(), count),
        crowded: lambda: drain(lab, Outboxd(), count, fill_behind_future),
    })
    return Result(f"Future events beside {count:,} of today's", runs,
                  [Target("rate", crowded, "≥", 0.8, "outboxd")])
