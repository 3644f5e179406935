"""Stands before a mock cluster of one broker, and adds what a real broker has and the mock lacks.

TLS is Python's. SASL (RFC 4616 and 5802) and the size limit are written here from their
descriptions, so they show what the relay sends and how it takes an answer, not that Kafka agrees.
"""

import base64
import hashlib
import hmac
import socket
import ssl
import struct
import threading
from typing import Generator, NamedTuple, Optional

from .kafka_cluster import Api, Code, KafkaCluster
from .listener import Listener

Exchange = Generator[bytes, bytes, Optional[bytes]]


class Login(NamedTuple):
    mechanism: str
    username: str
    password: str


class Produced(NamedTuple):
    """One produce request. librdkafka puts one batch for one partition in each."""
    acks: int
    topic: bytes
    partition: int
    size: int
    compression: int
    producer_id: int
    sequence: int
    count: int


def _string(text: bytes) -> bytes:
    return struct.pack(">h", len(text)) + text


def _take_string(data: bytes) -> tuple[bytes, bytes]:
    end = 2 + max(struct.unpack_from(">h", data)[0], 0)
    return data[2:end], data[end:]


def _read_frame(sock: socket.socket) -> bytes:
    def exactly(size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := sock.recv(size - len(data))):
                raise ConnectionResetError
            data += more
        return data

    return exactly(int.from_bytes(exactly(4), "big"))


def _write_frame(sock: socket.socket, frame: bytes) -> None:
    sock.sendall(len(frame).to_bytes(4, "big") + frame)


def _parse_produce(body: bytes) -> Produced:
    _transaction, body = _take_string(body)
    topic, rest = _take_string(body[10:])
    _partitions, partition, size = struct.unpack_from(">iii", rest)
    attributes, producer_id, sequence, count = struct.unpack_from(">21xh20xq2xii", rest, 12)
    return Produced(struct.unpack_from(">h", body)[0], topic, partition, size, attributes & 7,
                    producer_id, sequence, count)


def _sasl(login: Login) -> Exchange:
    """Is sent each message of the client. It returns its last answer, or None to refuse."""
    first = yield b""
    if login.mechanism == "PLAIN":
        return b"" if first == f"\0{login.username}\0{login.password}".encode() else None

    digest = login.mechanism.replace("SCRAM-SHA-", "sha")
    bare = first.split(b",", 2)[2]
    fields = dict(field.split(b"=", 1) for field in bare.split(b","))
    challenge = b"r=%sserver,s=%s,i=4096" % (fields[b"r"], base64.b64encode(b"salt"))
    final, _, proof = (yield challenge).rpartition(b",p=")

    salted = hashlib.pbkdf2_hmac(digest, login.password.encode(), b"salt", 4096)
    client_key = hmac.digest(salted, b"Client Key", digest)
    signed = b",".join([bare, challenge, final])
    signature = hmac.digest(hashlib.new(digest, client_key).digest(), signed, digest)
    expected = bytes(a ^ b for a, b in zip(client_key, signature))
    if fields[b"n"] != login.username.encode() or base64.b64decode(proof) != expected:
        return None
    return b"v=" + base64.b64encode(
        hmac.digest(hmac.digest(salted, b"Server Key", digest), signed, digest))


class KafkaGateway(Listener):
    """`produced` has every produce request. The other attributes may be set at any time."""

    def __init__(self, cluster: KafkaCluster, tls: Optional[ssl.SSLContext] = None,
                 login: Optional[Login] = None) -> None:
        ((host, port),) = [address.split(":") for address in cluster.addresses]
        self._target = host, int(port)
        self._tls, self._login = tls, login
        self.produced: list[Produced] = []
        self.max_batch_bytes = 1048588
        self.lose_replies = 0  # of that many produce requests, each with its connection
        self.answers_produce = threading.Event()  # clear it, and the broker hangs
        self.answers_produce.set()
        super().__init__()
        self.url = f"kafka{'+tls' if tls else ''}://127.0.0.1:{self.port}"

    def stop(self) -> None:
        super().stop()
        self.answers_produce.set()

    def _wrap(self, sock: socket.socket) -> socket.socket:
        if not self._tls:
            return sock
        return self._tls.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)

    def serve(self, sock: socket.socket, number: int) -> None:
        exchange = _sasl(self._login) if self._login else None  # None once the client is in
        with socket.create_connection(self._target) as broker:
            while True:
                request = _read_frame(sock)
                api, version = struct.unpack_from(">hh", request)
                _client, body = _take_string(request[8:])
                if not exchange or api == Api.API_VERSIONS:
                    reply = self._forward(broker, request, api, version, body)
                elif api == Api.SASL_HANDSHAKE:
                    reply = self._shake_hands(exchange, body)
                elif api == Api.SASL_AUTHENTICATE:
                    reply, is_in = self._authenticate(exchange, body, version)
                    exchange = None if is_in else exchange
                else:
                    return
                _write_frame(sock, request[4:8] + reply)

    def _shake_hands(self, exchange: Exchange, body: bytes) -> bytes:
        next(exchange)
        offered = self._login.mechanism.encode()
        code = Code.NONE if _take_string(body)[0] == offered else Code.UNSUPPORTED_SASL_MECHANISM
        return struct.pack(">hi", code, 1) + _string(offered)

    @staticmethod
    def _authenticate(exchange: Exchange, body: bytes, version: int) -> tuple[bytes, bool]:
        try:
            answer, is_over = exchange.send(body[4:]), False
        except StopIteration as end:
            answer, is_over = end.value, True
        lifetime = bytes(8 if version > 0 else 0)
        if answer is None:
            # It quotes what it was sent, as no broker should, to see that the relay does not.
            words = b"Invalid username or password: " + body[4:].split(b"\0")[-1][:64]
            return (struct.pack(">h", Code.SASL_AUTHENTICATION_FAILED) + _string(words) + bytes(4)
                    + lifetime), False
        return struct.pack(">hhi", Code.NONE, -1, len(answer)) + answer + lifetime, is_over

    def _forward(self, broker: socket.socket, request: bytes, api: int, version: int,
                 body: bytes) -> bytes:
        if api == Api.PRODUCE:
            produced = _parse_produce(body)
            self.produced.append(produced)
            self.answers_produce.wait()
            if produced.size > self.max_batch_bytes:
                return (struct.pack(">i", 1) + _string(produced.topic) + struct.pack(
                    ">iihqqqi", 1, produced.partition, Code.MESSAGE_TOO_LARGE, -1, -1, -1, 0))
        _write_frame(broker, request)
        reply = _read_frame(broker)[4:]
        if api == Api.PRODUCE and self.lose_replies > 0:
            self.lose_replies -= 1
            raise ConnectionResetError
        if api == Api.METADATA:
            host = _string(self._target[0].encode())
            return reply.replace(host + struct.pack(">i", self._target[1]),
                                 host + struct.pack(">i", self.port))
        if api == Api.API_VERSIONS and version < 3:
            code, count = struct.unpack_from(">hi", reply)
            return struct.pack(">hi6h", code, count + 2, Api.SASL_HANDSHAKE, 0, 1,
                               Api.SASL_AUTHENTICATE, 0, 1) + reply[6:]
        return reply
