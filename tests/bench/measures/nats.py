"""How fast a backlog drains into NATS JetStream: one server, and a stream stored in files."""
import socket
from contextlib import ExitStack

from harness.nats import Nats

from .. import direct
from ..outputs import Server, compare
from ..receiver import STALL_SECONDS
from ..results import Target


class JetStream(Server):
    lines_per_acknowledgement = 2

    def __init__(self):
        with ExitStack() as stack:
            self._nats = stack.enter_context(Nats())
            self._client = stack.enter_context(self._nats.client())
            self._client.add_stream("EVENTS", "outbox.>")
            self._stack = stack.pop_all()
        self.url, self.pid = self._nats.url, self._nats.process.pid

    @property
    def count(self):
        return self._client.count("EVENTS")

    def connect(self):
        connection = socket.create_connection(("127.0.0.1", self._nats.port), STALL_SECONDS)
        connection.sendall(b'CONNECT {"verbose":false,"headers":true}\r\n'
                           b"SUB _INBOX.direct.* 1\r\nPING\r\n")
        with connection.makefile("rb") as lines:
            next(line for line in lines if line == b"PONG\r\n")
        return connection

    def frame(self, number, record):
        headers = b"NATS/1.0\r\nNats-Msg-Id: %036d\r\n\r\n" % number
        return b"HPUB outbox.order.paid _INBOX.direct.%d %d %d\r\n%s%s\r\n" % (
            number, len(headers), len(headers) + len(record), headers, record)

    def close(self):
        self._stack.close()


def measure(lab):
    count = lab.size(300_000)
    return compare(lab, "NATS", JetStream, count, {"direct": lambda: direct.send(JetStream, count)},
                   [Target("rate", "outboxd, NATS", base="direct")])
