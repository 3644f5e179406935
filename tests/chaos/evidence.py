"""What a run leaves in its folder, so that a failure can be explained without another run.

    evidence.txt    for each event that went wrong: its position, transaction and requests
    requests.log    every request: when it came, from which relay, and what became of it; at its
                    end, where rsyslog, NATS and the archive hold each event
    faults.log      when each fault began and ended
    relay-N/        the log of each process of that relay
    postgres-N.log  the log of each server
    rsyslog.*       its log, and the messages that it holds; nats.* alike
    disk/archive/   the archive; archive.pub checks it, and verify.txt has what that printed

All times are UTC.
"""

import threading
import time
from collections import defaultdict
from datetime import datetime, timezone
from pathlib import Path
from typing import Iterable

from harness import Database

from .events import Event
from .producers import Order, Producer

# requests.log has the others.
_MAX_EXPLAINED = 500


def clock(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%T.%f")


class Journal:
    """A file of lines that any thread may write, each with the time in front."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = open(path, "w")
        self._lock = threading.Lock()

    def write(self, text: str) -> None:
        with self._lock:
            if not self._file.closed:  # a delayed request may outlast the run
                self._file.write(f"{clock(time.time())} {text}\n")

    def lines(self) -> Iterable[str]:
        with self._lock:
            self._file.flush()
        with open(self.path) as file:
            yield from file

    def close(self) -> None:
        with self._lock:
            self._file.close()


class Evidence:
    """Writes evidence.txt. The server must run with track_commit_timestamp."""

    def __init__(self, db: Database, producers: list[Producer], requests: Journal) -> None:
        self._db, self._requests = db, requests
        self._producers = {producer.number: producer for producer in producers}

    def write(self, path: Path, stream: str, cases: list[tuple[str, list[Event]]]) -> None:
        """Appends each case: a heading, and the events that it is about."""
        cases = cases[:_MAX_EXPLAINED]
        ids = {event.id for _, events in cases for event in events}
        requests = self._requests_with(stream, ids)
        with open(path, "a") as file:
            for heading, events in cases:
                print(f"{stream}: {heading}", file=file)
                for event in events:
                    print(f"  {event.id}, aggregate {event.aggregate}: {self._transaction(event)}",
                          f"    in outbox.deliveries: {self._deliveries(stream, event)}",
                          *(f"    {line}" for line in requests[event.id] or ["it never arrived"]),
                          sep="\n", file=file)
                print(file=file)

    def _requests_with(self, stream: str, ids: set[str]) -> dict[str, list[str]]:
        found = defaultdict(list)
        for line in self._requests.lines():
            summary, _, listed = line.partition(": ")
            if summary.split()[1] == stream:
                carried = listed.split()
                for id in ids.intersection(carried):
                    found[id].append(f"{summary}, as event {carried.index(id) + 1} "
                                     f"of {len(carried)}")
        return found

    def _transaction(self, event: Event) -> str:
        producer = self._producers.get(event.producer)
        for order, positions in producer.positions.items() if producer else ():
            if 0 <= (index := event.number - order.first) < len(positions):
                return (f"position {positions[index]}, event {index + 1} of {order.count} at "
                        f"positions {positions[0]} to {positions[-1]}, {self._commit(order)}")
        return "no insert of it was answered"

    def _commit(self, order: Order) -> str:
        for xid, committed_at in self._db.query(
                "SELECT xmin, date_part('epoch', pg_xact_commit_timestamp(xmin)) FROM orders "
                "WHERE (producer, first, count) = %s", tuple(order)):
            return f"transaction {xid}, committed at {committed_at and clock(committed_at)}"
        return "not committed"

    def _deliveries(self, stream: str, event: Event) -> str:
        return "; ".join(self._db.column(
            "SELECT format('%%s, %%s failed attempts, %%s', state, attempts, "
            "              coalesce(last_error, 'no error')) "
            "FROM outbox.deliveries WHERE stream = %s AND event_id = %s",
            stream.partition("/")[0], event.id)
        ) or "no row (retention removes delivered events after seconds)"
