"""NATS's keys and JWTs, made with `openssl`, since Debian has no `nsc`."""

import base64
import binascii
import json
import os
import subprocess
import time
from pathlib import Path

PKCS8_PREFIX = bytes.fromhex("302e020100300506032b657004220420")  # of an Ed25519 key


def _encode(raw: bytes) -> str:
    checked = raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")
    return base64.b32encode(checked).decode().rstrip("=")


def _base64(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


class Nkey:
    """A new key. `role` is O for an operator, A for an account or U for a user."""

    def __init__(self, role: str, directory: Path) -> None:
        secret, prefix = os.urandom(32), (ord(role) - ord("A")) << 3
        self._file = directory / f"{os.urandom(8).hex()}.der"
        self._file.write_bytes(PKCS8_PREFIX + secret)
        public = self._openssl("pkey", "-in", self._file, "-inform", "DER", "-pubout",
                               "-outform", "DER")[-32:]
        self.public = _encode(bytes([prefix]) + public)
        self.seed = _encode(bytes([18 << 3 | prefix >> 5, (prefix & 31) << 3]) + secret)

    def issue(self, subject: "Nkey", kind: str, **claims: object) -> str:
        """A JWT about `subject`, signed with this key."""
        parts = [{"typ": "JWT", "alg": "ed25519-nkey"},
                 {"iat": int(time.time()), "iss": self.public, "sub": subject.public, "name": kind,
                  "nats": {"type": kind, "version": 2, **claims}}]
        text = ".".join(_base64(json.dumps(part).encode()) for part in parts)
        self._file.with_suffix(".txt").write_text(text)
        signature = self._openssl("pkeyutl", "-sign", "-rawin", "-inkey", self._file, "-keyform",
                                  "DER", "-in", self._file.with_suffix(".txt"))
        return f"{text}.{_base64(signature)}"

    def creds(self, jwt: str) -> str:
        """The content of a .creds file."""
        return (f"-----BEGIN NATS USER JWT-----\n{jwt}\n------END NATS USER JWT------\n\n"
                "*** IMPORTANT ***\nKeep the seed below secret.\n\n"
                f"-----BEGIN USER NKEY SEED-----\n{self.seed}\n------END USER NKEY SEED------\n")

    @staticmethod
    def _openssl(*arguments: object) -> bytes:
        return subprocess.run(["openssl", *arguments], check=True, capture_output=True).stdout
