"""What the measures of outputs other than HTTP share. Each gives a Server, and calls compare()."""
import time
from abc import ABC, abstractmethod

import psutil

from .contenders import Outboxd
from .receiver import STALL_SECONDS, Failure
from .results import Result, Target
from .trials import drain

HTTP = "outboxd, ndjson over HTTP"
POLL_SECONDS = 0.01  # a run's end is known no better than this


class Server(ABC):
    """A new, empty destination for one run. To trials.drain it looks like a Receiver."""
    url: str
    settings: dict = {}  # a stream's, besides the URL
    pid = None  # of the server's process, if its CPU is to be reported

    @property
    @abstractmethod
    def count(self):
        """How many events it has, repeats included. It is asked often, and must be cheap."""

    @abstractmethod
    def close(self):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def wait_for(self, events, relay=None, or_more=False):
        seen, self._seen_at = 0, time.monotonic()
        while seen < events and time.monotonic() - self._seen_at < STALL_SECONDS:
            time.sleep(POLL_SECONDS)
            if relay:
                relay.require_running()
            if (count := self.count) > seen:
                seen, self._seen_at = count, time.monotonic()
        if seen < events or (seen > events and not or_more):
            raise Failure(f"{seen} events arrived, not {events}\n{relay.log() if relay else ''}")

    def last_arrival(self):
        return self._seen_at


def drain_into(lab, new_server, count, peer=None):
    """The figures of trials.drain, for outboxd or a peer."""
    with new_server() as server:
        contender = peer or Outboxd({"url": server.url, **server.settings})
        figures = drain(lab, contender, count, server=server)
        if server.pid:
            figures["server_cpu"] = sum(psutil.Process(server.pid).cpu_times()[:2]) / count * 1e6
        return figures


def compare(lab, name, new_server, count, peers=None, targets=()):
    """Against half the rate over HTTP. `peers` are further trials by name, for `targets`."""
    ours = f"outboxd, {name}"
    runs = lab.interleave({ours: lambda: drain_into(lab, new_server, count),
                           HTTP: lambda: drain(lab, Outboxd(), count), **(peers or {})})
    return Result(f"A backlog of {count:,} events goes to {name}", runs,
                  [Target("rate", ours, "≥", 0.5, HTTP), *targets])
