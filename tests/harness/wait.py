"""Waiting for a condition, in place of sleeping and hoping."""

import time
from typing import Callable, TypeVar

T = TypeVar("T")

# Generous, since it only decides how soon a broken test fails.
TIMEOUT = 30.0


def wait_until(condition: Callable[[], T], what: str = "a condition",
               timeout: float = TIMEOUT, interval: float = 0.02) -> T:
    """Returns the first true value of condition(), or fails naming `what`."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        asked = time.monotonic()
        if value := condition():
            return value
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s in vain for {what}")
        # A costly condition must not take the processor from what it waits for.
        time.sleep(max(interval, min(time.monotonic() - asked, 0.25)))
