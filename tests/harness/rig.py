"""A database, a receiver and the program, wired together for tests of delivery.

Everything here goes through the public interface: the events table, the views and the commands.
"""

import threading
import time
from typing import Any, Callable, Iterable, Optional

from .database import Database
from .outboxd import Outboxd, Relay
from .receiver import Answer, Receiver, Request
from .wait import TIMEOUT, wait_until

# Longer than any test: whatever waits this long cannot be what delivered an event.
NEVER = "1h"

QUICK_RETRY = {"base": "10ms", "max": "50ms"}
NO_RETRY = {"base": NEVER, "max": NEVER}
NO_BREAKER = {"failure_threshold": 1000, "cooldown": "10ms"}
SERIAL = {"max_in_flight": 1}

_SECTIONS = ("admin", "retention", "shutdown_timeout", "log", "max_memory")


def stays(condition: Callable[[], object], what: str, seconds: float = 0.4) -> None:
    """Fails if condition() turns false. A slow machine can only make this more lenient."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition(), f"no longer true: {what}"
        time.sleep(0.02)
    assert condition(), f"no longer true: {what}"


def refusing(ids: Iterable[str], answer: Answer = 400) -> Callable[[Request], Answer]:
    """A handler that gives `answer` to any request with one of these events, else 200."""
    poison = set(ids)
    return lambda request: answer if poison.intersection(request.ids) else 200


def insert(connection: Any, event_id: str, **columns: object) -> str:
    """Inserts one event in the connection's open transaction."""
    columns = {"id": event_id, "action": "test.event", **columns}
    connection.cursor().execute(
        f"INSERT INTO outbox.events ({', '.join(columns)}) VALUES %s", [tuple(columns.values())])
    return event_id


class Gate:
    """A handler that holds every request until open() says how to answer."""

    def __init__(self) -> None:
        self._opened = threading.Event()
        self._answer: Answer = None

    def __call__(self, _: Request) -> Answer:
        self._opened.wait(4 * TIMEOUT)
        return self._answer

    def open(self, answer: Answer = 200) -> None:
        self._answer = answer
        self._opened.set()


class Rig:
    """Stream NAME posts to the receiver's /NAME. Unless told otherwise there is one, `audit`."""

    def __init__(self, outboxd: Outboxd, db: Database, receiver: Receiver) -> None:
        self.outboxd, self.db, self.receiver = outboxd, db, receiver

    def configure(self, streams: Optional[dict[str, dict]] = None,
                  database: Optional[dict] = None, **keys: Any) -> None:
        """Writes the file, with short waits. A key is a section, or else set on every stream.

        The lease is long, so that the rescan that comes with it hides no stranded event.
        """
        sections = {name: keys.pop(name) for name in _SECTIONS if name in keys}
        self.outboxd.configure(
            database={"url": self.db.url, "poll_interval": "50ms", "lease": NEVER,
                      **(database or {})},
            defaults={"retry": QUICK_RETRY, "circuit_breaker": {"cooldown": "50ms"}, **keys},
            streams={name: {"url": f"{self.receiver.url}/{name}", **stream}
                     for name, stream in (streams or {"audit": {}}).items()},
            **sections)

    def migrate(self, *arguments: Any, **keys: Any) -> None:
        """configure(), then `outboxd migrate`."""
        self.configure(*arguments, **keys)
        self.outboxd.migrate()

    def start(self, *arguments: object) -> Relay:
        """Starts a relay and waits until `status` counts it."""
        relay = self.outboxd.start(*arguments)
        wait_until(lambda: not relay.running or relay.pid in self._relay_pids(),
                   "the relay to start")
        assert relay.running, relay.log()
        return relay

    def start_idle(self) -> Relay:
        """Starts a relay and sees an event through it, of which no trace is left."""
        relay = self.outboxd.start()
        (warm_up,) = self.db.emit()
        self.wait_until_settled()
        self.db.execute("DELETE FROM outbox.events WHERE id = %s", warm_up)
        self.receiver.requests.clear()
        return relay

    def hold(self) -> Gate:
        """Leaves requests unanswered from now on."""
        self.receiver.handler = gate = Gate()
        return gate

    def health(self, stream: str = "audit") -> Any:
        (row,) = self.db.named_rows("SELECT * FROM outbox.stream_health WHERE stream = %s", stream)
        return row

    def deliveries(self, stream: str = "audit") -> dict[str, Any]:
        """The rows of outbox.deliveries, by event id."""
        rows = self.db.named_rows("SELECT * FROM outbox.deliveries WHERE stream = %s", stream)
        by_id = {row.event_id: row for row in rows}
        assert len(by_id) == len(rows), "an event has two deliveries on one stream"
        return by_id

    def states(self, stream: str = "audit") -> dict[str, tuple[str, int]]:
        """The state and the failed attempts of each delivery, by event id."""
        return {id: (row.state, row.attempts) for id, row in self.deliveries(stream).items()}

    def states_of(self, ids: Iterable[str]) -> set[tuple[str, int]]:
        return set(map(self.states().__getitem__, ids))

    def dead(self, stream: str = "audit") -> dict[str, str]:
        """The reason of each dead letter, by event id."""
        return dict(self.db.query(
            "SELECT event_id, reason FROM outbox.dead_letters WHERE stream = %s", stream))

    def requests(self, stream: str) -> list[Request]:
        return [request for request in list(self.receiver.requests) if request.path == f"/{stream}"]

    def accepted(self, stream: str) -> list[str]:
        return [id for request in self.requests(stream) if request.accepted for id in request.ids]

    def sizes(self) -> list[int]:
        """How many events each request carried."""
        return [len(request.ids) for request in list(self.receiver.requests)]

    def wait_for(self, ids: Iterable[str]) -> None:
        __tracebackhide__ = True
        wanted = set(ids)
        wait_until(lambda: wanted <= set(self.receiver.ids()), f"{len(wanted)} events to arrive")

    def wait_until_settled(self, stream: str = "audit") -> None:
        __tracebackhide__ = True
        wait_until(lambda: self.health(stream).pending == 0, f"{stream} to have nothing pending")

    def assert_no_requests(self, seconds: float = 0.4) -> None:
        """Nothing more is sent for a while."""
        __tracebackhide__ = True
        count = len(self.receiver.requests)
        stays(lambda: len(self.receiver.requests) == count, f"{count} requests in all", seconds)

    def _relay_pids(self) -> set[int]:
        status = self.outboxd.json("status", "--json", status=None)
        return {relay["pid"] for relay in status["relays"]}
