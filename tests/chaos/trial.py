"""One run: start everything, produce under the planned faults, let it settle, and count."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from harness.routines import run_between_statements

from .audit import Audit, audit, audit_endpoint, total
from .chain import Chain
from .customers import Customers
from .destination import STREAMS, Destination, Ledger, admitted
from .events import BULK_PRODUCERS, Event
from .evidence import Evidence, Journal
from .faults import RELAYS, Planned
from .outputs import Disk, NatsServer, Output, RelpServer
from .processes import CONTEXT
from .producers import ORDERS, Bulk, Order, Stepwise
from .relays import PATIENCE, Host
from .route import open_route
from .servers import Servers, url_of

# In every other second, a routine now and then stalls between two statements, as on a busy server.
# Without it, a commit falls between two given statements once in thousands of transactions.
STALL = """
    IF random() < 0.2 AND date_part('epoch', clock_timestamp())::bigint % 2 = 0 THEN
        PERFORM pg_sleep(0.002);
    END IF;"""


class Load(NamedTuple):
    events: int  # of the bulk producers
    transactions: int  # of the stepwise producers
    groups: int  # of stepwise producers
    seconds: float  # 0: as fast as they can

    def __str__(self) -> str:
        return (f"{self.events:,} events in bulk and {self.transactions:,} stepwise transactions"
                + (f" over {self.seconds:g} s" if self.seconds else ""))


class Trial(ExitStack):
    """`directory` gets the files that evidence.py lists.

    A `basic` trial has no tenant, no endpoint and no output but HTTP, so version 0.1 can run it.
    """

    def __init__(self, binary: Path, directory: Path, seed: int, plan: list[Planned],
                 stalls: bool, basic: bool) -> None:
        super().__init__()
        self.stalls, self.basic = stalls, basic
        self.binary, self.directory, self.seed, self.plan = binary, directory, seed, plan
        self.inflicted: list[str] = []
        self.stuck: dict[str, int] = {}
        self._given_up = CONTEXT.Event()

    def run(self, load: Load) -> dict[str, Audit]:
        self._start(load)
        self._produce(load)
        self._settle()
        if not self.basic:
            self._await_seals()
        for host in self.hosts.values():
            host.terminate()
        return self._audit()

    def summary(self) -> str:
        kinds = ", ".join(f"{count} {kind}"
                          for kind, count in sorted(Counter(self.inflicted).items()))
        counts = [producer.counts for producer in self.producers]
        return (f"{sum(group.progress for group in self.stepwise):,} stepwise transactions, "
                f"{sum(each.rolled_back for each in counts):,} events rolled back, "
                f"{sum(each.late for each in counts):,} committed late\n"
                + ("" if self.basic else f"{self.customers.summary()}\n{self.chain.summary()}\n")
                + f"{len(self.inflicted)} faults{kinds and ': '}{kinds}")

    def _start(self, load: Load) -> None:
        self.timeline = self.enter_context(closing(Journal(self.directory / "faults.log")))
        self.requests = self.enter_context(closing(Journal(self.directory / "requests.log")))
        self.servers = self.enter_context(Servers(self.directory))
        self.servers.start()
        self.destination = self.enter_context(Destination(self.requests))
        self.outputs = {} if self.basic else self._start_outputs()
        streams = {name: output.stream() for name, output in self.outputs.items()}
        self.hosts = {
            name: self.enter_context(Host(self.directory / name, self.binary,
                                          open_route(self, self.servers.ports),
                                          self.destination.url, streams, faults=bool(self.plan),
                                          has_endpoints=not self.basic))
            for name in (f"relay-{number + 1}" for number in range(RELAYS))}
        self.hosts["relay-1"].run("migrate")
        self.servers.db.execute(ORDERS)
        if self.basic:  # the producers' statement names it
            self.servers.db.execute("ALTER TABLE outbox.events ADD IF NOT EXISTS tenant text")
        if self.stalls:
            run_between_statements(self.servers.db, STALL)
        for host in self.hosts.values():
            host.launch()
        url = url_of(self.servers.ports)
        self.bulk = [Bulk(number, url, self.seed) for number in range(BULK_PRODUCERS)]
        self.stepwise = [Stepwise(group, url, self.seed, tenants=not self.basic)
                         for group in range(load.groups)]
        self.producers = [producer for workload in self.bulk + self.stepwise
                          for producer in workload.producers]
        if not self.basic:
            self.customers = Customers(self.producers, self.destination.endpoints, url,
                                       self.destination.url, self.seed)

    def _start_outputs(self) -> dict[str, Output]:
        self.disk = Disk(self.directory)
        return {"relp": self.enter_context(closing(RelpServer(self.directory))),
                "archive": self.disk,
                "nats": self.enter_context(closing(NatsServer(self.directory)))}

    def _produce(self, load: Load) -> None:
        victims = {"database": self.servers, "receiver": self.destination, **self.hosts,
                   **self.outputs}
        faults_over, produced = CONTEXT.Event(), threading.Event()
        quotas = {workload: -(-amount // len(workloads))
                  for workloads, amount in [(self.bulk, load.events),
                                            (self.stepwise, load.transactions)]
                  for workload in workloads}
        with ThreadPoolExecutor(len(victims) + len(quotas) + 1) as pool:
            try:
                torments = [pool.submit(self._torment, name, victim, load.events)
                            for name, victim in victims.items()]
                producing = [pool.submit(workload.run, quota, load.seconds, faults_over,
                                         self._given_up)
                             for workload, quota in quotas.items()]
                changing = [] if self.basic else [
                    pool.submit(self.customers.run, produced, self._given_up)]
                for task in as_completed([*torments, *producing, *changing]):
                    task.result()
                    if all(torment.done() for torment in torments):
                        faults_over.set()
                        if all(workload.done() for workload in producing):
                            produced.set()
            finally:
                produced.set()
                self._given_up.set()

    def _torment(self, name: str, victim: object, events: int) -> None:
        for fault in (fault for fault in self.plan if fault.victim == name):
            while sum(workload.progress for workload in self.bulk) < fault.share * events:
                if self._given_up.wait(0.05):
                    return
            if self._given_up.wait(fault.delay):
                return
            self.timeline.write(f"{name} {fault.inflict.__name__} begins")
            fault.inflict(victim, fault.choose)
            self.timeline.write(f"{name} {fault.inflict.__name__} ends")
            self.inflicted.append(fault.inflict.__name__)

    def _settle(self) -> None:
        backlogs = "SELECT stream, pending FROM outbox.stream_health WHERE pending > 0"
        if not self.basic:
            self.servers.db.execute("UPDATE outbox.endpoints SET paused = false")
            backlogs += (" UNION ALL SELECT endpoint, pending FROM outbox.endpoint_health"
                         " WHERE pending > 0")
        least, since = float("inf"), time.monotonic()
        while pending := dict(self.servers.db.query(backlogs)):
            if sum(pending.values()) < least:
                least, since = sum(pending.values()), time.monotonic()
            elif time.monotonic() - since > PATIENCE:
                self.stuck = pending
                return
            for host in self.hosts.values():
                host.assert_alive()
            # A refused event is dead only once the destination has accepted another.
            if any(ledger.refused_last and stream in pending
                   for stream, ledger in self.destination.ledgers.items()):
                self.bulk[0].commit_flagged()
            time.sleep(0.25)

    def _await_seals(self) -> None:
        """While the relays run, since a stop that meets shutdown_timeout may not seal."""
        deadline = time.monotonic() + PATIENCE
        while self.disk.archive.unsealed() and time.monotonic() < deadline:
            time.sleep(0.25)

    def _read_back(self, stream: str, output: Output) -> Ledger:
        ledger = Ledger(refuses_poison=False)
        for place, records in output.holdings():
            ledger.hold(records)
            self.requests.write(f"{stream} is held in {place}: {Event.ids_in(b''.join(records))}")
        return ledger

    def _audit(self) -> dict[str, Audit]:
        db = self.servers.db
        orders = set(map(Order._make, db.query("SELECT producer, first, count FROM orders")))
        assert all(orders.issuperset(producer.acknowledged) for producer in self.producers), (
            "the database lost a commit, so this run says nothing about the relays")
        committed = {event for order in orders for event in order.events}
        evidence = Evidence(db, self.producers, self.requests)
        audits = {}
        streams = [
            *((name, keys, self.destination.ledgers[name], False)
              for name, keys in STREAMS.items()),
            *((name, output.stream(), self._read_back(name, output), output.drops_repeats)
              for name, output in self.outputs.items())]
        for stream, keys, ledger, drops_repeats in streams:
            dead = db.column("SELECT event_id FROM outbox.dead_letters WHERE stream = %s", stream)
            audits[stream] = audit(
                ledger, admitted(keys, committed), set(map(Event.named, dead)),
                ordered="ordered" in keys, may_repeat=bool(self.plan) and not drops_repeats)
            if audits[stream].cases:
                evidence.write(self.directory / "evidence.txt", stream, audits[stream].cases)
        if not self.basic:
            self.chain = Chain(self.disk.archive, self.hosts.values())
            audits["archive"].findings += self.chain.findings(self.hosts["relay-1"])
            audits.update(self._audit_endpoints({event for event in committed if event.tenant},
                                                evidence))
        for stream, pending in self.stuck.items():
            audits[stream if stream in audits else "living endpoints"].findings.append(
                f"{pending} of {stream} stuck for {PATIENCE} s without a fault")
        return audits

    def _audit_endpoints(self, committed: set[Event], evidence: Evidence) -> dict[str, Audit]:
        living, deleted = {}, {}
        for name, endpoint in self.customers.created.items():
            lives = self.customers.living.get(endpoint.id) is endpoint
            (living if lives else deleted)[name] = result = audit_endpoint(
                self.destination.ledger_of(endpoint), endpoint, committed, living=lives,
                may_repeat=bool(self.plan))
            if result.cases:
                evidence.write(self.directory / "evidence.txt", name, result.cases)
        return {"living endpoints": total(living), "deleted endpoints": total(deleted)}
