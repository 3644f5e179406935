"""An archive in a directory, with its keys, read back without outboxd."""

import gzip
import json
import subprocess
from pathlib import Path
from typing import Any

from .checkout import ROOT


def make_keys(path: Path) -> tuple[Path, Path]:
    """Writes PATH.key and PATH.pub."""
    private, public = path.with_suffix(".key"), path.with_suffix(".pub")
    subprocess.run(["openssl", "genpkey", "-algorithm", "ed25519", "-out", private], check=True)
    subprocess.run(["openssl", "pkey", "-in", private, "-pubout", "-out", public], check=True)
    return private, public


def preload_slow_disk(env: dict[str, str], directory: Path) -> Path:
    """While the file that it returns exists, fsync hangs, and so does opening that file."""
    library, hang = directory / "slow_disk.so", directory / "hang"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, ROOT / "tests/blackbox/slow_disk.c"],
                   check=True)
    env.update(LD_PRELOAD=str(library), SLOW_DISK=str(hang))
    env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
    return hang


class Archive:
    """The directory `path`, which the relay makes. Its keys lie beside it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.private_key, self.public_key = make_keys(path)

    def stream(self, seal_every: str = "1h", **keys: Any) -> dict:
        """A stream's settings."""
        return {"url": self.path.as_uri(),
                "archive": {"signing_key": f"${{file:{self.private_key}}}",
                            "seal_every": seal_every},
                **keys}

    def objects(self) -> list[Path]:
        return sorted(self.path.glob("2*/*/*/*/*.ndjson.gz"))

    def manifests(self) -> list[Path]:
        return sorted(self.path.glob("manifests/*/*/*.txt"))

    def unsealed(self) -> list[Path]:
        objects = self.objects()
        listed = {self.path / line[66:] for manifest in self.manifests()
                  for line in manifest.read_text().splitlines() if not line.startswith("#")}
        return [path for path in objects if path not in listed]

    def records(self) -> list[dict]:
        return [json.loads(line) for path in self.objects()
                for line in gzip.decompress(path.read_bytes()).splitlines()]

    def ids(self) -> list[str]:
        """In the order of the objects, with repeats."""
        return [record["id"] for record in self.records()]
