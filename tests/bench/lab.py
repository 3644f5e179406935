"""What every measure works with: the options, a PostgreSQL server, backlogs and interleaving."""
import itertools
import sys
import time
from contextlib import contextmanager
from functools import cached_property

import psutil
from harness import Cluster, Database

from . import events
from .receiver import Receiver, listen_on_all_loopback
from .results import FIGURES, number

# No checkpoint falls inside a run by chance. All else is PostgreSQL's default.
SERVER_SETTINGS = {"shared_buffers": "1GB", "max_wal_size": "8GB", "checkpoint_timeout": "1h"}


class Lab:
    def __init__(self, options):
        self.options = options
        self.cluster = Cluster(SERVER_SETTINGS, durable=True)
        self.version = self.cluster.psql("SHOW server_version").split()[0]
        self.tuning = {}
        self._backlogs = {}
        self._copies = itertools.count()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cluster.close()

    def size(self, events):
        return max(1000, round(events * self.options.scale))

    def seconds(self, seconds):
        return max(1, round(seconds * self.options.scale))

    def streams(self, streams):
        return max(2, round(streams * self.options.scale))

    def receiver(self, serials, delay_ms=0, copies=1, listener=None, certificate=()):
        return Receiver(self.options.receiver, serials, delay_ms, copies, listener, certificate)

    @cached_property
    def shared_listener(self):
        """For one receiver after another, so that the URLs in a backlog's copies stay right."""
        return listen_on_all_loopback()

    def empty(self, contender):
        """A new database with the contender's tables."""
        db = self.cluster.database()
        db.psql(events.sql("events"))
        contender.install(self, db)
        return db

    def backlog(self, contender, count, fill=events.fill):
        """A new database that `fill` has put `count` events in.

        Filling is slower than draining, so each backlog is made once and its files are copied.
        """
        key = (contender.layout, count, fill)
        if key not in self._backlogs:
            self._backlogs[key] = db = self.empty(contender)
            fill(self, contender, db, count)
            db.execute("VACUUM ANALYZE", user="postgres")
        name = f"copy_{next(self._copies)}"
        strategy = "" if self.version.startswith("14.") else "STRATEGY file_copy"
        self.cluster.psql(
            f"CREATE DATABASE {name} OWNER app TEMPLATE {self._backlogs[key].name} {strategy}")
        return Database(self.cluster, name)

    def database_cpu_seconds(self):
        """Of every process that the server has, or has had."""
        server = psutil.Process(self.cluster.process.pid)
        while True:
            before = server.cpu_times()
            try:
                living = sum(sum(child.cpu_times()[:2]) for child in server.children())
            except psutil.NoSuchProcess:
                continue
            if server.cpu_times()[2:4] == before[2:4]:  # no process ended meanwhile
                return living + sum(before[:4])

    def wal_bytes(self):
        return int(self.cluster.psql("SELECT pg_current_wal_insert_lsn() - '0/0'"))

    @contextmanager
    def database_cost(self, count):
        """Yields a dict that, after the block, holds what each of its events cost the server."""
        cost, wal, cpu = {}, self.wal_bytes(), self.database_cpu_seconds()
        yield cost
        cost["database_cpu"] = (self.database_cpu_seconds() - cpu) / count * 1e6
        cost["wal"] = (self.wal_bytes() - wal) / count

    def wanted(self, name):
        """A run's name starts with its contender's: "outboxd, ordered"."""
        return not self.options.contenders or name.split(",")[0] in self.options.contenders

    def interleave(self, trials, repeats=3):
        """Runs each trial in turn, again and again, so that a slow minute hits all alike.

        A trial is a function that returns figures. Returns the runs that a Result takes.
        The option --repeats overrides `repeats`.
        """
        runs = {name: {} for name in trials if self.wanted(name)}
        for repeat in range(self.options.repeats or repeats):
            for name in reversed(runs) if repeat % 2 else runs:
                for figure, value in reported(name, trials[name]).items():
                    runs[name].setdefault(figure, []).append(value)
        return runs

    def fastest(self, setting, choices, trial):
        """The choice that gives `trial` its highest rate; the best two get a second run."""
        def rate(choice):
            return reported(f"trying {setting} = {choice}", lambda: trial(choice))["rate"]

        if setting not in self.tuning:
            rates = {choice: rate(choice) for choice in choices}
            self.tuning[setting] = max(sorted(choices, key=rates.get)[-2:],
                                       key=lambda choice: rates[choice] + rate(choice))
        return self.tuning[setting]


def reported(name, trial):
    began = time.monotonic()
    figures = trial()
    text = "; ".join(f"{FIGURES[figure]} {number(value)}" for figure, value in figures.items())
    print(f"  [{time.monotonic() - began:3.0f} s] {name}: {text}", file=sys.stderr)
    return figures
