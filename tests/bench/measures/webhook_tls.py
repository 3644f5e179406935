"""One event a request, as webhooks are sent in earnest: signed, and over verified TLS."""
import base64
import os

from harness import Authority

from ..contenders import Loop, Outboxd
from ..results import Result, Target
from ..trials import drain
from .webhook import IN_FLIGHT


def measure(lab):
    count = lab.size(100_000)
    authority = Authority(lab.cluster.directory / "authority")
    certificate = authority.issue("receiver")
    secret = "whsec_" + base64.b64encode(os.urandom(32)).decode()
    outboxd = Outboxd({"format": "webhook",
                       "auth": {"type": "standard_webhooks", "secret": secret},
                       "http": {"max_in_flight": IN_FLIGHT, "tls": {"ca_file": authority.ca_file}}})

    def loop(loops):
        peer = Loop(loops=loops, singly=IN_FLIGHT, secret=secret, caFile=authority.ca_file)
        return drain(lab, peer, count, certificate=certificate)

    runs = lab.interleave({
        "outboxd": lambda: drain(lab, outboxd, count, certificate=certificate),
        "loop": lambda: loop(lab.options.loops or lab.fastest("TLS loops", (1, 2, 4), loop)),
    })
    return Result(f"One event a request, signed, over TLS, {IN_FLIGHT} in flight, {count:,} events",
                  runs, [Target("rate", "outboxd", "≥", 1.5, "loop")])
