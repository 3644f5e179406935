"""A throwaway Citus cluster: a coordinator and its workers, each a Cluster of its own."""

import itertools
import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from .cluster import Cluster, bindir
from .database import Database

SETTINGS = {"shared_preload_libraries": "citus", "wal_level": "logical", "shared_buffers": "32MB",
            "citus.shard_count": 4, "citus.local_hostname": "127.0.0.1",
            "citus.node_conninfo": "sslmode=disable",
            "wal_retrieve_retry_interval": "100ms", "citus.metadata_sync_interval": "100ms"}

_database_numbers = itertools.count(1)


def is_installed() -> bool:
    """Whether the server that the tests use has the extension."""
    try:
        shared = subprocess.run([bindir() / "pg_config", "--sharedir"], capture_output=True,
                                text=True, check=True).stdout.strip()
    except FileNotFoundError:
        return False
    return (Path(shared) / "extension/citus.control").exists()


def name_of(node: Database) -> str:
    """What outboxd calls a worker."""
    return f"127.0.0.1:{node.cluster.port}"


@contextmanager
def frozen(node: Database) -> Iterator[None]:
    """Meanwhile the node's server keeps its sockets and answers nothing, like a hung machine."""
    server = node.cluster.process.pid
    os.kill(server, signal.SIGSTOP)
    children = [int(pid) for pid in
                Path(f"/proc/{server}/task/{server}/children").read_text().split()]
    try:
        for pid in children:
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in (*children, server):
            os.kill(pid, signal.SIGCONT)


class CitusServers:
    """Servers that have Citus loaded, and that tests share: a coordinator and three more."""

    def __init__(self) -> None:
        self.servers: list[Cluster] = []
        try:
            for _ in range(4):
                self._add()
        except BaseException:
            self.close()
            raise

    def _add(self) -> None:
        self.servers.append(server := Cluster(SETTINGS))
        server.psql("CREATE DATABASE with_citus")
        server.psql("CREATE EXTENSION citus", "with_citus")
        # Ends Citus's own session there, which would keep the database from being copied.
        server.psql("ALTER DATABASE with_citus ALLOW_CONNECTIONS false;"
                    "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                    "WHERE datname = 'with_citus'")

    def close(self) -> None:
        for server in self.servers:
            server.close()

    def __enter__(self) -> "CitusServers":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Citus:
    """A new database on each server. `workers` are two; `spare` has not joined."""

    def __init__(self, servers: CitusServers) -> None:
        name = f"citus_{next(_database_numbers)}"
        self.databases = [Database(server, name) for server in servers.servers]
        for server in servers.servers:
            server.psql(f"CREATE DATABASE {name} OWNER app TEMPLATE with_citus")
        self.coordinator, *self.workers, self.spare = self.databases
        self.call("citus_set_coordinator_host", self.coordinator)
        for worker in self.workers:
            self.call("citus_add_node", worker)

    def call(self, function: str, node: Database, *more: object) -> None:
        """Calls one of Citus's functions that take a node's host and port, as the superuser."""
        self.coordinator.execute(f"SELECT {function}('127.0.0.1', %s{', %s' * len(more)})",
                                 node.cluster.port, *more, user="postgres")

    def shard_of(self, table: str, key: object) -> tuple[int, Database]:
        """The shard that holds the rows with this value of the distribution column; its node."""
        ((shard, port),) = self.coordinator.query(
            "SELECT shardid, nodeport FROM pg_dist_shard_placement "
            "WHERE shardid = get_shard_id_for_distribution_column(%s, %s)", table, key)
        return shard, next(node for node in self.databases if node.cluster.port == port)

    def key_on(self, table: str, node: Database) -> int:
        """A value of the distribution column whose rows are on this node."""
        return next(key for key in range(1, 100) if self.shard_of(table, key)[1] is node)

    def move(self, table: str, key: object, target: Database, mode: str = "block_writes") -> None:
        shard, source = self.shard_of(table, key)
        self.coordinator.execute(
            "SELECT citus_move_shard_placement(%s, '127.0.0.1', %s, '127.0.0.1', %s, %s)",
            shard, source.cluster.port, target.cluster.port, mode, user="postgres")

    def close(self) -> None:
        for node in self.databases:
            if not node.cluster.running:
                node.cluster.start()
        for node in self.databases:
            # Or Citus could open a session of its own while the database is being dropped.
            node.cluster.psql(f"ALTER DATABASE {node.name} ALLOW_CONNECTIONS false")
            node.close()

    def __enter__(self) -> "Citus":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
