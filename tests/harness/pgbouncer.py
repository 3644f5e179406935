"""PgBouncer in transaction mode, in front of a Cluster."""

import os
import shutil
import signal

from .cluster import Cluster
from .daemon import Daemon
from .ports import free_port


class PgBouncer(Daemon):
    """Pools every database of `cluster` as `app`; connect to db.url_for(port=bouncer.port).

    Server connections are used in turn, so that relying on a session's state fails soon.
    """

    def __init__(self, cluster: Cluster, **settings: object) -> None:
        super().__init__("pgbouncer")
        self.port = free_port()
        settings = {"listen_addr": "127.0.0.1", "listen_port": self.port, "unix_socket_dir": "",
                    "auth_type": "any", "pool_mode": "transaction", "server_round_robin": 1,
                    **settings}
        (self.directory / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={cluster.port} user=app\n[pgbouncer]\n"
            + "".join(f"{name} = {value}\n" for name, value in settings.items()))
        self._starts = 0
        with self._closed_on_failure():
            self.start()

    def start(self) -> None:
        program = shutil.which("pgbouncer", path=os.environ["PATH"] + ":/usr/sbin") or "pgbouncer"
        self._starts += 1
        self._launch(program, "pgbouncer.ini",
                     ready=lambda: self.log().count("process up") == self._starts)

    def stop(self) -> None:
        self._end(signal.SIGKILL)

    def close(self) -> None:
        self.stop()
        super().close()
