"""What the tests' real servers share: a private folder, and a refusal to run as root."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator, Optional

from .wait import wait_until


def clean_environment() -> dict[str, str]:
    """This process's environment, less what could lead a program to somebody's real database
    or AWS account."""
    return {name: value for name, value in os.environ.items()
            if not name.startswith(("PG", "OUTBOXD_", "AWS_"))}


class Daemon:
    """A server in a temporary folder of its own, run as `nobody` when we are root."""

    def __init__(self, name: str, parent: Optional[str] = None) -> None:
        self.name = name
        self.directory = Path(tempfile.mkdtemp(prefix=f"outboxd-{name}-", dir=parent))
        self.process: Optional[subprocess.Popen] = None
        self._options: dict[str, Any] = {"cwd": self.directory, "env": clean_environment(),
                                         "stdin": subprocess.DEVNULL}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.directory, nobody.pw_uid, nobody.pw_gid)
            self._options.update(user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[])

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def log(self) -> str:
        return (self.directory / "log").read_text(errors="replace")

    def close(self) -> None:
        self._end(signal.SIGQUIT)
        shutil.rmtree(self.directory, ignore_errors=True)

    def __enter__(self):
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _closed_on_failure(self) -> Iterator[None]:
        """For a constructor: its caller gets no object to close if it raises."""
        try:
            yield
        except BaseException:
            self.close()
            raise

    def _run(self, *command: object) -> None:
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True,
                              **self._options)
        if done.returncode != 0:
            raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")

    def _launch(self, *command: object, ready: Callable[[], bool]) -> None:
        with open(self.directory / "log", "ab") as log:
            self.process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log,
                                            **self._options)
        wait_until(lambda: not self.running or ready(), f"{self.name} to start", timeout=180)
        if not self.running:
            raise RuntimeError(f"{self.name} did not start:\n{self.log()[-4000:]}")

    def _end(self, how: signal.Signals) -> None:
        if self.running:
            self.process.send_signal(how)
            self.process.wait(180)
