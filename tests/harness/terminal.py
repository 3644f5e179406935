"""A pseudo-terminal, for what a command shows only to a person."""

import fcntl
import os
import select
import struct
import termios

from .wait import wait_until


class Terminal:
    """Pass `device` as a command's stdout or stderr, and read what appeared with text().

    It holds only a few kilobytes unread, so a command that prints more must run in the background.
    """

    def __init__(self, columns: int = 120, rows: int = 40) -> None:
        self._screen, self.device = os.openpty()
        self._shown = b""
        fcntl.ioctl(self.device, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def text(self) -> str:
        """All that was written so far, escape sequences too."""
        while select.select([self._screen], [], [], 0)[0]:
            self._shown += os.read(self._screen, 65536)
        return self._shown.decode(errors="replace").replace("\r\n", "\n")

    def wait_for(self, text: str) -> str:
        __tracebackhide__ = True
        wait_until(lambda: text in self.text(), f"{text!r} on the terminal")
        return self.text()

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.device)
        os.close(self._screen)
