"""A TCP server on loopback with a thread for each connection, for Receiver and Proxy."""

import socket
import struct
import threading
from contextlib import suppress

from .ports import free_port


def reset_on_close(sock: socket.socket) -> None:
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def hang_up(sock: socket.socket) -> None:
    """Ends a connection under the thread that is reading it; that thread closes the socket."""
    with suppress(OSError):
        socket.socket.shutdown(sock, socket.SHUT_RDWR)


class Listener:
    """Calls serve() for each connection. `connections` counts those accepted so far."""

    def __init__(self) -> None:
        self.port = free_port()
        self.connections = 0
        self._open: set[socket.socket] = set()
        self._stopped = threading.Event()
        self._stopped.set()
        self.start()

    def serve(self, sock: socket.socket, number: int) -> None:
        raise NotImplementedError

    def start(self) -> None:
        """Listens again after stop(), on the same port."""
        if self._stopped.is_set():
            self._stopped = threading.Event()
            self._server = socket.create_server(("127.0.0.1", self.port), backlog=1024)
            self._acceptor = threading.Thread(target=self._accept, daemon=True)
            self._acceptor.start()

    def stop(self) -> None:
        """Ends every connection; new ones are refused."""
        if not self._stopped.is_set():
            self._stopped.set()
            hang_up(self._server)
            self._acceptor.join()
            self._server.close()
            self.drop_connections()

    def drop_connections(self) -> None:
        for sock in list(self._open):
            hang_up(sock)

    def __enter__(self):
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _accept(self) -> None:
        while not self._stopped.is_set():
            with suppress(OSError):
                sock, _ = self._server.accept()
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                sock = self._wrap(sock)
                self._open.add(sock)
                self.connections += 1
                threading.Thread(target=self._serve_and_close, args=(sock, self.connections),
                                 daemon=True).start()

    def _wrap(self, sock: socket.socket) -> socket.socket:
        return sock

    def _serve_and_close(self, sock: socket.socket, number: int) -> None:
        try:
            with suppress(OSError):  # the peer may go away at any point
                self.serve(sock, number)
        finally:
            self._open.discard(sock)
            sock.close()
