"""Applications that commit, roll back and commit late, and carry on through outages."""

import ctypes
import json
import random
import time
from contextlib import ExitStack, closing, contextmanager
from multiprocessing.synchronize import Event as Flag
from typing import Iterator, NamedTuple

import psycopg2

from .events import BULK_PRODUCERS, FIRST_WITHOUT_TENANTS, FLAGGED, MAX_STEPS, Event
from .processes import CONTEXT, call_in_process, is_orphan

_GROUP_SIZE = 8

# The application's own write. It settles which transactions committed, when a reply was lost.
ORDERS = "CREATE TABLE orders (producer int, first int, count int)"

# Each column travels as one literal: an array in PostgreSQL's notation, which JSON's nearly is.
_PREPARE = f"""
    PREPARE insert_order (int, int, int) AS INSERT INTO orders VALUES ($1, $2, $3);
    PREPARE insert_events (text[], text[], text[], text[], json[], boolean[]) AS
    INSERT INTO outbox.events (id, action, tenant, aggregate_id, payload, deliver_at, occurred_at)
    SELECT id, action, tenant, aggregate, payload,
           CASE WHEN scheduled THEN now() + '1 s' END, '{Event.occurred_at}'
    FROM unnest($1, $2, $3, $4, $5, $6) e (id, action, tenant, aggregate, payload, scheduled)
    RETURNING seq"""


def connect(url: str):
    return psycopg2.connect(url, target_session_attrs="read-write", client_encoding="UTF8",
                            options="-c client_min_messages=error")


def _array(values: tuple) -> str:
    return f"$${{{json.dumps(values, ensure_ascii=False)[1:-1]}}}$$"


class Order(NamedTuple):
    """A row of `orders`, which stands for one transaction and its events."""

    producer: int
    first: int
    count: int

    @property
    def events(self) -> list[Event]:
        return [Event(self.producer, self.first + offset) for offset in range(self.count)]


class Counts(ctypes.Structure):
    """In shared memory, for others to follow a producer while it works."""

    _fields_ = [(name, ctypes.c_int64) for name in (
        "next",  # the number of the next event
        "beyond_acknowledged",  # the number after the last event that is known to have committed
        "transactions", "committed", "rolled_back", "late")]


class Producer:
    """One connection's work. `acknowledged` holds the orders whose COMMIT was answered."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.counts = CONTEXT.RawValue(Counts, 1)
        self.positions: dict[Order, list[int]] = {}  # retention soon deletes the events themselves
        self.acknowledged: list[Order] = []

    @contextmanager
    def connected(self, url: str) -> Iterator[None]:
        with closing(connect(url)) as connection:
            connection.autocommit = True  # or BEGIN would take a round trip of its own
            self._cursor = connection.cursor()
            self._cursor.execute(_PREPARE)
            yield

    def begin(self, count: int, order_first: bool) -> None:
        """Either the order or an event may be the write that gives the transaction its id."""
        self.order = Order(self.number, self.counts.next, count)
        self.positions[self.order] = []
        self.counts.next += count
        insert_order = f"EXECUTE insert_order {tuple(self.order)};"
        self._opening = "BEGIN;" + insert_order * order_first
        self._closing = insert_order * (not order_first)

    def insert(self, count: int) -> None:
        """Inserts the order's next events, in one statement."""
        positions = self.positions[self.order]
        rows = [(event.id, event.action, event.tenant, event.aggregate, event.payload,
                 event.scheduled) for event in self.order.events[len(positions):][:count]]
        self._cursor.execute(f"{self._opening * (not positions)} "
                             f"EXECUTE insert_events ({', '.join(map(_array, zip(*rows)))})")
        positions += [seq for seq, in self._cursor]

    def commit(self) -> None:
        self._cursor.execute(f"{self._closing} COMMIT")
        self.acknowledged.append(self.order)
        self.counts.beyond_acknowledged = self.order.first + self.order.count
        self.counts.transactions += 1
        self.counts.committed += self.order.count

    def roll_back(self) -> None:
        self._cursor.execute(f"{self._closing} ROLLBACK")
        self.counts.rolled_back += self.order.count


class Workload:
    """Producers that one process drives. `progress` counts towards the quota of run()."""

    progress: int

    def __init__(self, numbers: range, url: str, seed: int) -> None:
        self.producers = list(map(Producer, numbers))
        self._url = url
        self._choose = random.Random(f"{seed} producer {numbers[0]}")

    def run(self, quota: int, seconds: float, faults_over: Flag, given_up: Flag) -> None:
        """Spreads the quota over `seconds`, and keeps that pace while there are faults."""
        results = call_in_process(self._run, quota, seconds, faults_over, given_up)
        for producer, result in zip(self.producers, results):
            producer.positions, producer.acknowledged = result

    def _run(self, quota: int, seconds: float, faults_over: Flag, given_up: Flag) -> list[tuple]:
        began = time.monotonic()

        def goes_on() -> bool:
            ahead = began + seconds * self.progress / quota - time.monotonic()
            return ((self.progress < quota or not faults_over.is_set())
                    and not given_up.wait(max(0, ahead)) and not is_orphan())

        while quota > 0 and goes_on():
            try:
                with ExitStack() as stack:
                    for producer in self.producers:
                        stack.enter_context(producer.connected(self._url))
                    while goes_on():
                        self._transact()
            except psycopg2.OperationalError:
                time.sleep(0.1)
            except psycopg2.Error as error:
                if error.pgcode:  # from a server that is alive and well
                    raise
        return [(producer.positions, producer.acknowledged) for producer in self.producers]

    def _transact(self) -> None:
        raise NotImplementedError


class Bulk(Workload):
    """One producer, which inserts a transaction's events in one statement. Counts events."""

    def __init__(self, number: int, url: str, seed: int) -> None:
        super().__init__(range(number, number + 1), url, seed)
        (self._producer,) = self.producers

    @property
    def progress(self) -> int:
        return self._producer.counts.committed

    def commit_flagged(self) -> None:
        """Commits one event that every stream takes."""
        producer = self._producer
        while Event(producer.number, producer.counts.next).action != FLAGGED:
            producer.counts.next += 1
        with producer.connected(self._url):
            producer.begin(1, order_first=True)
            producer.insert(1)
            producer.commit()

    def _transact(self) -> None:
        producer, count = self._producer, self._choose.choice([1, 1, 1, 5, 20, 200])
        producer.begin(count, order_first=self._choose.random() < 0.5)
        producer.insert(count)
        fate = self._choose.random()
        if fate < 0.1:
            producer.roll_back()
        elif fate < 0.16:
            time.sleep(self._choose.choice([0.02, 0.05, 0.1, 0.3, 1.5]))
            producer.commit()
            producer.counts.late += count
        else:
            producer.commit()


class Stepwise(Workload):
    """A group of producers, which insert one event at a time with pauses. Counts transactions.

    The relay's cursor passes a transaction's first events during the pauses. The producers then
    finish in turn, so the claim that one commit causes is under way as the next one commits.
    """

    def __init__(self, group: int, url: str, seed: int, tenants: bool) -> None:
        first = (BULK_PRODUCERS if tenants else FIRST_WITHOUT_TENANTS) + group * _GROUP_SIZE
        super().__init__(range(first, first + _GROUP_SIZE), url, seed)

    @property
    def progress(self) -> int:
        return sum(producer.counts.transactions for producer in self.producers)

    def _transact(self) -> None:
        steps = self._choose.randint(2, MAX_STEPS)
        for producer in self.producers:
            producer.counts.next += -producer.counts.next % MAX_STEPS  # to an aggregate's start
            producer.begin(steps, order_first=self._choose.random() < 0.5)
        for _ in range(steps - 1):
            for producer in self.producers:
                producer.insert(1)
            time.sleep(self._choose.choice([0.001, 0.01, 0.03]))
        for producer in self.producers:
            producer.insert(1)
            time.sleep(self._choose.uniform(0, 0.01))
            if self._choose.random() < 0.05:
                producer.roll_back()
            else:
                producer.commit()
