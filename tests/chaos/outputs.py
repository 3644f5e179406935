"""The destinations that are not HTTP: real servers and a directory, read back after the run."""

import gzip
import shutil
import signal
from pathlib import Path
from typing import Iterable, Iterator

from harness.archive import Archive
from harness.daemon import Daemon
from harness.nats import Nats
from harness.syslog import Rsyslog

from .events import REFUNDED, Event

# Records in the order in which they are held, and words by which a person finds them.
Holding = tuple[str, list[bytes]]

_LINES_A_HOLDING = 100


class Output:
    """Takes the events whose action is REFUNDED. What it holds stays among the evidence."""

    drops_repeats = False

    def stream(self) -> dict:
        return {**self._keys(), "filter": {"allow": [REFUNDED]}}

    def holdings(self) -> Iterator[Holding]:
        """A record keeps whatever came with it that is not as it should be, and so is altered."""
        raise NotImplementedError

    def _keys(self) -> dict:
        raise NotImplementedError


class Server(Output):
    name: str

    def __init__(self, daemon: Daemon, directory: Path) -> None:
        self.daemon, self._directory = daemon, directory

    def freeze(self) -> None:
        self.assert_alive()
        self.daemon.process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.daemon.process.send_signal(signal.SIGCONT)

    def assert_alive(self) -> None:
        assert self.daemon.running, f"{self.name} ended by itself:\n{self.daemon.log()[-4000:]}"

    def close(self) -> None:
        shutil.copyfile(self.daemon.directory / "log", self._directory / f"{self.name}.log")
        self.daemon.close()

    def _keep(self, lines: list[bytes], records: Iterable[bytes]) -> Iterator[Holding]:
        """`records` has one for each of `lines`."""
        path = self._directory / f"{self.name}.messages"
        path.write_bytes(b"".join(line + b"\n" for line in lines))
        records = list(records)
        for start in range(0, len(records), _LINES_A_HOLDING):
            yield f"{path.name} from line {start + 1}", records[start:start + _LINES_A_HOLDING]


class RelpServer(Server):
    name = "rsyslog"
    _HEADER = f"110 {Event.occurred_at} outboxd outboxd {REFUNDED} ".encode()

    def __init__(self, directory: Path) -> None:
        super().__init__(Rsyslog(tls=False), directory)
        (self.daemon.directory / "log").touch()

    def holdings(self) -> Iterator[Holding]:
        lines = self.daemon.file.read_bytes().splitlines()
        return self._keep(lines, (line[len(self._HEADER):] if line.startswith(self._HEADER)
                                  else b"with a wrong header: " + line for line in lines))

    def _keys(self) -> dict:
        return {"url": f"relp://127.0.0.1:{self.daemon.ports['relp']}"}


class NatsServer(Server):
    name = "nats"
    drops_repeats = True

    def __init__(self, directory: Path) -> None:
        super().__init__(Nats(), directory)
        self.daemon.add_stream("EVENTS", "outbox.>", duplicate_window=24 * 3600 * 10**9)

    def holdings(self) -> Iterator[Holding]:
        messages = self.daemon.messages("EVENTS")
        lines = [f"{message.subject} {message.headers.get('Nats-Msg-Id')} ".encode() + message.data
                 for message in messages]
        return self._keep(lines, (
            message.data if message.subject == f"outbox.{REFUNDED}"
            and message.headers.get("Nats-Msg-Id") == Event.ids_in(message.data) else line
            for message, line in zip(messages, lines)))

    def _keys(self) -> dict:
        return {"url": self.daemon.url}


class Disk(Output):
    """An archive that all relays write, in a folder that can go away as an unmounted disk does."""

    def __init__(self, directory: Path) -> None:
        self._mounted, self._unmounted = directory / "disk", directory / "disk-unmounted"
        self._mounted.mkdir()
        self.archive = Archive(directory / "archive")  # the keys stay within a new relay's reach
        self.archive.path = self._mounted / "archive"

    def unmount(self) -> None:
        self._mounted.rename(self._unmounted)

    def mount(self) -> None:
        self._unmounted.rename(self._mounted)

    def holdings(self) -> Iterator[Holding]:
        for path in self.archive.objects():
            yield (str(path.relative_to(self._mounted.parent)),
                   gzip.decompress(path.read_bytes()).splitlines())

    def _keys(self) -> dict:
        return self.archive.stream(seal_every="500ms")
