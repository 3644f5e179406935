"""A primary and its synchronous standby, on two ports that outlast a failover."""

from contextlib import ExitStack
from pathlib import Path
from typing import Iterable

from harness import Cluster, Database

NAME = "shop"
# Frequent checkpoints keep recovery short, and so the faults many.
_SETTINGS = {"cluster_name": "chaos", "max_wal_size": "128MB", "wal_keep_size": "128MB",
             "wal_retrieve_retry_interval": "100ms", "autovacuum_naptime": "5s",
             "track_commit_timestamp": "on", "log_timezone": "UTC", "max_connections": 300,
             # Only processes crash here, so no page is ever torn.
             "full_page_writes": "off", "wal_init_zero": "off", "default_statistics_target": 10}


def url_of(ports: Iterable[int]) -> str:
    return f"postgresql://app@{','.join(f'127.0.0.1:{port}' for port in ports)}/{NAME}"


class Servers(ExitStack):
    """The standby is synchronous, since a failover must not itself lose what was committed.

    Each server leaves its log in `directory`.
    """

    def __init__(self, directory: Path) -> None:
        super().__init__()
        self._directory = directory
        self._closed = 0
        self._clusters: list[Cluster] = []
        self._primary = 0
        self.callback(lambda: [self._close(cluster) for cluster in self._clusters])

    def start(self) -> None:
        self._clusters.append(primary := Cluster(_SETTINGS))
        primary.database(NAME)
        primary.psql("ALTER SYSTEM SET synchronous_standby_names = chaos; SELECT pg_reload_conf()")
        self._clusters.append(primary.standby())

    @property
    def primary(self) -> Cluster:
        return self._clusters[self._primary]

    @property
    def db(self) -> Database:
        return Database(self.primary, NAME)

    @property
    def ports(self) -> list[int]:
        return [cluster.port for cluster in self._clusters]

    def fail_over(self) -> None:
        """Crashes the primary, promotes the standby, and builds a new one in the vacant place."""
        # A restart shows commits that the standby has not yet got. This one waits for them all.
        self.primary.psql("CREATE TABLE barrier (); DROP TABLE barrier")
        vacant = self._primary
        self._close(self.primary)
        self._primary = 1 - vacant
        self.primary.promote()
        self._clusters[vacant] = self.primary.standby(port=self.ports[vacant])

    def _close(self, cluster: Cluster) -> None:
        if cluster.directory.exists():
            self._closed += 1
            (self._directory / f"postgres-{self._closed}.log").write_text(cluster.log())
        cluster.close()
