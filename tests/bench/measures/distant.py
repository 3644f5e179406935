"""A destination that takes a while to answer."""
from ..contenders import Outboxd
from ..results import Result, Target
from ..trials import drain

DELAY_MS = 50
MAX_IN_FLIGHT, MAX_RECORDS = 4, 500  # the defaults, which the ceiling is worked out from


def measure(lab):
    count, ceiling = lab.size(200_000), MAX_IN_FLIGHT * MAX_RECORDS * 1000 // DELAY_MS
    outboxd = Outboxd({"http": {"max_in_flight": MAX_IN_FLIGHT},
                       "batch": {"max_records": MAX_RECORDS}})
    runs = lab.interleave({"outboxd": lambda: drain(lab, outboxd, count, delay_ms=DELAY_MS)})
    return Result(f"A destination {DELAY_MS} ms away, which allows {ceiling:,} events/s", runs,
                  [Target("rate", "outboxd", "≥", 0.9 * ceiling)])
