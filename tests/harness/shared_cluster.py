"""The server that tests share. Making databases and schemas is most of its work, so it copies."""

import itertools
from contextlib import closing
from typing import Callable

import psycopg2

from .cluster import Cluster
from .database import Database

_TEMPLATE, _SPARE = "migrated", "spare"
# It grows whenever a transaction that has written ends, in any database.
_WRITES = "pg_snapshot_xmax(pg_current_snapshot())::text"


class SharedCluster(Cluster):
    """For one test at a time, and never to be stopped.

    `schema` returns the SQL that creates outboxd's schema. It is run once, in a template.
    """

    def __init__(self, schema: Callable[[], str]) -> None:
        super().__init__({"max_connections": 200})
        self._schema = schema
        self._connection = psycopg2.connect(self.socket_url())
        self._connection.autocommit = True
        # The only strategy before PostgreSQL 15, and the cheaper one without fsync.
        self._strategy = "STRATEGY FILE_COPY" if self._connection.server_version >= 150000 else ""
        self._numbers = itertools.count(1)
        self._has_template = self._has_spare = False
        self._untouched: tuple = ()  # the latest database, and _WRITES just after its creation

    def database(self, name: str = "", options: str = "") -> Database:
        if name or options:
            return super().database(name, options)
        name = f"shared_{next(self._numbers)}"
        if self._has_spare:
            self._execute(f"ALTER DATABASE {_SPARE} RENAME TO {name}")
            self._has_spare = False
        else:
            self._copy("template0", name)
        self._untouched = (name, *self._execute(f"SELECT {_WRITES}"))
        return Database(self, name, reuse_connection=True)

    def add_schema(self, name: str) -> None:
        """Puts a copy of the template in the place of an empty database, or does nothing.

        It does nothing once anybody is connected, or anything has been written on the server,
        since that may be what the test wants `migrate` to meet.
        """
        writes, in_use = self._execute(
            f"SELECT {_WRITES}, EXISTS (SELECT FROM pg_stat_activity WHERE datname = %s)", name)
        if in_use or (name, writes) != self._untouched:
            return
        if not self._has_template:
            self._copy("template0", _TEMPLATE)
            self.psql(self._schema(), _TEMPLATE, "app")
            # Or autovacuum would change the template at some time during the run.
            self.psql("SELECT pg_stat_reset()", _TEMPLATE)
            self._has_template = True
        self._execute(f"ALTER DATABASE {name} RENAME TO {_SPARE}")
        self._has_spare = True
        self._copy(_TEMPLATE, name)

    def drop_database(self, name: str) -> None:
        self._execute(f'DROP DATABASE IF EXISTS "{name}" WITH (FORCE)')

    def _copy(self, template: str, name: str) -> None:
        self._execute(f"CREATE DATABASE {name} OWNER app TEMPLATE {template} {self._strategy}")

    def _execute(self, sql: str, *parameters: object) -> tuple:
        with closing(self._connection.cursor()) as cursor:
            cursor.execute(sql, parameters or None)
            return cursor.fetchone() if cursor.description else ()
