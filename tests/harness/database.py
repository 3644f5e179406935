"""One database of a Cluster, as its owner sees it."""

import json
import re
import select
import subprocess
from collections import deque, namedtuple
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Any, Iterator

if TYPE_CHECKING:
    from .cluster import Cluster

# One statement that neither changes nor reads the state of its session.
_STATELESS = re.compile(r"\s*(SELECT|INSERT|UPDATE|DELETE|WITH)\b"
                        r"(?!.*(;|set_config|advisory|pg_stat_xact))", re.DOTALL)


class Database:
    """Statements run as `app`, the owner and no superuser, unless `user` names another role.

    Calls work from any thread and after a restart. Each has a connection of its own, unless
    `reuse_connection` lets plain queries take over the last one: a new backend costs far more
    than most of them.
    Parameters are psycopg2's: db.scalar("SELECT %s + %s", 1, 2).
    """

    def __init__(self, cluster: "Cluster", name: str, reuse_connection: bool = False) -> None:
        self.cluster = cluster
        self.name = name
        self._idle: deque[Any] = deque(maxlen=int(reuse_connection))
        self._connections: list[Any] = []

    @property
    def url(self) -> str:
        return self.url_for()

    def url_for(self, user: str = "app", port: int = 0) -> str:
        """The URL for another role, or through the port of a Proxy or a PgBouncer."""
        return f"postgresql://{user}@127.0.0.1:{port or self.cluster.port}/{self.name}"

    def connect(self, user: str = "app", autocommit: bool = False):
        """A psycopg2 connection, for holding a transaction open. close() closes it too."""
        self._connections.append(connection := self._open(user, autocommit))
        return connection

    def query(self, sql: str, *parameters: object, user: str = "app") -> list[tuple]:
        """Runs and commits a statement, and returns its rows, if any."""
        with self._cursor(sql, user) as cursor:
            cursor.execute(sql, parameters or None)
            return cursor.fetchall() if cursor.description else []

    execute = query

    def named_rows(self, sql: str, *parameters: object) -> list[Any]:
        """Like query(), with the columns as attributes."""
        with self._cursor(sql, "app") as cursor:
            cursor.execute(sql, parameters or None)
            row = namedtuple("Row", [column.name for column in cursor.description])
            return list(map(row._make, cursor))

    def column(self, sql: str, *parameters: object, user: str = "app") -> list:
        return [row[0] for row in self.query(sql, *parameters, user=user)]

    def scalar(self, sql: str, *parameters: object, user: str = "app") -> Any:
        (value,) = self.column(sql, *parameters, user=user)
        return value

    def psql(self, script: str, user: str = "app") -> str:
        self._idle.clear()
        return self.cluster.psql(script, self.name, user)

    def dump(self, *options: str) -> str:
        """What pg_dump prints with these options, less owners and what differs in every dump."""
        text = subprocess.run([self.cluster.program("pg_dump"), "--no-owner", *options, self.url],
                              check=True, capture_output=True, text=True).stdout
        return re.sub(r"(?m)^\\(un)?restrict .*$", "", text)

    def role(self, name: str) -> str:
        """Creates a role that may log in and nothing else, and returns its full name."""
        role = f"{self.name}_{name}"
        self.cluster.psql(f'CREATE ROLE "{role}" LOGIN')
        return role

    def emit(self, count: int = 1, action: str = "test.event", payload: object = None,
             **columns: object) -> list[str]:
        """Commits `count` events and returns their ids, in order.

        The payload is {"n": 1}, {"n": 2} and so on, unless given: a str is JSON text already.
        """
        columns = {"action": action, **columns}
        if payload is not None:
            columns["payload"] = payload if isinstance(payload, str) else json.dumps(payload)
        values = {"payload": "json_build_object('n', n)", **dict.fromkeys(columns, "%s")}
        parameters = [columns[name] for name in values if name in columns]
        return self.column(
            f"INSERT INTO outbox.events ({', '.join(values)}) SELECT {', '.join(values.values())} "
            "FROM generate_series(1, %s) n RETURNING id", *parameters, count)

    def close(self) -> None:
        self._idle.clear()
        for connection in self._connections:
            connection.close()
        if self.cluster.running:
            self.cluster.drop_database(self.name)

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _cursor(self, sql: str, user: str) -> Iterator[Any]:
        reusable = user == "app" and _STATELESS.match(sql)
        if not reusable:
            self._idle.clear()  # the statement may change what a session begins with
        with ExitStack() as stack:
            connection = stack.enter_context(
                closing(reusable and self._take_idle() or self._open(user, autocommit=True)))
            yield connection.cursor()
            if reusable and self._idle.maxlen:
                stack.pop_all()
                self._idle.append(connection)

    def _take_idle(self):
        try:
            connection = self._idle.pop()
        except IndexError:
            return None
        # An idle backend sends something only when it ends.
        poll = select.poll()
        poll.register(connection, select.POLLIN)
        return None if poll.poll(0) else connection

    def _open(self, user: str, autocommit: bool):
        import psycopg2  # here, so that the demo runs without it

        connection = psycopg2.connect(self.cluster.socket_url(self.name, user),
                                      client_encoding="UTF8")
        connection.autocommit = autocommit
        return connection
