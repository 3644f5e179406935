"""nats-server with JetStream, read back through libnats, the NATS project's own C client."""

import ctypes
import json
import os
import shutil
import signal
from contextlib import suppress
from ctypes import byref, c_char_p, c_int, c_int64, c_void_p
from functools import cache
from pathlib import Path
from typing import NamedTuple, Optional

from .daemon import Daemon
from .ports import free_port
from .wait import TIMEOUT

TIMEOUT_MS = c_int64(int(TIMEOUT * 1000))


class Message(NamedTuple):
    subject: str
    headers: dict[str, str]
    data: bytes

    @property
    def id(self) -> str:
        return self.headers["Nats-Msg-Id"]


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL("libnats.so")
    library.natsStatus_GetText.restype = library.natsMsg_GetSubject.restype = c_char_p
    library.natsMsg_GetData.restype = c_void_p
    return library


def _call(function: str, *arguments: object) -> None:
    status = getattr(_library(), function)(*arguments)
    if status != 0:
        raise RuntimeError(f"{function}: {_library().natsStatus_GetText(status).decode()}")


def _new(function: str, *arguments: object) -> c_void_p:
    made = c_void_p()
    _call(function, byref(made), *arguments)
    return made


def _headers_of(message: c_void_p) -> dict[str, str]:
    names, count, value = ctypes.POINTER(c_char_p)(), c_int(), c_char_p()
    if _library().natsMsgHeader_Keys(message, byref(names), byref(count)) != 0:
        return {}
    headers = {}
    for name in names[:count.value]:
        _call("natsMsgHeader_Get", message, name, byref(value))
        headers[name.decode()] = value.value.decode()
    _library().free(names)
    return headers


def _take(message: c_void_p) -> Message:
    library = _library()
    data = ctypes.string_at(library.natsMsg_GetData(message),
                            library.natsMsg_GetDataLength(message))
    taken = Message(library.natsMsg_GetSubject(message).decode(), _headers_of(message), data)
    library.natsMsg_Destroy(message)
    return taken


class Client:
    """A connection, as a context manager. `url` may hold a login."""

    def __init__(self, url: str, creds_file: Optional[Path] = None) -> None:
        options = _new("natsOptions_Create")
        _call("natsOptions_SetURL", options, url.encode())
        _call("natsOptions_SetTimeout", options, TIMEOUT_MS)
        _call("natsOptions_SetAllowReconnect", options, False)
        if creds_file:
            _call("natsOptions_SetUserCredentialsFromFiles", options, bytes(creds_file), None)
        self._connection = _new("natsConnection_Connect", options)
        _library().natsOptions_Destroy(options)
        self._subscriptions: list[c_void_p] = []

    def api(self, subject: str, **request: object) -> dict:
        """Calls $JS.API.`subject`."""
        body = json.dumps(request).encode() if request else b""
        reply = json.loads(_take(_new("natsConnection_Request", self._connection,
                                      f"$JS.API.{subject}".encode(), body, len(body),
                                      TIMEOUT_MS)).data)
        if "error" in reply:
            raise RuntimeError(f"{subject}: {reply['error']}")
        return reply

    def subscribe(self, subject: str) -> c_void_p:
        self._subscriptions.append(
            _new("natsConnection_SubscribeSync", self._connection, subject.encode()))
        _call("natsConnection_Flush", self._connection)
        return self._subscriptions[-1]

    def add_stream(self, name: str, *subjects: str, **settings: object) -> None:
        self.api(f"STREAM.CREATE.{name}", name=name, subjects=subjects, **settings)

    def count(self, stream: str) -> int:
        return self.api(f"STREAM.INFO.{stream}")["state"]["messages"]

    def messages(self, stream: str) -> list[Message]:
        """What the stream holds, in its order. It is fetched in parts, as a pull consumer does."""
        count, inbox, messages = self.count(stream), f"_INBOX.{os.urandom(8).hex()}", []
        subscription = self.subscribe(inbox)
        consumer = self.api(f"CONSUMER.CREATE.{stream}", stream_name=stream,
                            config={"ack_policy": "none"})["name"]
        while len(messages) < count:
            batch = min(count - len(messages), 2000)
            _call("natsConnection_PublishRequestString", self._connection,
                  f"$JS.API.CONSUMER.MSG.NEXT.{stream}.{consumer}".encode(), inbox.encode(),
                  json.dumps({"batch": batch}).encode())
            messages += [_take(_new("natsSubscription_NextMsg", subscription, TIMEOUT_MS))
                         for _ in range(batch)]
        return messages

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        for subscription in self._subscriptions:
            _library().natsSubscription_Destroy(subscription)
        _library().natsConnection_Destroy(self._connection)


class Nats(Daemon):
    """Listens at `url`, and keeps its streams on disk across kill() and start().

    `settings` are further lines of its configuration file. add_stream(), count() and messages()
    are the Client's, each on a connection of its own, with `login` such as "user:password@".
    """

    def __init__(self, settings: str = "", login: str = "", parent: Optional[str] = None) -> None:
        super().__init__("nats", parent)
        self.port = free_port()
        self.url = f"nats://127.0.0.1:{self.port}"
        self.settings, self.login = settings, login
        self._starts = 0
        with self._closed_on_failure():
            self.start()

    def start(self) -> None:
        (self.directory / "nats.conf").write_text(
            f'listen: "127.0.0.1:{self.port}"\n'
            f'jetstream {{store_dir: "{self.directory}"}}\n{self.settings}\n')
        program = shutil.which("nats-server", path=os.environ["PATH"] + ":/usr/sbin")
        self._starts += 1
        self._launch(program or "nats-server", "--config", "nats.conf",
                     ready=lambda: self.log().count("Server is ready") == self._starts)

    def stop(self) -> None:
        self._end(signal.SIGINT)

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def freeze(self) -> None:
        """It keeps its sockets, and reads nothing until thaw()."""
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def lend(self, file: str) -> str:
        """The path of a copy that the server may read."""
        copy = Path(shutil.copyfile(file, self.directory / Path(file).name))
        copy.chmod(0o644)
        return str(copy)

    def client(self, creds_file: Optional[Path] = None) -> Client:
        url = f"nats://{self.login}127.0.0.1:{self.port}"
        if creds_file:
            # The server refuses about one in 256 of libnats 3.4's logins with a valid key.
            with suppress(RuntimeError):
                return Client(url, creds_file)
        return Client(url, creds_file)

    def add_stream(self, name: str, *subjects: str, **settings: object) -> None:
        with self.client() as client:
            client.add_stream(name, *subjects, **settings)

    def count(self, stream: str) -> int:
        with self.client() as client:
            return client.count(stream)

    def messages(self, stream: str) -> list[Message]:
        with self.client() as client:
            return client.messages(stream)

    def close(self) -> None:
        self.kill()
        super().close()
