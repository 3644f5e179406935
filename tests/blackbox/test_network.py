"""The way to a destination: DNS, connections, TLS, proxies, compression, and odd replies."""

import base64
import http.client
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from email.utils import formatdate
from pathlib import Path

import pytest

from harness import Authority, Fault, Receiver, Reply, free_port, wait_until
from harness.listener import Listener, hang_up


class Raw(Listener):
    """Answers whatever comes with `reply`, which need not be HTTP, and waits for the close."""

    def __init__(self, reply=b""):
        self.reply = reply
        super().__init__()

    def serve(self, sock, number):
        sock.recv(65536)
        sock.sendall(self.reply)
        while sock.recv(65536):
            pass


class Tunnel(Listener):
    """A proxy that answers CONNECT for the login me:p@ss, and leads only to `port`."""

    def __init__(self, port):
        self.target, self.seen = port, []
        super().__init__()

    def serve(self, sock, number):
        with sock.makefile("rb", buffering=0) as stream:
            line, headers = stream.readline(), http.client.parse_headers(stream)
        self.seen.append((line.decode().strip(), headers))
        if headers["Proxy-Authorization"] != "Basic " + base64.b64encode(b"me:p@ss").decode():
            return sock.sendall(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
        with socket.create_connection(("127.0.0.1", self.target)) as upstream:
            sock.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=self.copy, args=(upstream, sock), daemon=True).start()
            self.copy(sock, upstream)

    @staticmethod
    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
        hang_up(sink)


def libcurl_version(outboxd):
    loaded = subprocess.run(["ldd", outboxd.binary], capture_output=True, text=True).stdout
    library = re.search(r"libcurl\S* => (\S+)", loaded)[1]
    ask = "import ctypes as c, sys; f = c.CDLL(sys.argv[1]).curl_version; f.restype = c.c_char_p"
    version = subprocess.check_output([sys.executable, "-c", ask + "; print(f())", library])
    return tuple(map(int, re.search(rb"libcurl/(\d+)\.(\d+)", version).groups()))


def ping(outboxd, url, env=None, **http):
    outboxd.configure(streams={"audit": {"url": url, "http": http}})
    return outboxd.json("ping", "audit", "--json", status=None, env=env)


def test_a_name_that_does_not_exist(outboxd, names):
    assert ping(outboxd, "http://missing.test/x")["reason"] == "DNS: cannot resolve missing.test"


def test_a_lookup_that_never_ends_holds_up_nothing(outboxd, db, receiver, names):
    if libcurl_version(outboxd) < (7, 87):
        pytest.skip("this libcurl waits for the lookup, as docs/authentication.md says")
    outboxd.configure(streams={
        "stalled": {"url": "http://stalled.test", "http": {"connect_timeout": "100ms"}},
        "healthy": {"url": receiver.url}})
    outboxd.migrate()
    db.emit(1)
    relay = outboxd.start()
    relay.wait_for_log(r"timeout: the DNS lookup of stalled.test took more than 0.1s")
    db.emit(1)
    receiver.wait_for_events(2)
    assert relay.stop()["delivered"] == 2


def test_the_next_address_is_tried(outboxd, receiver):
    """localhost is ::1 first, where the receiver does not listen."""
    assert ping(outboxd, f"http://localhost:{receiver.port}")["result"] == "accepted"


def test_a_refused_connection(outboxd):
    port = free_port()
    assert ping(outboxd, f"http://127.0.0.1:{port}")["reason"] == (
        f"connect: cannot reach 127.0.0.1:{port}: Connection refused")


def test_a_handshake_that_stalls(outboxd, keep):
    port = keep(Raw()).port
    assert ping(outboxd, f"https://127.0.0.1:{port}", connect_timeout="500ms")["reason"] == (
        f"timeout: connecting to 127.0.0.1:{port} took more than 0.5s (http.connect_timeout)")


@pytest.mark.parametrize("fault, reason", [
    (Fault.HANG, "timeout: no complete reply from {} within 0.5s (http.timeout)"),
    (Fault.CLOSE, "network: {} closed the connection without a reply"),
    (Fault.RESET, "network: the connection to {} broke"),
], ids=lambda value: getattr(value, "name", ""))
def test_no_reply(outboxd, receiver, fault, reason):
    receiver.script(then=fault)
    result = ping(outboxd, receiver.url, timeout="500ms" if fault is Fault.HANG else "20s")
    assert (result["result"], result["status"]) == ("failed", None)
    assert result["reason"] == reason.format(f"127.0.0.1:{receiver.port}")


@pytest.mark.parametrize("scheme, reply, reason", [
    ("http", b"SSH-2.0-OpenSSH\r\n", "is not HTTP"),
    ("http", b"HTTP/1.1 100 Continue\r\n\r\n", "timeout: no complete reply"),
    ("https", b"HTTP/1.1 400 Bad Request\r\n\r\n", "it may speak plain http"),
])
def test_a_peer_that_speaks_something_else(outboxd, keep, scheme, reply, reason):
    result = ping(outboxd, f"{scheme}://127.0.0.1:{keep(Raw(reply)).port}",
                  timeout="1s" if "timeout" in reason else "20s", connect_timeout="20s")
    assert result["result"] == "failed" and reason in result["reason"]


@pytest.mark.parametrize("status, result", [(200, "accepted"), (500, "failed")])
@pytest.mark.parametrize("body, timeout", [
    ({"body": b"x" * 5_000_000}, "10m"),
    ({"endless": True}, "10m"),
    ({"body": b"x" * 1000, "drip": 0.1}, "1s"),
], ids=["huge", "endless", "slow"])
def test_the_status_of_a_long_reply_decides(outboxd, receiver, status, result, body, timeout):
    receiver.script(Reply(status, **body))
    outcome = ping(outboxd, receiver.url, timeout=timeout)
    assert (outcome["result"], outcome["status"]) == (result, status)


def test_a_reply_about_ten_thousand_items_fits(outboxd, db, receiver):
    conflict = {"type": "version_conflict_engine_exception", "reason": "already exists " * 40}
    receiver.handler = lambda request: Reply(200, {"errors": True, "items": [
        {"create": {"status": 409, "error": conflict}}] * (request.body.count(b"\n") // 2)})
    outboxd.configure(streams={"audit": {
        "url": receiver.url, "format": "elasticsearch", "elasticsearch": {"index": "audit"},
        "batch": {"max_records": 10000, "max_bytes": "10MB", "max_age": "10m"}}})
    outboxd.migrate()
    db.emit(10000)
    result = outboxd.drain()
    assert (result["delivered"], result["failed"], len(receiver.requests)) == (10000, 0, 1)


def test_endless_headers_are_cut_off(outboxd, keep):
    peer = keep(Raw(b"HTTP/1.1 503 Busy\r\n" + b"X-Filler: 0123456789\r\n" * 60000))
    assert ping(outboxd, f"http://127.0.0.1:{peer.port}", timeout="10m")["status"] == 503


def test_a_redirect_is_not_followed(outboxd, receiver):
    receiver.script(Reply(307, headers={"Location": "/elsewhere"}))
    assert "redirects are not followed" in ping(outboxd, receiver.url)["reason"]
    assert len(receiver.requests) == 1


@pytest.mark.parametrize("header, least, most", [
    (lambda: "120", 120, 120),
    (lambda: formatdate(time.time() + 600, usegmt=True), 540, 600),
    (lambda: formatdate(time.time() - 600, usegmt=True), 0, 0),
    (lambda: "soon", 0, 0),
    (lambda: "-5", 0, 0),
    (lambda: "9223372036854775807", 365 * 86400, 365 * 86400),
], ids=["seconds", "date", "past", "junk", "negative", "huge"])
def test_retry_after(outboxd, receiver, header, least, most):
    receiver.script(Reply(429, headers={"Retry-After": header()}))
    result = ping(outboxd, receiver.url)
    assert result["result"] == "throttled" and least <= result["retry_after_seconds"] <= most


def test_connections_are_kept_and_closed_ones_cost_nothing(outboxd, db, receiver):
    outboxd.configure(streams={"audit": {"url": receiver.url, "format": "webhook",
                                         "http": {"max_in_flight": 4}}})
    outboxd.migrate()
    relay = outboxd.start()
    for rounds in range(1, 4):
        db.emit(50)
        wait_until(lambda: db.scalar("SELECT count(delivered_at) FROM outbox.deliveries")
                   == 50 * rounds, "the round to be delivered")
        assert receiver.connections <= 4 * rounds
        receiver.drop_connections()
    assert relay.stop()["failed"] == 0
    assert len(receiver.requests) == 150


def test_a_connection_that_dies_as_it_is_reused_costs_no_attempt(outboxd, db, receiver):
    outboxd.configure(streams={"audit": {"url": receiver.url, "format": "webhook",
                                         "http": {"max_in_flight": 1}}})
    outboxd.migrate()
    ids = db.emit(14)
    receiver.script(*[200, Fault.CLOSE] * 13)
    assert outboxd.drain()["failed"] == 0
    assert receiver.ids() == ids


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_large_and_small_bodies_arrive_whole(outboxd, db, receiver, compression):
    outboxd.configure(streams={"audit": {
        "url": receiver.url, "batch": {"max_bytes": "3MiB"}, "http": {"compression": compression}}})
    outboxd.migrate()
    for count in 1, 400:
        ids = db.emit(count, payload={"text": "événement " * 1000})
        receiver.requests.clear()
        outboxd.drain()
        assert sorted(receiver.ids()) == sorted(ids)
        for request in receiver.requests:
            assert request.headers["Expect"] is None
            assert (len(request.raw_body) * 10 < len(request.body)) == (compression == "gzip")
    assert max(len(request.body) for request in receiver.requests) > 1 << 20


def test_a_private_authority_is_trusted_only_when_named(outboxd, authority, keep, tmp_path):
    receiver = keep(Receiver(tls=authority.server_context()))
    reason = ping(outboxd, receiver.url)["reason"]
    assert reason.startswith("TLS: ") and reason.endswith("set http.tls.ca_file")
    other = Authority(tmp_path / "other")
    assert ping(outboxd, receiver.url, tls={"ca_file": other.ca_file})["reason"].startswith("TLS: ")
    assert not receiver.requests
    assert ping(outboxd, receiver.url, tls={"ca_file": authority.ca_file})["result"] == "accepted"


def test_a_certificate_for_another_name_passes_only_unverified(outboxd, authority, keep):
    receiver = keep(Receiver(tls=authority.server_context("DNS:other.example")))
    reason = ping(outboxd, receiver.url, tls={"ca_file": authority.ca_file})["reason"]
    assert reason.startswith("TLS: ") and "subject name" in reason
    assert ping(outboxd, receiver.url, tls={"verify": False})["result"] == "accepted"
    assert "does not verify certificates" in outboxd.run("ping", "audit").stderr


def test_client_certificates(outboxd, authority, keep, tmp_path):
    receiver = keep(Receiver(tls=authority.server_context(require_client_certificate=True)))
    certificate, key = authority.issue("client")
    both, locked = tmp_path / "both.pem", tmp_path / "locked.key"
    both.write_text(Path(certificate).read_text() + Path(key).read_text())
    subprocess.run(["openssl", "pkey", "-in", key, "-out", locked, "-aes128", "-passout", "pass:x"],
                   check=True)

    def outcome(**files):
        return ping(outboxd, receiver.url, tls={"ca_file": authority.ca_file, **files})

    assert outcome()["result"] == "failed"
    assert "key_file" in outcome(cert_file=certificate, key_file=locked)["reason"]
    assert not receiver.requests
    assert outcome(cert_file=certificate, key_file=key)["result"] == "accepted"
    assert outcome(cert_file=both)["result"] == "accepted"


def test_only_the_file_chooses_a_proxy(outboxd, receiver, keep):
    proxy = keep(Receiver())
    ping(outboxd, receiver.url, {"http_proxy": proxy.url, "ALL_PROXY": proxy.url,
                                 "no_proxy": "", "NO_PROXY": ""})
    assert (len(receiver.requests), len(proxy.requests)) == (1, 0)
    ping(outboxd, receiver.url + "/in", {"no_proxy": "*"}, proxy=proxy.url)
    assert (len(receiver.requests), proxy.requests[0].path) == (1, receiver.url + "/in")


def test_tls_through_a_proxy(outboxd, authority, keep):
    receiver = keep(Receiver(tls=authority.server_context()))
    tunnel = keep(Tunnel(receiver.port))

    def through(login):
        return ping(outboxd, receiver.url, proxy=f"http://{login}@127.0.0.1:{tunnel.port}",
                    tls={"ca_file": authority.ca_file}, headers={"X-Key": "k"})

    assert through("me:p%40ss")["result"] == "accepted"
    ((line, headers),) = tunnel.seen
    assert line == f"CONNECT 127.0.0.1:{receiver.port} HTTP/1.1" and headers["X-Key"] is None
    assert receiver.requests[0].headers["Proxy-Authorization"] is None

    assert through("me:wrong")["reason"] == (f"proxy: the proxy 127.0.0.1:{tunnel.port} refused a "
                                             f"tunnel to 127.0.0.1:{receiver.port} with HTTP 407")
    tunnel.stop()
    assert through("me:p%40ss")["reason"].startswith("connect: cannot reach the proxy 127.0.0.1")
