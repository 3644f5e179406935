"""One event a request. Both sides get the same number of requests in flight."""
from ..contenders import Loop, Outboxd
from ..results import Result, Target
from ..trials import drain

IN_FLIGHT = 32


def measure(lab):
    count = lab.size(40_000)
    ours, theirs = f"outboxd, {IN_FLIGHT} in flight", f"loop, {IN_FLIGHT} in flight"

    def loop(loops):
        return drain(lab, Loop(loops=loops, singly=IN_FLIGHT), count)

    runs = lab.interleave({
        ours: lambda: drain(
            lab, Outboxd({"format": "webhook", "http": {"max_in_flight": IN_FLIGHT}}), count),
        "outboxd, default": lambda: drain(lab, Outboxd({"format": "webhook"}), count),
        theirs: lambda: loop(lab.options.loops or lab.fastest("webhook loops", (1, 2, 4), loop)),
    })
    return Result(f"One event a request, {count:,} events", runs,
                  [Target("rate", ours, "≥", 1.5, theirs)])
