"""Every event follows from its producer and its number, so a receiver can check any byte of it."""

import hashlib
import re
from typing import NamedTuple, Optional

# Producers below this number insert a transaction's events at once, and the others one by one.
BULK_PRODUCERS = 8
FIRST_WITHOUT_TENANTS = 1000  # producers from this number on give no event a tenant
MAX_STEPS = 4  # the most events of a stepwise transaction
AGGREGATES_EACH = 40
FLAGGED, REFUNDED, SHIPPED = "order.flagged", "order.refunded", "order.shipped"
TENANTS = [f"tenant-{number}" for number in range(6)]

_ID = re.compile(rb'\{"id":"(\d+)-(\d+)"')
_IDS = re.compile(rb'\{"id":"([\d-]+)"')
# What a parser between the table and the wire would not leave as it is.
_FRAGILE = r'"total":1.10,"big":9007199254740993,"odd":"\u0000\ud83d\/é\n","big":1E400'


class Event(NamedTuple):
    """A producer numbers its events in the order of their inserts, and shares no aggregate."""

    producer: int
    number: int

    @classmethod
    def named(cls, id: str) -> "Event":
        return cls(*map(int, id.split("-")))

    @classmethod
    def in_record(cls, record: bytes) -> Optional["Event"]:
        match = _ID.match(record)
        return match and cls(int(match[1]), int(match[2]))

    @staticmethod
    def ids_in(body: bytes) -> str:
        return b" ".join(_IDS.findall(body)).decode()

    @property
    def id(self) -> str:
        return f"{self.producer}-{self.number}"

    @property
    def action(self) -> str:
        if self.number % 199 == 0:
            return FLAGGED
        if self.number % 7 == 0:
            return SHIPPED
        return REFUNDED if self.number % 11 == 0 else "order.paid"

    @property
    def poison(self) -> bool:
        """The receiver refuses any request of a file's stream that holds it."""
        return self.number % 4999 == 199

    @property
    def scheduled(self) -> bool:
        return self.number % 97 == 0

    @property
    def _group(self) -> int:
        """A stepwise transaction has one. A third of the bulk events share a hot one."""
        if self.producer >= BULK_PRODUCERS:
            return self.number // MAX_STEPS % AGGREGATES_EACH
        return self.number % 3 and self.number % AGGREGATES_EACH

    @property
    def aggregate(self) -> Optional[str]:
        return None if self.scheduled else f"{self.producer}/{self._group}"

    @property
    def tenant(self) -> Optional[str]:
        """Two of each producer's aggregates have one, so a large insert has two tenants."""
        if self.producer >= FIRST_WITHOUT_TENANTS:
            return None
        group = self._group
        return TENANTS[(self.producer + group) % len(TENANTS)] if group in (1, 2) else None

    @property
    def payload(self) -> str:
        noise = hashlib.sha256(self.id.encode()).hexdigest()
        return f'{{"n":{self.number},{_FRAGILE},"note":"{noise * (self.number % 5)}"}}'

    occurred_at = "2026-03-01T09:30:00.123456Z"

    def record(self) -> bytes:
        """The envelope, as it must arrive."""
        aggregate = "" if self.scheduled else f'"aggregate_id":"{self.aggregate}",'
        tenant = f'"tenant":"{name}",' if (name := self.tenant) else ""
        return (f'{{"id":"{self.id}","action":"{self.action}","occurred_at":"{self.occurred_at}",'
                f'{tenant}{aggregate}"payload":{self.payload}}}').encode()
