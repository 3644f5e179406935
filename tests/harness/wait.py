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
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s in vain for {what}")
        time.sleep(interval)
    return value
