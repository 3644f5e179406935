"""Syslog receivers: the real rsyslog and syslog-ng, and a mock that misbehaves on request."""

import json
import re
import signal
import socket
import ssl
import struct
import threading
from contextlib import suppress
from pathlib import Path
from typing import Callable, NamedTuple, Optional

from .checkout import ROOT
from .daemon import Daemon
from .manual import blocks
from .ports import free_port
from .tls import Authority
from .unpacked import library_path, unpack

PAGE = (ROOT / "docs/syslog.md").read_text()


class Message(NamedTuple):
    """The fields of an RFC 5424 message, as its receiver parsed them."""

    priority: int
    time: str
    hostname: str
    app_name: str
    msgid: str
    text: str

    @property
    def id(self) -> str:
        """The event's, if the text is an envelope."""
        return json.loads(self.text)["id"]


class _Server(Daemon):
    """Has a port for each of `schemes`, and writes one line a message to `file`.

    Its TLS ports demand a client certificate. `stream(scheme)` gives a stream's keys for one.
    """

    schemes: tuple[str, ...]

    def __init__(self, name: str, *packages: str) -> None:
        super().__init__(name)
        self._root = unpack(*packages)
        # As the tests' own user, who can read the checkout.
        self._options = {key: self._options[key] for key in ("cwd", "env", "stdin")}
        self._options["env"]["LD_LIBRARY_PATH"] = library_path(self._root)
        self.ports = {scheme: free_port() for scheme in self.schemes}
        self.file = self.directory / "messages"
        self.file.touch()
        self.authority = Authority(self.directory / "tls")
        self._certificate, self._key = self.authority.issue("server")
        self._client = self.authority.issue("client", "DNS:shop.example.com")

    def stream(self, scheme: str) -> dict:
        keys: dict = {"url": f"{scheme}://localhost:{self.ports[scheme]}"}
        if scheme.endswith("+tls"):
            keys["tls"] = {"ca_file": self.authority.ca_file, "cert_file": self._client[0],
                           "key_file": self._client[1]}
        return keys

    def start(self) -> None:
        with open(self.file, "rb+") as file:  # a kill can leave half a line
            file.truncate(file.read().rfind(b"\n") + 1)
        self._launch(*self._command(), ready=self._listens)

    def stop(self) -> None:
        self._end(signal.SIGTERM)

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        super().close()

    def messages(self) -> list[Message]:
        lines = self.file.read_bytes().decode(errors="replace").split("\n")[:-1]
        return [Message(int(fields[0]), *fields[1:])
                for fields in (line.split(" ", 5) for line in lines)]

    def ids(self) -> list[str]:
        """Of the envelopes that arrived whole, in their order."""
        return [id.decode() for id in re.findall(rb'^(?:\S+ ){5}\{"id":"([^"]+)".*\}$',
                                                 self.file.read_bytes(), re.M)]

    def _command(self) -> list[object]:
        raise NotImplementedError

    def _listens(self) -> bool:
        """Without connecting, which the server would log."""
        sockets = Path("/proc/net/tcp").read_text()
        return all(f":{port:04X} 00000000:0000 0A" in sockets for port in self.ports.values())

    def _fill_in(self, example: str, ports: dict[str, str]) -> str:
        """An example of docs/syslog.md, with this server's files and ports."""
        for text, own in {"/etc/ssl/siem/ca.pem": self.authority.ca_file,
                          "/etc/ssl/siem/cert.pem": self._certificate,
                          "/etc/ssl/siem/key.pem": self._key,
                          "/var/log/outboxd.log": self.file}.items():
            example = example.replace(text, str(own))
        return re.sub("|".join(rf"\b{port}\b" for port in ports),
                      lambda found: str(self.ports[ports[found[0]]]), example)


class Rsyslog(_Server):
    """Configured as the manual says, so it has written a message before it acknowledges it.

    With `only_counts` it has a queue in memory, and writes one byte for each message. Without
    `tls` it has only the plain ports, and spends no time on Diffie-Hellman parameters at a start.
    """

    schemes = ("syslog+tcp", "syslog+tls", "relp", "relp+tls")

    def __init__(self, only_counts: bool = False, tls: bool = True) -> None:
        super().__init__("rsyslog", "rsyslog", "rsyslog-gnutls", "rsyslog-relp")
        (example,) = blocks(PAGE, "rsyslog")
        example = self._fill_in(example, {"6514": "syslog+tls", "2514": "relp+tls"})
        if not tls:
            example = re.sub(r"input\([^)]*\)", "", example)
            del self.ports["syslog+tls"], self.ports["relp+tls"]
        example = example.replace('"omfile"', '"omfile" template="line"')
        line = "%pri% %timereported:::date-rfc3339% %hostname% %app-name% %msgid% %msg%"
        if only_counts:
            line = ""
            example = example.replace('"Direct"', '"FixedArray" queue.size="100000"')
        (self.directory / "rsyslog.conf").write_text(f"""
            global(workDirectory="{self.directory}" processInternalMessages="on")
            template(name="line" type="string" string="{line}\\n")
            action(type="omfile" file="{self.directory}/log")
            {example}
            input(type="imtcp" port="{self.ports['syslog+tcp']}" ruleset="outboxd")
            input(type="imrelp" port="{self.ports['relp']}" ruleset="outboxd")
        """.replace("input(", 'input(address="127.0.0.1" '))
        self.start()

    def _command(self) -> list[object]:
        modules = next(self._root.rglob("imtcp.so")).parent
        return [self._root / "usr/sbin/rsyslogd", "-n", "-i", "NONE", "-M", f"{modules}/",
                "-f", self.directory / "rsyslog.conf"]


class SyslogNg(_Server):
    schemes = ("syslog+tcp", "syslog+tls")

    def __init__(self) -> None:
        super().__init__("syslog-ng", "syslog-ng-core")
        (example,) = blocks(PAGE, "syslog-ng")
        example = self._fill_in(example, {"6514": "syslog+tls"})
        (self.directory / "syslog-ng.conf").write_text(f"""@version: current
            options {{ use-dns(no); frac-digits(6); }};
            template fields {{
                template("$PRI $ISODATE $HOST $PROGRAM ${{MSGID:--}} $MESSAGE\\n");
            }};
            {example.replace('messages")', 'messages" template(fields))')}
            log {{
                source {{ syslog(port({self.ports['syslog+tcp']}) keep-hostname(yes)); }};
                destination(outboxd);
                flags(flow-control);
            }};
        """.replace("syslog(", 'syslog(ip("127.0.0.1") '))
        self.start()

    def _command(self) -> list[object]:
        modules = next(self._root.rglob("libafsocket.so")).parent
        return [self._root / "usr/sbin/syslog-ng", "--foreground", "--stderr", "--no-caps",
                f"--module-path={modules}",
                *(f"--{option}={self.directory}/{name}" for option, name in {
                    "cfgfile": "syslog-ng.conf", "persist-file": "persist", "pidfile": "pid",
                    "control": "control"}.items())]


_MESSAGE = re.compile(r"<(\d{1,3})>1 (\S+) ([!-~]{1,255}) ([!-~]{1,48}) - ([!-~]{1,32}) - (.*)",
                      re.S)

# What a MockSyslog's handler may return, besides a RELP status.
RESET, IGNORE = "reset", "ignore"


class MockSyslog:
    """A strict receiver of one scheme. `handler` gets each message and says what becomes of it.

    It returns 200 to keep it, another status to refuse it, IGNORE to drop it without an answer, or
    RESET to drop it and the connection. While `reads` is clear, connections are left unread.
    """

    def __init__(self, scheme: str, framing: str = "octet", tls: Optional[ssl.SSLContext] = None,
                 host: str = "127.0.0.1", greeting: bytes = b"") -> None:
        self.handler: Callable[[Message], object] = lambda _: 200
        self.messages: list[Message] = []
        self.faults: list[Exception] = []  # whatever broke the protocol
        self.connections = 0
        self.endings: list[type[Exception]] = []  # EOFError, or what else the socket raised
        self.reads = threading.Event()
        self.reads.set()
        self._framing = "relp" if scheme.startswith("relp") else framing
        self._tls, self._greeting = tls, greeting
        self._listener = socket.create_server((host, 0))
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
        self.port = self._listener.getsockname()[1]
        self.url = f"{scheme}://{host}:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def ids(self) -> list[str]:
        return [message.id for message in list(self.messages)]

    def __enter__(self) -> "MockSyslog":
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.reads.set()
        assert not self.faults

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                self.connections += 1
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with suppress(OSError, EOFError), connection:
            connection.sendall(self._greeting)
            self.reads.wait()
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_side=True)
            with connection, connection.makefile("rb") as stream:
                try:
                    self._converse(connection, stream)
                except (AssertionError, ValueError) as fault:
                    self.faults.append(fault)
                except (OSError, EOFError) as ending:
                    self.endings.append(type(ending))

    def _converse(self, connection: socket.socket, stream) -> None:
        for number in range(1, 10**9):
            self.reads.wait()
            command, data = self._read_frame(stream, number)
            if command == b"close":
                return
            answer = 200 if command == b"open" else self._take(data)
            if answer == RESET:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                return
            if self._framing == "relp" and answer != IGNORE:
                text = f"{answer} {'OK' if answer == 200 else 'no room for ' + data.decode()}"
                reply = (text + "\nrelp_version=0\ncommands=syslog" * (command == b"open")).encode()
                connection.sendall(b"%d rsp %d %s\n" % (number, len(reply), reply))

    def _take(self, data: bytes) -> object:
        match = _MESSAGE.fullmatch(data.decode())
        assert match, data
        message = Message(int(match[1]), *match.groups()[1:])
        answer = self.handler(message)
        if answer == 200:
            self.messages.append(message)
        return answer

    def _read_frame(self, stream, number: int) -> tuple[bytes, bytes]:
        def read(size: int) -> bytes:
            if len(data := stream.read(size)) < size:
                raise EOFError
            return data

        def read_until(ends: bytes) -> bytes:
            text = bytearray()
            while (byte := read(1)) not in ends:
                text += byte
            return bytes(text)

        if self._framing == "lf":
            return b"syslog", read_until(b"\n\r\0")
        if self._framing == "octet":
            return b"syslog", read(int(read_until(b" ")))
        assert int(read_until(b" ")) == number
        command, size = read_until(b" "), int(read_until(b" \n"))
        assert command in ((b"open",) if number == 1 else (b"syslog", b"close"))
        data = read(size)
        assert size == 0 or read(1) == b"\n"
        return command, data
