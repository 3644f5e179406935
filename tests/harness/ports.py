"""Loopback ports that stay ours, also while the server on one is stopped."""

import random
import socket

# Below the range from which Linux numbers outgoing connections, so that none takes the port.
PORTS = range(15000, 32000)

_claims: list[socket.socket] = []


def free_port() -> int:
    """A port that nothing listens on, and that no other running test will be given."""
    for port in random.SystemRandom().sample(PORTS, 1000):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0outboxd-test-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
        else:
            _claims.append(claim)
            return port
    raise RuntimeError("no free port on 127.0.0.1")
