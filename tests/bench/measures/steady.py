"""The fastest flow to three streams that a relay sustains while events are also removed.

The producers stay a fixed number of events ahead of the slowest receiver, so no backlog can hide
work. Whether removal and vacuum keep up shows in the size of the tables.
"""
import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

from .. import events
from ..contenders import Outboxd
from ..results import Result, Target
from ..trials import tuned_loop
from .life import TOGETHER
from .producers import MOST_EVENTS

SECONDS = 120
STREAMS = 3
PRODUCERS = 4
AHEAD = 10_000
SIZE = "SELECT sum(pg_total_relation_size(relid))::float / 1e6 FROM pg_stat_user_tables"


@contextmanager
def frequent_autovacuum(lab, seconds):
    """Every minute, the default, is too seldom for any table to level off within the run."""
    reload = "SELECT pg_reload_conf()"
    lab.cluster.psql(f"ALTER SYSTEM SET autovacuum_naptime = {max(1, seconds // 24)}; {reload}")
    try:
        yield
    finally:
        lab.cluster.psql(f"ALTER SYSTEM RESET autovacuum_naptime; {reload}")


def produce(db, contender, relay, receivers, firsts, until):
    """`firsts` hands each transaction its first serial number. Returns the events committed."""
    committed = 0
    with closing(db.connect(autocommit=True)) as connection, connection.cursor() as cursor:
        while time.monotonic() < until:
            first = next(firsts)
            for receiver in receivers:
                receiver.wait_for(first - AHEAD, relay, or_more=True)
            cursor.execute(contender.insert(events.rows(range(first, first + TOGETHER))))
            committed += TOGETHER
    return committed


def sample_sizes(db, until):
    sizes = []
    with closing(db.connect(autocommit=True)) as connection, connection.cursor() as cursor:
        while time.monotonic() < until or len(sizes) < 2:
            time.sleep(0.5)
            cursor.execute(SIZE)
            sizes.append(cursor.fetchone()[0])
    return sizes


def trial(lab, contender, seconds):
    with lab.empty(contender) as db, ExitStack() as stack:
        lab.cluster.psql("CHECKPOINT")  # or this run would write the pages of the last
        receivers = [stack.enter_context(lab.receiver(MOST_EVENTS)) for _ in range(STREAMS)]
        relay = stack.enter_context(contender.start(lab, db, [each.url for each in receivers]))
        events.commit(db, contender.insert, range(TOGETHER))
        for receiver in receivers:
            receiver.wait_for(TOGETHER, relay)

        firsts, began = itertools.count(TOGETHER, TOGETHER), time.monotonic()
        relay_cpu = relay.cpu_seconds()
        with lab.database_cost(1) as total, ThreadPoolExecutor(PRODUCERS) as pool:
            producers = [pool.submit(produce, db, contender, relay, receivers, firsts,
                                     began + seconds) for _ in range(PRODUCERS)]
            sizes = sample_sizes(db, began + seconds)
            count = sum(producer.result() for producer in producers)
            for receiver in receivers:
                receiver.wait_for(TOGETHER + count, relay)
            took = time.monotonic() - began
        total["relay_cpu"] = (relay.cpu_seconds() - relay_cpu) * 1e6
    half = len(sizes) // 2
    return {"rate": count / took, **{figure: cost / count for figure, cost in total.items()},
            "size": max(sizes), "size_ratio": max(sizes[half:]) / max(sizes[:half])}


def measure(lab):
    seconds = lab.seconds(SECONDS)
    outboxd = Outboxd(*[{}] * STREAMS, retention={"events": max(1, seconds // 24)})
    with frequent_autovacuum(lab, seconds):
        runs = lab.interleave({
            "outboxd": lambda: trial(lab, outboxd, seconds),
            "loop": lambda: trial(lab, tuned_loop(lab, STREAMS), seconds),
        }, repeats=1)
    return Result(f"Inserted, sent to {STREAMS} streams and removed, for {seconds} s", runs, [
        Target("rate", "outboxd", "≥", 1.5, "loop"),
        Target("size_ratio", "outboxd", "≤", 1.2),  # tables that never stop growing give 2
    ])
