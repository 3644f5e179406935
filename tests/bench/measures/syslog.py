"""How fast a backlog drains into rsyslog, which parses each message and writes one byte for it."""
import socket
import ssl
from functools import partial

from harness.syslog import Rsyslog

from .. import direct
from ..outputs import HTTP, Server, compare, drain_into
from ..receiver import STALL_SECONDS
from ..results import Target


class Receiver(Server):
    def __init__(self, scheme):
        self._rsyslog = Rsyslog(only_counts=True)
        self.port, self.pid = self._rsyslog.ports[scheme], self._rsyslog.process.pid
        self.settings = self._rsyslog.stream(scheme)
        self.url = self.settings.pop("url")

    @property
    def count(self):
        return self._rsyslog.file.stat().st_size

    def close(self):
        self._rsyslog.close()


class RelpReceiver(Receiver):
    lines_per_acknowledgement = 1

    def connect(self):
        connection = socket.create_connection(("127.0.0.1", self.port), STALL_SECONDS)
        if tls := self.settings.get("tls"):
            context = ssl.create_default_context(cafile=tls["ca_file"])
            context.load_cert_chain(tls["cert_file"], tls["key_file"])
            connection = context.wrap_socket(connection, server_hostname="localhost")
        offers = b"relp_version=0\ncommands=syslog"
        connection.sendall(b"1 open %d %s\n" % (len(offers), offers))
        connection.recv(4096)
        return connection

    def frame(self, number, record):
        message = b"<110>1 2026-03-01T09:30:00.123456Z outboxd outboxd - order.paid - " + record
        return b"%d syslog %d %s\n" % (number + 2, len(message), message)


def measure(lab):
    count = lab.size(500_000)
    others, targets = {}, []
    for scheme in ("syslog+tls", "relp", "relp+tls"):
        ours, theirs = f"outboxd, {scheme}", f"direct, {scheme}"
        others[ours] = partial(drain_into, lab, partial(Receiver, scheme), count)
        targets.append(Target("rate", ours, "≥", 0.5, HTTP))
        if scheme.startswith("relp"):
            others[theirs] = partial(direct.send, partial(RelpReceiver, scheme), count)
            targets.append(Target("rate", ours, base=theirs))
    return compare(lab, "syslog+tcp", partial(Receiver, "syslog+tcp"), count, others, targets)
