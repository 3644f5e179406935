"""Checks an archive's manifests: by itself, against the relays' logs, and with `outboxd verify`."""

import hashlib
import re
from collections import Counter
from typing import Iterable

from harness import Outboxd
from harness.archive import Archive

_SEALED = re.compile(r"with manifest (\d+), whose SHA-256 is (\w+)")


class Chain:
    """Read once the relays have stopped.

    A directory holds one file of each number, so a fork would leave a chain that looks whole. It
    shows in the logs: a relay reports a manifest whose hash is not that of the file.
    """

    def __init__(self, archive: Archive, hosts: Iterable[Outboxd]) -> None:
        self._archive = archive
        self._texts = {path: path.read_bytes() for path in archive.manifests()}
        self._hashes = {int(path.stem): hashlib.sha256(text).hexdigest()
                        for path, text in self._texts.items()}
        self._reported = [(host.directory.name, int(number), sha256)
                          for host in hosts for relay in host.relays
                          for number, sha256 in _SEALED.findall(relay.log())]

    def summary(self) -> str:
        writers = {name for name, _, _ in self._reported}
        return (f"{len(self._archive.objects()):,} objects in the archive, sealed by "
                f"{len(writers)} relays with {len(self._hashes):,} manifests")

    def findings(self, outboxd: Outboxd) -> list[str]:
        if not self._hashes or not self._reported:
            return ["no relay has written and reported a manifest"]
        times_sealed, unchained = Counter(), []
        before: list[str] = []
        for number, (path, text) in enumerate(self._texts.items(), 1):
            lines = [line for line in text.decode().splitlines() if not line.startswith("#")]
            if int(path.stem) != number or lines[:len(before)] != before:
                unchained.append(path.name)
            times_sealed.update(line[66:] for line in lines[len(before):])
            before = [f"{self._hashes[int(path.stem)]}  {path.relative_to(self._archive.path)}"]
        wrong = {
            "manifests that do not follow the one before": unchained,
            "forked manifests, which a relay wrote and the chain lacks": [
                f"{number} of {name}" for name, number, sha256 in self._reported
                if self._hashes.get(number) != sha256],
            "objects in several manifests": [key for key, times in times_sealed.items()
                                             if times > 1],
            "objects in no manifest": [path.name for path in self._archive.unsealed()]}
        return [*(f"{len(found)} {name}, such as {found[:5]}"
                  for name, found in wrong.items() if found), *self._verify(outboxd)]

    def _verify(self, outboxd: Outboxd) -> list[str]:
        last = max(self._reported, key=lambda report: report[1])[2]
        done = outboxd.run("verify", self._archive.path, "--public-key", self._archive.public_key,
                           "--expect", last, status=None)
        report = self._archive.public_key.with_name("verify.txt")
        report.write_text(done.stdout + done.stderr)
        return [f"outboxd verify has failed; see {report}"] if done.returncode else []
