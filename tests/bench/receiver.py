"""Destinations: receiver.c with its ledger, and two that are broken."""
import mmap
import os
import socket
import subprocess
import time
from contextlib import contextmanager

DISTINCT, REPEATED, UNKNOWN, ARRIVALS = range(4)  # the 64-bit fields of struct ledger
STALL_SECONDS = 60


class Failure(Exception):
    """A run went wrong, so its figures must not be used."""


def local_url(listener, scheme="http"):
    return f"{scheme}://127.0.0.1:{listener.getsockname()[1]}"


@contextmanager
def refusing():
    """Yields the URL of a port that is ours and refuses connections."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield local_url(bound)


@contextmanager
def hanging():
    """Yields the URL of a port that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN) as listener:
        yield local_url(listener)


def listen_on_all_loopback():
    """A socket for one port of every address in 127.0.0.0/8, which no other machine can reach."""
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    listener.bind(("", 0))
    listener.listen(socket.SOMAXCONN)
    return listener


class Receiver:
    """Expects events whose serial numbers are below `serials`, each from `copies` streams.

    With `certificate`, the paths of one and of its key, it speaks TLS.
    """

    def __init__(self, program, serials, delay_ms=0, copies=1, listener=None, certificate=()):
        self._copies = copies
        listener = (listener.dup() if listener
                    else socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN))
        with listener, open(os.memfd_create("ledger"), "r+b") as ledger:
            ledger.truncate(8 * (ARRIVALS + serials))
            self._ledger = memoryview(mmap.mmap(ledger.fileno(), 0)).cast("Q")
            self.url = local_url(listener, "https" if certificate else "http")
            fds = (listener.fileno(), ledger.fileno())
            self._process = subprocess.Popen([program, *map(str, (*fds, delay_ms)), *certificate],
                                             pass_fds=fds)

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        self._process.kill()
        self._process.wait()
        repeated = max(0, self._ledger[REPEATED] - self._ledger[DISTINCT] * (self._copies - 1))
        unknown = self._ledger[UNKNOWN]
        if not error and (repeated or unknown):
            raise Failure(f"{repeated} events arrived twice and {unknown} were not to be sent")

    @property
    def count(self):
        """The distinct events that have come; with several streams, all of their copies."""
        return self._ledger[DISTINCT] + (self._ledger[REPEATED] if self._copies > 1 else 0)

    def urls(self):
        """One for each of the streams."""
        return [f"{self.url}/{index}" for index in range(self._copies)]

    def arrival(self, serial):
        """When the event came, as time.monotonic() counts; 0 if it has not."""
        return self._ledger[ARRIVALS + serial] / 1e9

    def last_arrival(self):
        return max(self._ledger[ARRIVALS:]) / 1e9

    def wait_for(self, events, relay, or_more=False, interval=0.02):
        """Returns when exactly that many distinct events have come."""
        seen, seen_at = 0, time.monotonic()
        while self.count < events:
            time.sleep(interval)
            relay.require_running()
            if self.count > seen:
                seen, seen_at = self.count, time.monotonic()
            elif time.monotonic() - seen_at > STALL_SECONDS:
                break
        if self.count < events or (self.count > events and not or_more):
            raise Failure(f"{self.count} distinct events arrived, not {events}\n{relay.log()}")
