"""A strict stand-in for Splunk's HTTP Event Collector, after its documented replies."""

import json
import threading
import uuid
from collections import defaultdict
from typing import Callable

from .receiver import Receiver, Reply, Request

KEYS = {"time", "host", "source", "sourcetype", "index", "event", "fields"}


def _reply(status: int, code: int, **more: object) -> Reply:
    return Reply(status, {"text": "Success" if code == 0 else "Error", "code": code, **more})


class Splunk(Receiver):
    """`indexed` has the HEC objects that were stored, with repeats.

    With `ack`, a request is stored only when a poll finds `indexing` true. There are `indexers`
    behind a balancer that sends a request without its cookie to the next in turn.
    """

    TOKEN = "11111111-2222-3333-4444-555555555555"

    def __init__(self, ack: bool = False, indexers: int = 1) -> None:
        self.ack = ack
        self.ack_partial = True  # whether a 400 that took some events has an ackId
        self.indexing = True
        self.max_bytes = 1_000_000
        self.invalid: Callable[[dict], bool] = lambda event: False
        self.indexed: list[dict] = []
        self._indexers = indexers
        self._turn = 0
        self._lock = threading.Lock()
        self.restart()
        super().__init__(self.answer)

    def restart(self) -> None:
        """Loses what is not indexed yet, and counts ack ids from 0 again."""
        with self._lock:
            self._channels: dict[tuple, list] = defaultdict(list)

    def ids(self) -> list[str]:
        return [record["event"]["id"] for record in self.indexed]

    def answer(self, request: Request) -> Reply:
        with self._lock:
            cookie = request.headers["Cookie"]
            if not cookie:
                self._turn += 1
                cookie = f"indexer={self._turn % self._indexers}"
            reply = self._route(request, cookie)
            reply.headers["Set-Cookie"] = f"{cookie}; Path=/"
            return reply

    def _route(self, request: Request, indexer: str) -> Reply:
        if request.path not in ("/services/collector/event", "/services/collector/ack"):
            return _reply(404, 404)
        if not request.headers["Authorization"]:
            return _reply(401, 2)
        if request.headers["Authorization"] != f"Splunk {self.TOKEN}":
            return _reply(403, 4)
        name = request.headers["X-Splunk-Request-Channel"]
        if self.ack and not name:
            return _reply(400, 10)
        if name and str(uuid.UUID(name)) != name:
            return _reply(400, 11)
        channel = self._channels[indexer, name]
        if request.path.endswith("/event"):
            return self._collect(request.body, channel)
        return self._acknowledge(request.body, channel) if self.ack else _reply(400, 14)

    def _collect(self, body: bytes, channel: list) -> Reply:
        if len(body) > self.max_bytes:
            return _reply(400, 6, **{"invalid-event-number": 0})
        taken, reply = [], _reply(200, 0)
        for number, record in enumerate(map(json.loads, body.split(b"\n"))):
            if record.keys() - KEYS:
                break  # answered with 200, though this and all after it are dropped
            if record.get("index", "audit") != "audit":
                return _reply(400, 7, **{"invalid-event-number": number + 1})
            if self.invalid(record["event"]):
                reply = _reply(400, 6, **{"invalid-event-number": number})
                break
            taken.append(record)
        if not self.ack:
            self.indexed += taken
        elif reply.status == 200 or self.ack_partial:
            reply.body["ackId"] = len(channel)
            channel.append(taken)
        return reply

    def _acknowledge(self, body: bytes, channel: list) -> Reply:
        acks = {}
        for number in json.loads(body)["acks"]:
            acks[number] = self.indexing and number < len(channel) and channel[number] is not None
            if acks[number]:
                self.indexed += channel[number]
                channel[number] = None  # true is said once
        return Reply(200, {"acks": acks})
