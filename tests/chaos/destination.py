"""The receiver and its ledger. It knows nothing of what the relays or the database believe."""

import base64
import hmac
import threading
import time
from collections import Counter
from typing import Callable, Optional

from harness import Receiver, Reply, Request
from harness.receiver import Answer

from .customers import Endpoint
from .events import FLAGGED, Event
from .evidence import Journal, clock

STREAMS = {
    "audit": {},
    "ordered": {"ordered": True},
    "webhook": {"format": "webhook", "filter": {"allow": [FLAGGED]}},
}

# Each relay process names its log file in this header.
RELAY_HEADER = "X-Relay-Log"

# Stands in for the receiver: it is given the function that processes the request and answers it.
Mischief = Callable[[Callable[[], int]], Answer]


def admitted(stream: dict, events: set[Event]) -> set[Event]:
    """Those that pass the filter among a stream's keys."""
    if "filter" not in stream:
        return events
    actions = stream["filter"]["allow"]
    return {event for event in events if event.action in actions}


class Ledger:
    """What one stream's or endpoint's destination has accepted."""

    def __init__(self, refuses_poison: bool) -> None:
        self.refuses_poison = refuses_poison
        self.accepted: Counter[Event] = Counter()
        self.altered: list[bytes] = []
        # Events that were first accepted after a later one of their aggregate, with that one.
        self.overtaken: dict[Event, Event] = {}
        self.refused_last = False
        self._latest: dict[str, Event] = {}
        self._lock = threading.Lock()

    def process(self, body: bytes) -> int:
        """Accepts all of a request or none of it, and returns the status."""
        records = body.splitlines()
        with self._lock:
            events = self._read(records)
            self.refused_last = any(not event or (event.poison and self.refuses_poison)
                                    for event in events)
            if self.refused_last:
                return 400
            for event in events:
                self._accept(event)
        return 200

    def hold(self, records: list[bytes]) -> None:
        """Enters what a destination has accepted already."""
        for event in filter(None, self._read(records)):
            self._accept(event)

    def _read(self, records: list[bytes]) -> list[Optional[Event]]:
        events = list(map(Event.in_record, records))
        self.altered += [record for record, event in zip(records, events)
                         if not event or record != event.record()]
        return events

    def _accept(self, event: Event) -> None:
        self.accepted[event] += 1
        if self.accepted[event] == 1 and (aggregate := event.aggregate):
            if event < (latest := self._latest.get(aggregate, event)):
                self.overtaken[event] = latest
            else:
                self._latest[aggregate] = event


class EndpointLedger(Ledger):
    """Also notes what should never have been sent there, whatever becomes of the request."""

    def __init__(self) -> None:
        super().__init__(refuses_poison=False)
        self.sent: set[Event] = set()
        self.with_wrong_secret: set[Event] = set()

    def inspect(self, request: Request, endpoint: Endpoint, revision: int) -> None:
        events = set(filter(None, map(Event.in_record, request.body.splitlines())))
        is_authentic = _is_authentic(request, endpoint.type, endpoint.secret(revision))
        with self._lock:
            self.sent |= events
            if not is_authentic:
                self.with_wrong_secret |= events


def _is_authentic(request: Request, type: str, secret: str) -> bool:
    headers = request.headers
    if type != "signed":
        return headers["Authorization"] == f"Bearer {secret}"
    signed = f"{headers['Webhook-Id']}.{headers['Webhook-Timestamp']}.".encode() + request.body
    signature = hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), signed, "sha256")
    return headers["Webhook-Signature"] == f"v1,{base64.b64encode(signature).decode()}"


class Destination(Receiver):
    """Takes stream NAME at /NAME, and each of `endpoints` at its own URLs.

    It misbehaves for as long as `mischief` is set.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.endpoints: dict[str, Endpoint] = {}
        self.ledgers = {stream: Ledger(refuses_poison=True) for stream in STREAMS}
        self._endpoint_ledgers: dict[str, EndpointLedger] = {}
        self.mischief: Optional[Mischief] = None
        super().__init__(self._answer, record=False)

    def ledger_of(self, endpoint: Endpoint) -> EndpointLedger:
        return self._endpoint_ledgers.setdefault(endpoint.name, EndpointLedger())

    def _route(self, request: Request) -> tuple[str, Ledger]:
        name, _, revision = request.path[1:].rpartition("/")
        if not name:
            return request.path[1:], self.ledgers[request.path[1:]]
        ledger = self.ledger_of(self.endpoints[name])
        ledger.inspect(request, self.endpoints[name], int(revision))
        return name, ledger

    def _answer(self, request: Request) -> Answer:
        came_at, outcome = time.time(), "not processed"
        stream, ledger = self._route(request)

        def process() -> int:
            nonlocal outcome
            status = ledger.process(request.body)
            outcome = f"{'accepted' if status == 200 else 'refused'} at {clock(time.time())}"
            return status

        mischief = self.mischief
        answer = mischief(process) if mischief else process()
        self._journal.write(f"{stream} from {request.headers[RELAY_HEADER]}, came at "
                            f"{clock(came_at)}, {outcome}, answer {_describe(answer)}: "
                            f"{Event.ids_in(request.body)}")
        return answer


def _describe(answer: Answer) -> str:
    if isinstance(answer, Reply):
        return f"{answer.status}{' without end' * answer.endless} after {answer.delay:.1f} s"
    return str(answer)
