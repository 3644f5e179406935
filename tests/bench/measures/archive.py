"""A backlog goes to a signed archive in a directory."""
import gzip
import tempfile
import time
from pathlib import Path

from harness.archive import Archive

from ..outputs import POLL_SECONDS, Server, compare
from ..receiver import Failure

QUIET_SECONDS = 2


class Directory(Server):
    def __init__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="outboxd-archive-")
        self._archive = Archive(Path(self._folder.name) / "archive")
        self.settings = self._archive.stream(seal_every="1s")
        self.url = self.settings.pop("url")
        self._counts = {}

    @property
    def count(self):
        for path in self._archive.objects():
            if path not in self._counts:
                self._counts[path] = gzip.decompress(path.read_bytes()).count(b"\n")
        return sum(self._counts.values())

    def wait_for(self, events, relay, or_more=False):
        """Reading the objects would take a core from the relay, so it waits until none come."""
        hours, last = "2*/*/*/*", None
        self._seen_at = time.monotonic()
        while time.monotonic() - self._seen_at < QUIET_SECONDS:
            time.sleep(POLL_SECONDS)
            relay.require_running()
            changed = [hour.stat().st_mtime_ns for hour in self._archive.path.glob(hours)]
            if changed != last:
                last, self._seen_at = changed, time.monotonic()
        if self.count < events or (self.count > events and not or_more):
            raise Failure(f"{self.count} events arrived, not {events}\n{relay.log()}")

    def close(self):
        self._folder.cleanup()


def measure(lab):
    return compare(lab, "an archive in a directory", Directory, lab.size(500_000))
