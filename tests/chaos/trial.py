"""One run: start everything, produce under the planned faults, let it settle, and count."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path

from .audit import Audit, audit
from .destination import STREAMS, Destination, admits
from .events import Event
from .faults import RELAYS, Planned
from .producers import ORDERS, PRODUCERS, Producer, events_of
from .relays import Host
from .route import open_route
from .servers import Servers, url_of

# Once the faults are over, a backlog that does not shrink for this many seconds is stuck.
PATIENCE = 30


class Trial(ExitStack):
    """`directory` gets the relays' files and logs, and a timeline of the faults."""

    def __init__(self, binary: Path, directory: Path, seed: int, plan: list[Planned]) -> None:
        super().__init__()
        self.binary, self.directory, self.seed, self.plan = binary, directory, seed, plan
        self.inflicted: list[str] = []
        self.stuck: dict[str, int] = {}
        self._given_up = threading.Event()

    def run(self, events: int, seconds: float) -> dict[str, Audit]:
        self._start()
        self._produce(events, seconds)
        self._settle()
        for host in self.hosts.values():
            host.terminate()
        return self._audit()

    def summary(self) -> str:
        kinds = ", ".join(f"{count} {kind}"
                          for kind, count in sorted(Counter(self.inflicted).items()))
        return (f"{sum(producer.rolled_back for producer in self.producers):,} events rolled back, "
                f"{sum(producer.late for producer in self.producers):,} committed late\n"
                f"{len(self.inflicted)} faults{kinds and ': '}{kinds}")

    def _start(self) -> None:
        self.servers = self.enter_context(Servers())
        self.servers.start()
        self.destination = self.enter_context(Destination())
        self.hosts = {
            name: self.enter_context(Host(self.directory / name, self.binary,
                                          open_route(self, self.servers.ports),
                                          self.destination.url, faults=bool(self.plan)))
            for name in (f"relay-{number + 1}" for number in range(RELAYS))}
        self.hosts["relay-1"].run("migrate")
        self.servers.db.execute(ORDERS)
        for host in self.hosts.values():
            host.launch()
        url = url_of(self.servers.ports)
        self.producers = [Producer(number, url, self.seed) for number in range(PRODUCERS)]

    def _produce(self, events: int, seconds: float) -> None:
        victims = {"database": self.servers, "receiver": self.destination, **self.hosts}
        faults_over = threading.Event()
        with ThreadPoolExecutor(len(victims) + PRODUCERS) as pool:
            try:
                torments = [pool.submit(self._torment, name, victim, events)
                            for name, victim in victims.items()]
                producing = [pool.submit(producer.run, -(-events // PRODUCERS), seconds,
                                         faults_over, self._given_up)
                             for producer in self.producers]
                for task in as_completed(torments + producing):
                    task.result()
                    if all(torment.done() for torment in torments):
                        faults_over.set()
            finally:
                self._given_up.set()

    def _torment(self, name: str, victim: object, events: int) -> None:
        for fault in (fault for fault in self.plan if fault.victim == name):
            while sum(producer.committed for producer in self.producers) < fault.share * events:
                if self._given_up.wait(0.05):
                    return
            if self._given_up.wait(fault.delay):
                return
            with open(self.directory / "faults.log", "a") as timeline:
                print(time.strftime("%T", time.gmtime()), name, fault.inflict.__name__,
                      file=timeline)
            fault.inflict(victim, fault.choose)
            self.inflicted.append(fault.inflict.__name__)

    def _settle(self) -> None:
        least, since = float("inf"), time.monotonic()
        while pending := dict(self.servers.db.query(
                "SELECT stream, pending FROM outbox.stream_health WHERE pending > 0")):
            if sum(pending.values()) < least:
                least, since = sum(pending.values()), time.monotonic()
            elif time.monotonic() - since > PATIENCE:
                self.stuck = pending
                return
            for host in self.hosts.values():
                host.assert_alive()
            # A refused event is dead only once the destination has accepted another.
            if any(self.destination.ledgers[stream].refused_last for stream in pending):
                self.producers[0].commit_flagged()
            time.sleep(0.25)

    def _audit(self) -> dict[str, Audit]:
        db = self.servers.db
        orders = set(db.query("SELECT producer, first, count FROM orders"))
        assert all(orders.issuperset(producer.acknowledged) for producer in self.producers), (
            "the database lost a commit, so this run says nothing about the relays")
        committed = [event for order in orders for event in events_of(order)]
        audits = {}
        for stream, keys in STREAMS.items():
            dead = db.column("SELECT event_id FROM outbox.dead_letters WHERE stream = %s", stream)
            audits[stream] = audit(
                self.destination.ledgers[stream],
                {event for event in committed if admits(stream, event)},
                set(map(Event.named, dead)), ordered="ordered" in keys, faults=bool(self.plan))
        for stream, pending in self.stuck.items():
            audits[stream].findings.append(f"{pending} stuck for {PATIENCE} s without a fault")
        return audits
