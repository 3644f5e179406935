"""The faults that other tests rely on really happen, and a sanitizer's report really fails."""

import http.client
import socket
import ssl

import psycopg2
import pytest

from harness import Cluster, Fault, Outboxd, Proxy, Receiver, Reply, wait_until


def post(connection, body=b'{"id":"a"}\n'):
    connection.request("POST", "/", body)
    reply = connection.getresponse()
    return reply.status, reply.read()


def client(port, timeout=30):
    return http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)


def test_receiver_counts_only_accepted_events(receiver):
    receiver.script(Reply(503, "busy", drip=0.001))
    connection = client(receiver.port)
    assert [post(connection), post(connection)] == [(503, b"busy"), (200, b"")]
    assert receiver.ids() == ["a"]
    assert [request.connection for request in receiver.requests] == [1, 1]


def test_receiver_faults(receiver):
    receiver.script(Fault.RESET, Fault.HANG)
    with pytest.raises(ConnectionResetError, match="reset"):
        post(client(receiver.port))
    with pytest.raises(socket.timeout):
        post(client(receiver.port, timeout=0.2))
    receiver.wait_for_requests(2)
    receiver.stop()
    with pytest.raises(ConnectionRefusedError):
        post(client(receiver.port))
    receiver.start()
    assert post(client(receiver.port))[0] == 200


def test_receiver_speaks_tls(keep, authority):
    receiver = keep(Receiver(tls=authority.server_context()))
    trusting = ssl.create_default_context(cafile=authority.ca_file)
    assert post(http.client.HTTPSConnection("127.0.0.1", receiver.port, context=trusting))[0] == 200


def test_proxy_black_holes(keep, receiver):
    proxy = keep(Proxy(receiver.port))
    proxy.black_hole()
    with pytest.raises(socket.timeout):
        post(client(proxy.port, timeout=0.2))
    wait_until(lambda: proxy.connections)
    proxy.heal(old_connections=False)
    assert post(client(proxy.port))[0] == 200
    assert len(receiver.requests) == 1


def test_the_owner_is_no_superuser_also_through_pgbouncer(db, pgbouncer):
    with psycopg2.connect(db.url_for(port=pgbouncer.port)) as connection:
        cursor = connection.cursor()
        cursor.execute("SELECT current_user, current_setting('is_superuser')")
        assert cursor.fetchall() == [("app", "off")]


def test_a_standby_takes_over(keep):
    primary = keep(Cluster())
    primary.psql("CREATE TABLE t AS SELECT 1 n")
    primary.restart("immediate")
    standby = keep(primary.standby())
    primary.stop()
    standby.promote()
    assert standby.psql("INSERT INTO t VALUES (2); SELECT sum(n) FROM t") == "3"


def test_a_sanitizer_report_fails_the_command(tmp_path):
    with pytest.raises(AssertionError, match="sanitizer report"):
        Outboxd(tmp_path, binary="/bin/sh").run("-c", "echo a.c:1: runtime error: x >&2")
