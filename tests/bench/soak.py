"""A steady rate for a long time, with short retention, and half of it under an old snapshot."""
import sys
import time
from statistics import quantiles

from . import events
from .contenders import Outboxd
from .results import Result, Target

COMMITS_PER_SECOND, TOGETHER = 100, 20
RATE = COMMITS_PER_SECOND * TOGETHER
RETENTION_SECONDS = 10
FIGURES = ("lag", "size", "resident")
SIZE = """SELECT sum(pg_total_relation_size(relid))::float / 1e6
    FROM pg_stat_user_tables WHERE schemaname = 'outbox'"""


def held_seconds(seconds):
    """Starts early, which leaves autovacuum several of its one-minute rounds afterwards."""
    return range(seconds * 15 // 100, seconds * 65 // 100)


def produce_second(cursor, outboxd, first_serial, start):
    """Returns when each transaction was due, by its first serial number.

    Lag counts from then, so a database that holds up the producer shows as lag too.
    """
    due_at = {}
    for turn in range(COMMITS_PER_SECOND):
        serial = first_serial + turn * TOGETHER
        due_at[serial] = start + turn / COMMITS_PER_SECOND
        time.sleep(max(0, due_at[serial] - time.monotonic()))
        cursor.execute(outboxd.insert(events.rows(range(serial, serial + TOGETHER))))
    return due_at


def sample(lab, seconds):
    """Returns FIGURES for each second."""
    outboxd, held = Outboxd(retention={"events": RETENTION_SECONDS}), held_seconds(seconds)
    samples, dues = [], []
    with lab.empty(outboxd) as db, lab.receiver(seconds * RATE) as receiver, \
            outboxd.start(lab, db, [receiver.url]) as relay:
        cursor, start = db.connect(autocommit=True).cursor(), time.monotonic() + 1
        for second in range(seconds):
            if second == held.start:
                snapshot = events.hold_snapshot(db)
            if second == held.stop:
                snapshot.close()
            dues.append(produce_second(cursor, outboxd, second * RATE, start + second))
            relay.require_running()
            cursor.execute(SIZE)
            samples.append({"second": second, "size": cursor.fetchone()[0],
                            "resident": relay.memory_mb("VmRSS")})
            if second % 30 == 0:
                print(f"  {second} of {seconds} s: {receiver.count:,} events", file=sys.stderr)
        receiver.wait_for(seconds * RATE, relay)
        for figures, due_at in zip(samples, dues):
            lags = [receiver.arrival(serial) - due for serial, due in due_at.items()]
            figures["lag"] = quantiles(lags, n=100, method="inclusive")[98] * 1e3
    return samples


def judge(samples):
    """Compares the last twentieth of the run's length in each of its three phases."""
    seconds = len(samples)
    held, window = held_seconds(seconds), max(1, seconds // 20)
    before, during, after = "before the snapshot", "its last seconds", "at the end"
    runs = {name: {figure: [s[figure] for s in samples[end - window:end]] for figure in FIGURES}
            for name, end in ((before, held.start), (during, held.stop), (after, seconds))}
    return Result(f"{seconds} s at {RATE:,} events/s, kept for {RETENTION_SECONDS} s", runs, [
        Target("lag", during, "≤", 2, before),
        Target("lag", after, "≤", 2, before),
        Target("size", after, "≤", 0.5, during),
        Target("resident", after, "≤", 1.1, before),
    ])
