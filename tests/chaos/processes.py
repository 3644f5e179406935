"""Work in processes of its own.

Threads share one interpreter lock, and on a busy machine each handover of it waits for the
scheduler. A statement of a producer would then take tens of milliseconds, nearly all in that queue.
"""

import multiprocessing
import signal
from multiprocessing.connection import Connection
from typing import Any, Callable

# A plain fork would keep the receiver's sockets open.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["chaos.producers", "chaos.route"])


def call_in_process(function: Callable[..., Any], *arguments: object) -> Any:
    """Arguments and result are copied, except for what CONTEXT has made to be shared."""
    ours, theirs = CONTEXT.Pipe()
    process = CONTEXT.Process(target=_call, args=(theirs, function, arguments))
    with ours:
        with theirs:
            process.start()
        try:
            return ours.recv()
        except EOFError:
            raise AssertionError(f"{function.__qualname__} failed; see above") from None
        finally:
            process.join()


def is_orphan() -> bool:
    return not multiprocessing.parent_process().is_alive()


def _call(pipe: Connection, function: Callable[..., Any], arguments: tuple) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller decides when it ends
    pipe.send(function(*arguments))
