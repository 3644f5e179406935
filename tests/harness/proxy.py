"""A TCP proxy that can stop answering without closing anything."""

import socket
import threading
from contextlib import suppress

from .listener import Listener, hang_up


class Proxy(Listener):
    """Forwards its `port` to the loopback port `target`, which may be changed at any time."""

    def __init__(self, target: int) -> None:
        self.target = target
        self._flowing = threading.Event()
        self._flowing.set()
        self._lost_up_to = 0
        super().__init__()

    def black_hole(self) -> None:
        """Nothing passes from now on, not even a close. New connections hear silence too."""
        self._flowing.clear()

    def heal(self, old_connections: bool = True) -> None:
        """Lets traffic pass again, with what was held up.

        With old_connections=False only new connections work, and the others stay silent for
        ever, as behind a firewall that has forgotten them.
        """
        if not old_connections:
            self._lost_up_to = self.connections
        self._flowing.set()

    def serve(self, sock: socket.socket, number: int) -> None:
        self._await_passage(number)
        with socket.create_connection(("127.0.0.1", self.target)) as upstream:
            upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            back = threading.Thread(target=self._copy, args=(upstream, sock, number), daemon=True)
            back.start()
            self._copy(sock, upstream, number)
            back.join()

    def _copy(self, source: socket.socket, sink: socket.socket, number: int) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 16):
                self._await_passage(number)
                sink.sendall(data)
        with suppress(OSError):
            self._await_passage(number)
        hang_up(sink)

    def _await_passage(self, number: int) -> None:
        stopped = self._stopped
        while not self._flowing.is_set() or number <= self._lost_up_to:
            if stopped.wait(0.02):
                raise ConnectionAbortedError
