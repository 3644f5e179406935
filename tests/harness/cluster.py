"""A throwaway PostgreSQL server. It shares only its programs with one that the machine has."""

import atexit
import functools
import itertools
import os
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Optional

from .daemon import Daemon, clean_environment
from .database import Database
from .ports import free_port

_database_numbers = itertools.count(1)


def bindir() -> Path:
    """$PG_BINDIR, or the programs of the newest server installed."""
    if chosen := os.environ.get("PG_BINDIR"):
        return Path(chosen).resolve()
    found = [initdb.parent for initdb in Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    if not found:
        raise RuntimeError("no PostgreSQL server is installed; install one, or set PG_BINDIR")
    return max(found, key=lambda path: float(path.parent.name))


def _folder_in_memory() -> Optional[str]:
    """/dev/shm, unless it lacks room or $TMPDIR is set. Each test copies a database."""
    has_room = shutil.disk_usage("/dev/shm").free > 8 << 30
    return "/dev/shm" if has_room and "TMPDIR" not in os.environ else None


@functools.cache
def _initialized(programs: Path) -> Path:
    """A data folder as initdb leaves it. A copy of it takes a tenth of initdb's time."""
    owner = Daemon("initdb", _folder_in_memory())
    atexit.register(owner.close)
    owner._run(programs / "initdb", "--pgdata=data", "--username=postgres", "--auth=trust",
               "--encoding=UTF8", "--locale=C", "--no-sync")
    return owner.directory / "data"


class Cluster(Daemon):
    """Listens on 127.0.0.1:`port` and on a socket in `directory`, and trusts every role.

    `postgres` is the superuser; `app` may only log in, and owns each database().
    `settings` go to the server as they are. `durable` leaves fsync on, as a benchmark must.
    """

    def __init__(self, settings: Optional[dict[str, object]] = None, *, durable: bool = False,
                 primary: Optional["Cluster"] = None, port: int = 0) -> None:
        super().__init__("postgres", None if durable else _folder_in_memory())
        self.port = port or free_port()
        self.data = self.directory / "data"
        self.settings = {"listen_addresses": "127.0.0.1", "fsync": "on" if durable else "off",
                         **(settings or {})}
        with self._closed_on_failure():
            if primary:
                self._run(bindir() / "pg_basebackup", "--dbname", primary.url(), "--pgdata",
                          self.data, "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
                self.start()
            else:
                self._run("cp", "--archive", "--sparse=never", _initialized(bindir()), self.data)
                self.start()
                self.psql("CREATE ROLE app LOGIN")

    def url(self, database: str = "postgres", user: str = "postgres") -> str:
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def socket_url(self, database: str = "postgres", user: str = "postgres") -> str:
        return f"postgresql://{user}@/{database}?host={self.directory}&port={self.port}"

    def program(self, name: str) -> str:
        """The path of psql, pgbench, pg_dump and the like, of the server's own version."""
        return str(bindir() / name)

    def psql(self, script: str, database: str = "postgres", user: str = "postgres") -> str:
        """Runs a script, as the superuser by default, and returns its rows unaligned."""
        done = subprocess.run(
            [self.program("psql"), "-XqAt", "-vON_ERROR_STOP=1", self.socket_url(database, user)],
            input=script, capture_output=True, text=True, env=clean_environment())
        if done.returncode != 0:
            raise RuntimeError(f"psql failed: {done.stderr}")
        return done.stdout.strip()

    def database(self, name: str = "", options: str = "") -> Database:
        """A new, empty database. `options` end the CREATE DATABASE: "ENCODING 'LATIN1'"."""
        name = name or f"test_{next(_database_numbers)}"
        self.psql(f'CREATE DATABASE "{name}" OWNER app TEMPLATE template0 {options}')
        return Database(self, name)

    def drop_database(self, name: str) -> None:
        self.psql(f'DROP DATABASE IF EXISTS "{name}" WITH (FORCE)')

    def start(self) -> None:
        settings = {**self.settings, "port": self.port, "unix_socket_directories": self.directory}
        self._launch(bindir() / "postgres", "-D", self.data,
                     *(f"--{name}={value}" for name, value in settings.items()), ready=self._ready)

    def stop(self, mode: str = "fast") -> None:
        """`fast` is a clean shutdown; `immediate` is a crash, which the next start recovers."""
        self._end({"fast": signal.SIGINT, "immediate": signal.SIGQUIT}[mode])

    def restart(self, mode: str = "fast") -> None:
        self.stop(mode)
        self.start()

    def standby(self, settings: Optional[dict[str, object]] = None, port: int = 0) -> "Cluster":
        """A new hot standby that streams from this server; `cluster_name` names it there."""
        return Cluster({**self.settings, **(settings or {})}, primary=self, port=port)

    def promote(self) -> None:
        self._run(bindir() / "pg_ctl", "promote", "--wait", "--pgdata", self.data)

    def _ready(self) -> bool:
        # What pg_ctl reads too: the first line is the server's pid and the eighth its state.
        try:
            lines = (self.data / "postmaster.pid").read_text().splitlines()
        except FileNotFoundError:
            return False
        return (len(lines) >= 8 and lines[0] == str(self.process.pid)
                and lines[7].strip() == "ready")
