"""An HTTP/1.1 server that records what it is sent and answers as a test tells it to."""

import enum
import gzip
import http.client
import json
import socket
import ssl
import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import BinaryIO, Callable, Optional, Union

from .listener import Listener, reset_on_close
from .wait import TIMEOUT, wait_until


@dataclass
class Request:
    method: str
    path: str
    headers: http.client.HTTPMessage  # looked up in any letter case; None when absent
    raw_body: bytes
    connection: int  # 1 for the receiver's first connection, and so on
    time: float  # time.monotonic() when the body had arrived
    status: Optional[int] = None  # of the reply, once the handler has chosen one

    @cached_property
    def body(self) -> bytes:
        """The body, decompressed."""
        zipped = self.headers["Content-Encoding"] == "gzip"
        return gzip.decompress(self.raw_body) if zipped else self.raw_body

    @cached_property
    def events(self) -> list:
        """The envelopes of an `ndjson`, `json` or `webhook` body."""
        if self.body.startswith(b"["):
            return json.loads(self.body)
        return [json.loads(line) for line in self.body.split(b"\n") if line]

    @property
    def ids(self) -> list[str]:
        return [event["id"] for event in self.events]

    @property
    def accepted(self) -> bool:
        return self.status is not None and 200 <= self.status < 300


@dataclass
class Reply:
    status: int = 200
    body: Union[bytes, str, dict, list] = b""  # a dict or a list goes as JSON
    headers: dict[str, str] = field(default_factory=dict)
    delay: float = 0  # seconds before the first byte
    drip: float = 0  # seconds between the bytes of the body, or its repeats if endless
    endless: bool = False  # the body is repeated until the client gives up


class Fault(enum.Enum):
    """In place of a reply, after the request has been read."""

    HANG = "say nothing until the client gives up"
    CLOSE = "close the connection"
    RESET = "reset the connection"


Answer = Union[None, int, Reply, Fault]


class Receiver(Listener):
    """Answers 200 until `handler` is set, which may be done at any time:

        receiver.handler = lambda request: 400 if "poison" in request.ids else 200

    A handler runs on its connection's thread, may block, and returns a status, a Reply, a Fault
    or None for 200. `tls` comes from Authority.server_context(). With record=False `requests`
    stays empty, for runs too long to keep. stop() and start() take the receiver away and back.
    """

    def __init__(self, handler: Optional[Callable[[Request], Answer]] = None, *,
                 tls: Optional[ssl.SSLContext] = None, record: bool = True) -> None:
        self.handler = handler
        self.requests: list[Request] = []
        self._tls = tls
        self._record = record
        super().__init__()

    @property
    def url(self) -> str:
        """Without a path, so that one can be appended."""
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}"

    def script(self, *answers: Answer, then: Answer = 200) -> None:
        """Gives the next requests these answers, one each, and all later ones `then`."""
        remaining = iter(answers)
        self.handler = lambda _: next(remaining, then)

    def events(self) -> list:
        """The events of the requests answered with 2xx, in order of arrival, with repeats."""
        return [event for request in list(self.requests) if request.accepted
                for event in request.events]

    def ids(self) -> list[str]:
        return [event["id"] for event in self.events()]

    def wait_for_events(self, count: int, timeout: float = TIMEOUT) -> list:
        wait_until(lambda: len(self.events()) >= count, f"{count} accepted events", timeout)
        return self.events()

    def wait_for_requests(self, count: int, timeout: float = TIMEOUT) -> list[Request]:
        wait_until(lambda: len(self.requests) >= count, f"{count} requests", timeout)
        return list(self.requests)

    def serve(self, sock: socket.socket, number: int) -> None:
        if self._tls:
            sock.do_handshake()
        with sock.makefile("rb") as stream:
            while request := _read_request(stream, number):
                if self._record:
                    self.requests.append(request)
                answer = (self.handler and self.handler(request)) or 200
                if isinstance(answer, Fault):
                    return _inflict(answer, sock)
                reply = answer if isinstance(answer, Reply) else Reply(answer)
                request.status = reply.status
                _send(reply, sock)

    def _wrap(self, sock: socket.socket) -> socket.socket:
        if not self._tls:
            return sock
        return self._tls.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)


def _read_request(stream: BinaryIO, connection: int) -> Optional[Request]:
    """The next request, or None if the connection ends before all of it has come."""
    words = stream.readline().decode("latin-1").split()
    if len(words) != 3 or not words[2].startswith("HTTP/1."):
        return None
    headers = http.client.parse_headers(stream)
    length = int(headers["Content-Length"] or 0)
    body = stream.read(length)
    if len(body) < length or (words[0] == "POST" and "Content-Length" not in headers):
        return None
    return Request(words[0], words[1], headers, body, connection, time.monotonic())


def _inflict(fault: Fault, sock: socket.socket) -> None:
    if fault is Fault.RESET:
        reset_on_close(sock)
    while fault is Fault.HANG and sock.recv(4096):
        pass


def _send(reply: Reply, sock: socket.socket) -> None:
    body, headers = reply.body, {}
    if isinstance(body, (dict, list)):
        body, headers["Content-Type"] = json.dumps(body), "application/json"
    if isinstance(body, str):
        body = body.encode()
    if not reply.endless:
        headers["Content-Length"] = str(len(body))
    lines = [f"HTTP/1.1 {reply.status} {http.client.responses.get(reply.status, 'Unknown')}",
             *(f"{name}: {value}" for name, value in {**headers, **reply.headers}.items())]
    head = ("\r\n".join(lines) + "\r\n\r\n").encode("latin-1")

    if reply.delay:
        time.sleep(reply.delay)
    if not reply.drip and not reply.endless:
        return sock.sendall(head + body)
    sock.sendall(head)
    while reply.endless:
        sock.sendall(body or b"x" * 4096)
        time.sleep(reply.drip)
    for byte in body:
        time.sleep(reply.drip)
        sock.sendall(bytes([byte]))
