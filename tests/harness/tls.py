"""A private certificate authority, made with the openssl command."""

import ssl
import subprocess
from pathlib import Path


class Authority:
    """Keeps its files in `directory`. Clients trust it through `ca_file`."""

    def __init__(self, directory: Path) -> None:
        self._directory = Path(directory)
        self._directory.mkdir(parents=True, exist_ok=True)
        self.ca_file, self._key_file = self._certificate("ca")

    def issue(self, name: str, hosts: str = "DNS:localhost,IP:127.0.0.1") -> tuple[str, str]:
        """The paths of a new certificate and of its key, good for a server or a client."""
        return self._certificate(name, "-CA", self.ca_file, "-CAkey", self._key_file,
                                 "-addext", "basicConstraints=CA:FALSE",
                                 "-addext", f"subjectAltName={hosts}")

    def server_context(self, hosts: str = "DNS:localhost,IP:127.0.0.1",
                       require_client_certificate: bool = False) -> ssl.SSLContext:
        """What a Receiver takes as `tls`."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.issue("server", hosts))
        if require_client_certificate:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(self.ca_file)
        return context

    def _certificate(self, name: str, *options: str) -> tuple[str, str]:
        certificate, key = (str(self._directory / f"{name}.{kind}") for kind in ("crt", "key"))
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-nodes", "-days", "2", "-subj", f"/CN={name}",
                        "-out", certificate, "-keyout", key, *options],
                       check=True, capture_output=True)
        return certificate, key
