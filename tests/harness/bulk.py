"""A strict stand-in for the _bulk API of Elasticsearch, after its documented replies."""

import json
import threading
from typing import Callable, Optional
from urllib.parse import parse_qs, urlsplit

from .receiver import Receiver, Reply, Request


def _error(status: int, kind: str) -> dict:
    return {"status": status, "error": {"type": kind, "reason": "quotes the value 4111"}}


class Bulk(Receiver):
    """`documents` has what was stored, by _id. `fault` may give a document (status, error type)."""

    def __init__(self) -> None:
        self.documents: dict[str, dict] = {}
        self.fault: Callable[[dict], Optional[tuple[int, str]]] = lambda document: None
        self._lock = threading.Lock()
        super().__init__(self.answer)

    def answer(self, request: Request) -> Reply:
        url = urlsplit(request.path)
        *lines, rest = request.body.split(b"\n")
        if request.headers["Content-Type"] != "application/x-ndjson":
            return Reply(406)
        actions = [json.loads(line) for line in lines[::2]]
        if (rest or len(lines) % 2 or not url.path.endswith("/_bulk")
                or parse_qs(url.query).keys() - {"timeout", "filter_path", "pipeline"}
                or any(list(action) != ["create"] or len(action["create"]["_id"].encode()) > 512
                       for action in actions)):
            return Reply(400, _error(400, "illegal_argument_exception"))
        with self._lock:
            items = [self._create(action["create"]["_id"], json.loads(line))
                     for action, line in zip(actions, lines[1::2])]
        return Reply(200, {"errors": any("error" in item for item in items),
                           "items": [{"create": item} for item in items]})

    def _create(self, name: str, document: dict) -> dict:
        if fault := self.fault(document):
            return _error(*fault)
        if name in self.documents:
            return _error(409, "version_conflict_engine_exception")
        self.documents[name] = document
        return {"result": "created", "status": 201}
