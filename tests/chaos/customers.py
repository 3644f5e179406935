"""Customers who create, change, pause and delete their endpoints while events are produced."""

import base64
import hashlib
import random
import threading
import time
from dataclasses import dataclass, field
from multiprocessing.synchronize import Event as Flag

import psycopg2

from .events import SHIPPED, TENANTS, Event
from .producers import Producer, connect

TYPES = {
    "batched": {"format": "ndjson", "auth": {"type": "bearer"}, "ordered": True},
    "signed": {"format": "webhook", "auth": {"type": "standard_webhooks"},
               "filter": {"allow": [SHIPPED]}},
}

# Each tenant keeps one endpoint for the whole run. As many ids again pass from tenant to tenant.
_IDS = [f"ep:{number}" for number in range(2 * len(TENANTS))]
_PASSED_ON = _IDS[len(TENANTS):]
_MEAN_PAUSE = 0.05  # seconds between two changes

# A statement is repeated when its reply is lost, so each does nothing the second time.
_CREATE = """
    DELETE FROM outbox.endpoints WHERE id = %(id)s AND description <> %(name)s;
    INSERT INTO outbox.endpoints (id, tenant, type, url, secret, description)
    VALUES (%(id)s, %(tenant)s, %(type)s, %(url)s, %(secret)s, %(name)s) ON CONFLICT DO NOTHING"""
_MOVE = "UPDATE outbox.endpoints SET url = %(url)s, secret = %(secret)s WHERE id = %(id)s"
_PAUSE = "UPDATE outbox.endpoints SET paused = true WHERE id = %(id)s"
_RESUME = "UPDATE outbox.endpoints SET paused = false WHERE id = %(id)s"
_DELETE = "DELETE FROM outbox.endpoints WHERE id = %(id)s"


@dataclass
class Endpoint:
    """One row, from its INSERT to its DELETE. It posts to /NAME/REVISION.

    Transactions that overlap the INSERT may or may not see the row. So for each producer, events
    numbered below `too_early` must not reach it, and those from `owed_from` on must.
    """

    id: str
    name: str  # the id, and a number that no other row has had
    tenant: str
    type: str
    too_early: dict[int, int]
    owed_from: dict[int, int] = field(default_factory=dict)
    revision: int = 0  # of the URL and the secret, which change together

    def secret(self, revision: int) -> str:
        key = hashlib.sha256(f"{self.name}/{revision}".encode()).digest()
        return f"whsec_{base64.b64encode(key).decode()}"

    def admits(self, event: Event) -> bool:
        return event.tenant == self.tenant and (self.type != "signed" or event.action == SHIPPED)


class Customers:
    """`created` has every endpoint by name, from before its INSERT; `living` has them by id."""

    def __init__(self, producers: list[Producer], created: dict[str, Endpoint], database_url: str,
                 destination_url: str, seed: int) -> None:
        self.created = created
        self.living: dict[str, Endpoint] = {}
        self.changes = 0
        self._producers = producers
        self._database_url, self._destination_url = database_url, destination_url
        self._choose = random.Random(f"{seed} customers")
        self._given_up = threading.Event()
        self._connection = None  # kept, since a new one must compile all the triggers again
        for number, id in enumerate(_IDS):
            self._create(id, TENANTS[number % len(TENANTS)], list(TYPES)[number % len(TYPES)])

    def run(self, over: threading.Event, given_up: Flag) -> None:
        self._given_up = given_up
        while not over.wait(self._choose.expovariate(1 / _MEAN_PAUSE)):
            self._act(self._choose.choice(_IDS), self._choose.random())

    def summary(self) -> str:
        return (f"{len(self.created)} endpoints created, {len(self.created) - len(self.living)} "
                f"deleted, {self.changes} changes")

    def _act(self, id: str, fate: float) -> None:
        endpoint = self.living.get(id)
        if not endpoint or (id in _PASSED_ON and fate < 0.15):
            self._create(id, self._choose.choice(TENANTS), self._choose.choice(list(TYPES)))
        elif id in _PASSED_ON and fate < 0.25:
            self._commit(_DELETE, self.living.pop(id))
        else:
            statement = _MOVE if fate < 0.55 else _PAUSE if fate < 0.65 else _RESUME
            endpoint.revision += statement == _MOVE
            self._commit(statement, endpoint)
            self.changes += 1

    def _create(self, id: str, tenant: str, type: str) -> None:
        """Replaces the row that has this id, if there is one, in the same transaction."""
        endpoint = Endpoint(id, f"{id}/{len(self.created)}", tenant, type,
                            {each.number: each.counts.beyond_acknowledged
                             for each in self._producers})
        self.living[id] = self.created[endpoint.name] = endpoint
        self._commit(_CREATE, endpoint)
        endpoint.owed_from = {each.number: each.counts.next for each in self._producers}

    def _commit(self, statement: str, endpoint: Endpoint) -> None:
        """Tries until the commit is answered."""
        values = {**vars(endpoint), "secret": endpoint.secret(endpoint.revision),
                  "url": f"{self._destination_url}/{endpoint.name}/{endpoint.revision}"}
        while not self._given_up.is_set():
            try:
                self._connection = self._connection or connect(self._database_url)
                self._connection.cursor().execute(statement, values)
                self._connection.commit()
                return
            except psycopg2.Error as error:
                if error.pgcode and not isinstance(error, psycopg2.OperationalError):
                    raise
                self._connection = None
                time.sleep(0.1)
