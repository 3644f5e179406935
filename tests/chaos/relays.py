"""A relay and its successors, on a route of their own to the database."""

import re
from pathlib import Path
from signal import SIGTERM

from harness import Outboxd, wait_until

from .customers import TYPES
from .destination import RELAY_HEADER, STREAMS
from .route import Route

LEASE = 2
HTTP_TIMEOUT = 1
SHUTDOWN_TIMEOUT = 2

# Seconds without progress after which something is stuck. It decides only how soon a broken run
# fails, so it is long enough for a machine that is busy with other work.
PATIENCE = 120


class Host(Outboxd):
    """Without faults nothing times out, so no lease or rescan can cover up a stranded event."""

    def __init__(self, directory: Path, binary: Path, route: Route, destination_url: str,
                 other_streams: dict[str, dict], faults: bool, has_endpoints: bool) -> None:
        directory.mkdir(parents=True)
        super().__init__(directory, route.url(), binary)
        self.route = route
        self.env["CHAOS_RELAY_LOG"] = "none"
        headers = {RELAY_HEADER: "${CHAOS_RELAY_LOG}"}
        endpoints = {"allow_networks": ["127.0.0.1"], "secret_key": "chaos" * 8,
                     "types": {name: {"schemes": ["http"], "http": {"headers": headers}, **keys}
                               for name, keys in TYPES.items()}}
        self.configure(
            database={"poll_interval": "200ms", "lease": LEASE if faults else "1h"},
            shutdown_timeout=SHUTDOWN_TIMEOUT,
            retention={"events": "5s"},
            defaults={"retry": {"base": "50ms", "max": "1s", "max_attempts": 0},
                      "circuit_breaker": {"cooldown": "300ms"},
                      "http": {"timeout": HTTP_TIMEOUT if faults else "1h", "headers": headers}},
            **({"endpoints": endpoints} if has_endpoints else {}),
            streams={**{name: {"url": f"{destination_url}/{name}", **keys}
                        for name, keys in STREAMS.items()}, **other_streams})

    def launch(self) -> None:
        log = f"{self.directory.name}/relay-{len(self.relays) + 1}.log"
        self.relay = self.start(env={"CHAOS_RELAY_LOG": log})
        wait_until(self._catches_sigterm, "the relay to catch SIGTERM", PATIENCE)

    def assert_alive(self) -> None:
        assert self.relay.running, (f"a relay ended by itself, with status "
                                    f"{self.relay.process.returncode}:\n{self.relay.log()[-4000:]}")

    def terminate(self) -> None:
        """It must exit by itself, with status 0."""
        self.assert_alive()
        self.relay.signal(SIGTERM)
        self.relay.wait(SHUTDOWN_TIMEOUT + PATIENCE)

    def _catches_sigterm(self) -> bool:
        self.assert_alive()
        caught = re.search(r"SigCgt:\s*(\w+)", Path(f"/proc/{self.relay.pid}/status").read_text())
        return bool(int(caught[1], 16) >> (SIGTERM - 1) & 1)
