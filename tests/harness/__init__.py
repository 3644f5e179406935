"""Real servers for tests: the black-box suite, the chaos run, the benchmark and the demo.

Under pytest, take the fixtures of tests/conftest.py:

    def test_delivers(outboxd, db, receiver):
        outboxd.configure(streams={"audit": {"url": receiver.url}})
        outboxd.migrate()
        ids = db.emit(10)
        relay = outboxd.start()
        receiver.wait_for_events(10)
        assert relay.stop()["delivered"] == 10
        assert sorted(receiver.ids()) == sorted(ids)

Elsewhere, put tests/ on PYTHONPATH. Whatever starts something is a context manager that has
started it when built and removes every trace of it on leaving:

    with Cluster() as cluster, cluster.database() as db, Receiver() as receiver: ...
"""

from .checkout import ROOT, make
from .cluster import Cluster
from .database import Database
from .outboxd import Outboxd, Relay
from .pgbouncer import PgBouncer
from .ports import free_port
from .proxy import Proxy
from .receiver import Fault, Receiver, Reply, Request
from .tls import Authority
from .wait import wait_until

__all__ = [
    "ROOT", "Authority", "Cluster", "Database", "Fault", "Outboxd", "PgBouncer", "Proxy",
    "Receiver", "Relay", "Reply", "Request", "free_port", "make", "wait_until",
]
