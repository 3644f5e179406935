"""What streams cost while nothing happens."""
import re
import time

from ..contenders import Outboxd
from ..results import Result, Target

SETTLE_SECONDS = 1.5
STATEMENT = re.compile(r"LOG:  (statement|execute [^:]*):")


def trial(lab, streams):
    outboxd, seconds = Outboxd(*[{}] * streams), lab.seconds(5)

    def totals():
        return (relay.cpu_seconds() * 100, lab.database_cpu_seconds() * 100,
                len(STATEMENT.findall(lab.cluster.log())))

    with lab.empty(outboxd) as db, lab.receiver(0) as receiver:
        lab.cluster.psql(f"ALTER DATABASE {db.name} SET log_statement = 'all'")
        with outboxd.start(lab, db, [receiver.url] * streams) as relay:
            time.sleep(SETTLE_SECONDS)
            before = totals()
            time.sleep(seconds)
            rates = [(now - then) / seconds for now, then in zip(totals(), before)]
    return dict(zip(("relay_load", "database_load", "queries"), rates))


def measure(lab):
    one, many = "outboxd, one stream", "outboxd, 200 streams"
    runs = lab.interleave({one: lambda: trial(lab, 1), many: lambda: trial(lab, 200)})
    return Result("Idle streams", runs, [
        Target("relay_load", many, "<", 1),
        Target("queries", many, "≤", 1.25, one),  # a poll may fall on either side of the end
    ])
