"""Applications that commit, roll back and commit late, and carry on through outages."""

import random
import threading
import time
from contextlib import closing

import psycopg2

from .events import FLAGGED, Event

PRODUCERS = 8

# The application's own write. It settles which transactions committed, when a reply was lost.
ORDERS = "CREATE TABLE orders (producer int, first int, count int)"

_INSERT = """
    INSERT INTO outbox.events (id, action, aggregate_id, payload, deliver_at, occurred_at)
    SELECT id, action, aggregate, payload::json,
           CASE WHEN scheduled THEN now() + '1 s' END, %s
    FROM unnest(%s, %s, %s::text[], %s, %s) e (id, action, aggregate, payload, scheduled)"""


class Producer:
    """`acknowledged` holds the orders whose COMMIT was answered."""

    def __init__(self, number: int, url: str, seed: int) -> None:
        self.number, self.url = number, url
        self.acknowledged: list[tuple[int, int, int]] = []
        self.committed = self.rolled_back = self.late = 0
        self._choose = random.Random(f"{seed} producer {number}")
        self._next = 1

    def run(self, quota: int, seconds: float, faults_over: threading.Event,
            given_up: threading.Event) -> None:
        """Spreads `quota` events over `seconds`, and keeps that pace while there are faults."""
        began = time.monotonic()

        def goes_on() -> bool:
            ahead = began + seconds * self.committed / quota - time.monotonic()
            return (self.committed < quota or not faults_over.is_set()) and not given_up.wait(ahead)

        while goes_on():
            try:
                with closing(self._connect()) as connection:
                    while goes_on():
                        self._transact(connection)
            except psycopg2.OperationalError:
                time.sleep(0.1)
            except psycopg2.Error as error:
                if error.pgcode:  # from a server that is alive and well
                    raise

    def commit_flagged(self) -> None:
        """Commits one event that every stream takes."""
        while Event(self.number, self._next).action != FLAGGED:
            self._next += 1
        with closing(self._connect()) as connection:
            self._commit(connection, self._insert(connection, 1))

    def _transact(self, connection) -> None:
        order = self._insert(connection, self._choose.choice([1, 1, 1, 5, 20, 200]))
        fate = self._choose.random()
        if fate < 0.1:
            connection.rollback()
            self.rolled_back += order[2]
        elif fate < 0.16:
            time.sleep(self._choose.choice([0.02, 0.05, 0.1, 0.3, 1.5]))
            self._commit(connection, order)
            self.late += order[2]
        else:
            self._commit(connection, order)

    def _insert(self, connection, count: int) -> tuple[int, int, int]:
        order = (self.number, self._next, count)
        rows = [(event.id, event.action, event.aggregate, event.payload, event.scheduled)
                for event in events_of(order)]
        self._next += count
        cursor = connection.cursor()
        # Either write may be the one that gives the transaction its id.
        writes = [("INSERT INTO orders VALUES %s", [order]),
                  (_INSERT, [Event.occurred_at, *map(list, zip(*rows))])]
        for statement, parameters in self._choose.sample(writes, 2):
            cursor.execute(statement, parameters)
        return order

    def _commit(self, connection, order: tuple[int, int, int]) -> None:
        connection.commit()
        self.acknowledged.append(order)
        self.committed += order[2]

    def _connect(self):
        return psycopg2.connect(self.url, target_session_attrs="read-write", client_encoding="UTF8",
                                options="-c client_min_messages=error")


def events_of(order: tuple[int, int, int]) -> list[Event]:
    producer, first, count = order
    return [Event(producer, number) for number in range(first, first + count)]
