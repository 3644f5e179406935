"""What an event costs the database in all: inserted, delivered, removed and vacuumed."""
import time
from contextlib import ExitStack

from .. import events
from ..contenders import Loop, Outboxd
from ..receiver import Failure
from ..results import Result, Target
from ..trials import tuned_loop

TOGETHER = 100
REMOVAL_SECONDS = 120


def wait_for_removal(db, tables):
    """Asks seldom and on one connection, since the asking is counted too."""
    cursor = db.connect(autocommit=True).cursor()
    for _ in range(2 * REMOVAL_SECONDS):
        time.sleep(0.5)
        cursor.execute("SELECT " + " OR ".join(f"EXISTS (TABLE {table})" for table in tables))
        if not cursor.fetchone()[0]:
            return
    raise Failure(f"delivered events are still there after {REMOVAL_SECONDS} s")


def trial(lab, contender, streams, count):
    with lab.empty(contender) as db, ExitStack() as stack:
        receivers = [stack.enter_context(lab.receiver(count)) for _ in range(streams)]
        tables = db.column("SELECT relid::regclass::text FROM pg_stat_user_tables")
        with lab.database_cost(count) as cost:
            with contender.start(lab, db, [receiver.url for receiver in receivers]) as relay:
                events.commit(db, contender.insert, range(count), TOGETHER)
                for receiver in receivers:
                    receiver.wait_for(count, relay)
                wait_for_removal(
                    db, contender.tables if isinstance(contender, Loop) else ["outbox.events"])
            db.execute(f"VACUUM {', '.join(tables)}")
    return cost


def measure(lab):
    count = lab.size(100_000)

    def outboxd(streams):
        return trial(lab, Outboxd(*[{}] * streams, retention={"events": "1s"}), streams, count)

    runs = lab.interleave({
        "outboxd, one stream": lambda: outboxd(1),
        "loop, one stream": lambda: trial(lab, tuned_loop(lab), 1, count),
        "outboxd, three streams": lambda: outboxd(3),
        "loop, three streams": lambda: trial(lab, tuned_loop(lab, 3), 3, count),
    })
    return Result(f"An event's whole life, {count:,} events", runs, [
        Target("database_cpu", "outboxd, one stream", "≤", 1.2, "loop, one stream"),
        Target("database_cpu", "outboxd, three streams", "≤", 0.75, "loop, three streams"),
        Target("wal", "outboxd, three streams", "<", 1, "loop, three streams"),
    ])
