"""The faults, and the plan that a seed makes of them.

A victim suffers one fault at a time; faults of different victims overlap as they happen to.
"""

import random
import time
from signal import SIGCONT, SIGSTOP
from typing import Callable, NamedTuple

from harness import Fault, Reply

from .destination import Destination, Mischief
from .outputs import Disk, Server
from .relays import HTTP_TIMEOUT, LEASE, Host
from .servers import Servers

RELAYS = 3


def sigkill(host: Host, choose: random.Random) -> None:
    host.assert_alive()
    host.relay.kill()
    time.sleep(choose.uniform(0, 1))
    host.launch()


def sigterm(host: Host, choose: random.Random) -> None:
    host.terminate()
    time.sleep(choose.uniform(0, 1))
    host.launch()


def sigstop(host: Host, choose: random.Random) -> None:
    host.relay.signal(SIGSTOP)
    time.sleep(choose.uniform(0.2, 2) * LEASE)
    host.relay.signal(SIGCONT)


def black_hole(host: Host, choose: random.Random) -> None:
    host.route.black_hole()
    time.sleep(choose.uniform(0.2, 2) * LEASE)
    host.route.heal(old_connections=choose.random() < 0.5)


def restart(servers: Servers, _: random.Random) -> None:
    servers.primary.restart("fast")


def immediate_stop(servers: Servers, _: random.Random) -> None:
    servers.primary.restart("immediate")


def promotion(servers: Servers, _: random.Random) -> None:
    servers.fail_over()


def _misbehave(destination: Destination, choose: random.Random, *ways: Mischief) -> None:
    """For a while, some or all of the requests meet one of these."""
    seconds, share = choose.uniform(0.3, 1.5), choose.choice([0.2, 0.5, 1])
    destination.mischief = lambda process: (
        choose.choice(ways)(process) if choose.random() < share else process())
    time.sleep(seconds)
    destination.mischief = None


def status_5xx(destination: Destination, choose: random.Random) -> None:
    _misbehave(destination, choose, lambda _: 500, lambda _: 503, lambda process: process() and 504)


def status_429(destination: Destination, choose: random.Random) -> None:
    _misbehave(destination, choose, lambda _: 429,
               lambda _: Reply(429, headers={"Retry-After": "1"}))


def reset(destination: Destination, choose: random.Random) -> None:
    _misbehave(destination, choose, lambda _: Fault.RESET, lambda _: Fault.CLOSE,
               lambda process: process() and Fault.RESET)


def slow_reply(destination: Destination, choose: random.Random) -> None:
    def delay() -> float:
        return choose.uniform(0.2, 2) * HTTP_TIMEOUT

    _misbehave(destination, choose, lambda _: Fault.HANG,
               lambda process: Reply(process(), delay=delay()),
               lambda process: time.sleep(delay()) or process())


def endless_reply(destination: Destination, choose: random.Random) -> None:
    _misbehave(destination, choose, lambda _: Reply(500, endless=True),
               lambda process: Reply(process(), endless=True, drip=0.05))


def outage(destination: Destination, choose: random.Random) -> None:
    destination.stop()
    time.sleep(choose.uniform(0.3, 1.5))
    destination.start()


def server_kill(server: Server, choose: random.Random) -> None:
    server.assert_alive()
    server.daemon.kill()
    time.sleep(choose.uniform(0, 1))
    server.daemon.start()


def server_freeze(server: Server, choose: random.Random) -> None:
    """If the relays give up first, it then stores what they will send again."""
    server.freeze()
    time.sleep(choose.uniform(0.2, 2) * HTTP_TIMEOUT)
    server.thaw()


def server_freeze_and_kill(server: Server, choose: random.Random) -> None:
    """It dies with messages that its sockets have taken and it has not read."""
    server.freeze()
    time.sleep(choose.uniform(0.2, 0.9) * HTTP_TIMEOUT)
    server_kill(server, choose)


def unmount(disk: Disk, choose: random.Random) -> None:
    disk.unmount()
    time.sleep(choose.uniform(0.3, 1.5))
    disk.mount()


_DECK = [
    *(("relay", fault) for fault in 2 * [sigkill, sigterm, sigstop, black_hole]),
    *(("database", fault) for fault in [restart, immediate_stop, promotion]),
    *(("receiver", fault)
      for fault in [status_5xx, status_429, reset, slow_reply, endless_reply, outage]),
    *((server, fault) for server in ["relp", "nats"]
      for fault in [server_kill, server_freeze, server_freeze_and_kill]),
    ("archive", unmount),
]


class Planned(NamedTuple):
    share: float  # of the events have committed, so that a slow machine spreads the faults alike
    delay: float  # seconds after that, so that a fault can also begin while nothing commits
    victim: str
    inflict: Callable[..., None]
    choose: random.Random


def plan(seed: int, count: int) -> list[Planned]:
    """Deals whole decks, so that even a short run has every kind."""
    choose = random.Random(f"{seed} faults")
    planned = []
    for number in range(count):
        victim, fault = _DECK[number % len(_DECK)]
        if victim == "relay":
            victim = f"relay-{choose.randrange(RELAYS) + 1}"
        planned.append(Planned(choose.uniform(0, 0.95), choose.uniform(0, 1.5), victim, fault,
                               random.Random(choose.random())))
    return sorted(planned, key=lambda fault: fault.share)
