"""A client of the relay's admin listener."""

import http.client
import socket
from contextlib import closing

from .ports import free_port
from .wait import TIMEOUT, wait_until


class Admin:
    """Picks a port; give `config` to the relay as its `admin` section."""

    def __init__(self) -> None:
        self.port = free_port()
        self.config = {"listen": f"127.0.0.1:{self.port}"}

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), TIMEOUT)

    def request(self, path: str, method: str = "GET") -> tuple[int, http.client.HTTPMessage, str]:
        """The status, the headers and the body."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, TIMEOUT)) as connection:
            connection.request(method, path)
            reply = connection.getresponse()
            return reply.status, reply.headers, reply.read().decode()

    def status(self, path: str) -> int:
        """The status, or 0 while nothing listens."""
        try:
            return self.request(path)[0]
        except ConnectionError:
            return 0

    def text(self, path: str) -> str:
        status, _, body = self.request(path)
        assert status == 200, f"{path} answered {status}: {body}"
        return body

    def wait_ready(self) -> None:
        wait_until(lambda: self.status("/readyz") == 200, "the relay to be ready")

    def metrics(self) -> dict[str, float]:
        """Each sample's value, by its text: 'outboxd_pending{stream="audit"}'."""
        lines = (line.rsplit(" ", 1) for line in self.text("/metrics").splitlines())
        return {sample: float(value) for sample, value in lines if not sample.startswith("#")}

    def wait_for_metric(self, sample: str, value: float) -> None:
        __tracebackhide__ = True
        wait_until(lambda: self.metrics().get(sample) == value, f"{sample} to be {value}",
                   interval=0.05)
