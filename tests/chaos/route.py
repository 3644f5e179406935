"""A relay's own way to both servers, which can be black-holed."""

from contextlib import ExitStack
from multiprocessing.managers import BaseManager

from harness import Proxy

from .processes import CONTEXT
from .servers import url_of


class Route:
    def __init__(self, ports: list[int]) -> None:
        self._proxies = list(map(Proxy, ports))

    def url(self) -> str:
        return url_of(proxy.port for proxy in self._proxies)

    def black_hole(self) -> None:
        for proxy in self._proxies:
            proxy.black_hole()

    def heal(self, old_connections: bool) -> None:
        for proxy in self._proxies:
            proxy.heal(old_connections)


class _Process(BaseManager):
    pass


_Process.register("Route", Route)


def open_route(stack: ExitStack, ports: list[int]) -> Route:
    """In a process of its own, or every query would queue for the interpreter behind the ledger."""
    return stack.enter_context(_Process(ctx=CONTEXT)).Route(ports)
