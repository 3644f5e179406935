"""The receiver and its ledger. It knows nothing of what the relays or the database believe."""

import threading
from collections import Counter
from typing import Callable, Optional

from harness import Receiver, Request
from harness.receiver import Answer

from .events import FLAGGED, Event

STREAMS = {
    "audit": {},
    "ordered": {"ordered": True},
    "webhook": {"format": "webhook", "filter": {"allow": [FLAGGED]}},
}

# Stands in for the receiver: it is given the function that processes the request and answers it.
Mischief = Callable[[Callable[[], int]], Answer]


def admits(stream: str, event: Event) -> bool:
    return stream != "webhook" or event.action == FLAGGED


class Ledger:
    """What one stream's endpoint has accepted."""

    def __init__(self) -> None:
        self.accepted: Counter[Event] = Counter()
        self.altered: list[bytes] = []
        self.overtaken: list[Event] = []  # first accepted after a later event of its aggregate
        self.refused_last = False
        self._latest: dict[str, int] = {}
        self._lock = threading.Lock()

    def process(self, body: bytes) -> int:
        """Accepts all of a request or none of it, and returns the status."""
        records = body.splitlines()
        events = list(map(Event.in_record, records))
        with self._lock:
            self.altered += [record for record, event in zip(records, events)
                             if not event or record != event.record()]
            self.refused_last = any(not event or event.poison for event in events)
            if self.refused_last:
                return 400
            for event in events:
                self._accept(event)
        return 200

    def _accept(self, event: Event) -> None:
        self.accepted[event] += 1
        if self.accepted[event] == 1 and (aggregate := event.aggregate):
            if event.number < self._latest.get(aggregate, 0):
                self.overtaken.append(event)
            else:
                self._latest[aggregate] = event.number


class Destination(Receiver):
    """Takes stream NAME at /NAME, and misbehaves for as long as `mischief` is set."""

    def __init__(self) -> None:
        self.ledgers = {stream: Ledger() for stream in STREAMS}
        self.mischief: Optional[Mischief] = None
        super().__init__(self._answer, record=False)

    def _answer(self, request: Request) -> Answer:
        def process() -> int:
            return self.ledgers[request.path[1:]].process(request.body)

        mischief = self.mischief
        return mischief(process) if mischief else process()
