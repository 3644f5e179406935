"""How fast a backlog drains into NATS JetStream: one server, and a stream stored in files."""
from contextlib import ExitStack

from harness.nats import Nats

from ..outputs import Server, compare


class JetStream(Server):
    def __init__(self):
        with ExitStack() as stack:
            self._nats = stack.enter_context(Nats())
            self._client = stack.enter_context(self._nats.client())
            self._client.add_stream("EVENTS", "outbox.>")
            self._stack = stack.pop_all()
        self.url = self._nats.url

    @property
    def count(self):
        return self._client.count("EVENTS")

    def close(self):
        self._stack.close()


def measure(lab):
    return compare(lab, "NATS", JetStream, lab.size(300_000))
