"""How fast a backlog drains into rsyslog, which parses each message and writes one byte for it."""
from functools import partial

from harness.syslog import Rsyslog

from ..outputs import HTTP, Server, compare, drain_into
from ..results import Target


class Receiver(Server):
    def __init__(self, scheme):
        self._rsyslog = Rsyslog(only_counts=True)
        self.settings = self._rsyslog.stream(scheme)
        self.url = self.settings.pop("url")

    @property
    def count(self):
        return self._rsyslog.file.stat().st_size

    def close(self):
        self._rsyslog.close()


def measure(lab):
    count = lab.size(500_000)
    others = {f"outboxd, {scheme}": partial(drain_into, lab, partial(Receiver, scheme), count)
              for scheme in ("syslog+tls", "relp", "relp+tls")}
    return compare(lab, "syslog+tcp", partial(Receiver, "syslog+tcp"), count, others,
                   [Target("rate", name, "≥", 0.5, HTTP) for name in others])
