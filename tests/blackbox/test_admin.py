"""The admin listener: its routes, its figures, and clients that misbehave."""

import json
import select
import signal
import socket
import threading
import time
from contextlib import suppress

import pytest

from harness import Cluster, Proxy, Reply, wait_until
from harness.admin import Admin

QUICK_RETRY = {"base": "10ms", "max": "20ms"}


@pytest.fixture
def admin():
    return Admin()


@pytest.fixture
def start(outboxd, db, receiver, admin):
    """Starts a relay whose stream `audit` has these settings, and waits until it is ready."""
    def start_relay(database=None, **settings):
        outboxd.configure(admin=admin.config, database=database or {},
                          streams={"audit": {"url": receiver.url, **settings}})
        outboxd.migrate()
        relay = outboxd.start()
        admin.wait_ready()
        return relay
    return start_relay


def of_audit(name, **labels):
    more = "".join(f',{label}="{value}"' for label, value in labels.items())
    return f'outboxd_{name}{{stream="audit"{more}}}'


def exchange(admin, request):
    """Whatever the listener says until it hangs up."""
    reply = b""
    with admin.connect() as client, suppress(ConnectionError):
        client.sendall(request)
        while data := client.recv(65536):
            reply += data
    return reply


def test_routes(start, admin):
    start()
    assert admin.text("/healthz") == "ok\n"
    assert admin.text("/readyz?from=balancer") == "ready\n"
    assert admin.request("/metrics")[1]["Content-Type"].startswith("text/plain; version=0.0.4")
    assert admin.request("/status")[1]["Content-Type"] == "application/json"
    assert admin.request("/metrics", "HEAD")[::2] == (200, "")
    assert "/metrics" in admin.request("/")[2]
    assert admin.status("/../etc/passwd") == admin.status("/metrics/") == 404
    for method in ("POST", "PUT", "DELETE"):
        status, headers, _ = admin.request("/status", method)
        assert (status, headers["Allow"]) == (405, "GET, HEAD")


def test_counters_are_exact(start, admin, db, receiver):
    failures = iter([503, Reply(429, headers={"Retry-After": "0"})])
    receiver.handler = lambda request: next(failures, 400 if "bad" in request.ids else 200)
    start(retry=QUICK_RETRY, batch={"max_bytes": "16KiB"})
    db.emit(40)
    admin.wait_for_metric(of_audit("delivered_total"), 40)
    db.execute("""INSERT INTO outbox.events (id, action, payload) VALUES
                  ('bad', 'a', '{}'), ('huge', 'a', to_json(repeat('x', 20000)))""")
    wait_until(lambda: any(request.status == 400 for request in receiver.requests), "a refusal")
    db.emit(10)
    admin.wait_for_metric(of_audit("delivered_total"), 50)
    admin.wait_for_metric(of_audit("dead_total", reason="rejected"), 1)
    admin.wait_for_metric(of_audit("dead_letters"), 2)
    admin.wait_for_metric(of_audit("pending"), 0)

    metrics = admin.metrics()
    statuses = [request.status for request in receiver.requests]
    for result, status in {"accepted": 200, "refused": 400, "throttled": 429, "failed": 503,
                           "too_large": 413}.items():
        assert metrics[of_audit("requests_total", result=result)] == statuses.count(status)
    assert metrics[of_audit("request_duration_seconds_count")] == len(statuses)
    assert metrics[of_audit("delivery_lag_seconds_count")] == 50
    assert metrics[of_audit("dead_total", reason="too_large")] == 1
    assert metrics[of_audit("failed_attempts_total")] == db.scalar(
        "SELECT sum(attempts) FROM outbox.deliveries")
    assert abs(metrics[of_audit("last_success_timestamp_seconds")] - time.time()) < 120
    assert abs(metrics["outboxd_start_time_seconds"] - time.time()) < 120
    assert metrics["outboxd_storage_bytes"] > 0
    assert metrics[of_audit("enabled")] == 1
    admin.wait_for_metric("outboxd_notifications_up", 1)


def test_a_stream_in_trouble_shows(start, admin, outboxd, db, receiver):
    receiver.handler = lambda _: 503
    start(retry=QUICK_RETRY, circuit_breaker={"failure_threshold": 2, "cooldown": "1h"},
          backpressure={"max_pending": 10, "policy": "reject_new"}, database={"notify": False})
    db.emit(1)
    admin.wait_for_metric(of_audit("circuit_open"), 1)
    assert admin.status("/readyz") == 200
    db.emit(24)
    outboxd.run("pause", "audit")
    for sample, value in {of_audit("overflow_total", policy="reject_new"): 15,
                          of_audit("dead_total", reason="overflow"): 15, of_audit("paused"): 1,
                          of_audit("pending"): 10, of_audit("dead_letters"): 15}.items():
        admin.wait_for_metric(sample, value)
    assert admin.metrics()[of_audit("oldest_pending_seconds")] > 0
    assert "outboxd_notifications_up" not in admin.metrics()

    (stream,) = json.loads(admin.text("/status"))["streams"]
    assert "503" in stream["last_error"]
    assert (stream["stream"], stream["pending"], stream["dead"]) == ("audit", 10, 15)
    assert (stream["consecutive_failures"], stream["last_success_at"]) == (2, None)


def test_the_gauges_of_a_removed_stream_do_not_stand_still(start, admin, outboxd, db):
    start(batch={"max_bytes": "1KiB"})
    db.emit(payload=["x" * 2000])
    admin.wait_for_metric(of_audit("dead_letters"), 1)
    outboxd.run("pause", "audit")
    db.emit(3)
    admin.wait_for_metric(of_audit("pending"), 3)

    outboxd.configure(streams={})  # and the relay is not reloaded
    outboxd.run("remove", "audit")
    outboxd.run("dead", "purge", "--all")
    for gauge in ("pending", "oldest_pending_seconds", "dead_letters"):
        admin.wait_for_metric(of_audit(gauge), 0)


def test_a_scrape_runs_no_query(start, admin, db):
    db.psql(f"ALTER DATABASE {db.name} SET log_statement = 'all'", "postgres")

    def statements():
        return db.cluster.log().count('"outbox".')

    before = statements()
    start(database={"poll_interval": "1h"})
    started, began = statements(), time.monotonic()
    assert started > before
    for _ in range(100):
        for path in ("/metrics", "/status", "/readyz"):
            admin.text(path)
    # The relay's own rounds, a few a second, go on meanwhile.
    assert statements() - started < 30 + 8 * (time.monotonic() - began)


def test_a_scrape_does_not_wait_for_a_silent_database(start, admin, db, keep):
    proxy = keep(Proxy(db.cluster.port))
    start(database={"url": db.url_for(port=proxy.port)})
    db.emit(3)
    admin.wait_for_metric(of_audit("delivered_total"), 3)
    proxy.black_hole()
    for _ in range(20):
        assert admin.metrics()[of_audit("delivered_total")] == 3
        assert json.loads(admin.text("/status"))["streams"][0]["delivered_total"] == 3
    proxy.heal()


def test_readiness_follows_the_database_and_health_does_not(outboxd, receiver, admin, keep):
    cluster = keep(Cluster())
    outboxd.configure(database={"url": cluster.database().url}, admin=admin.config,
                      streams={"audit": {"url": receiver.url}})
    outboxd.migrate()
    outboxd.start()
    admin.wait_ready()

    cluster.stop()
    admin.wait_for_metric("outboxd_database_up", 0)
    assert admin.request("/readyz")[::2] == (503, "not ready: no connection to the database\n")
    assert admin.status("/healthz") == 200
    cluster.start()
    admin.wait_ready()
    assert admin.metrics()["outboxd_database_up"] == 1


def test_a_stopping_relay_is_not_ready(start, admin, db, receiver):
    release = threading.Event()
    receiver.handler = lambda _: release.wait(30) and 200
    relay = start()
    db.emit()
    receiver.wait_for_requests(1)
    relay.signal(signal.SIGTERM)
    wait_until(lambda: admin.status("/readyz") == 503, "the relay to say so")
    assert admin.status("/healthz") == 200
    release.set()
    assert relay.wait()["delivered"] == 1


def test_garbled_requests_are_refused(start, admin):
    start()
    filler = b"x" * 40000
    assert b" 431 " in exchange(admin, b"GET / HTTP/1.1\r\nCookie: " + filler + b"\r\n\r\n")[:20]
    assert b" 414 " in exchange(admin, b"GET /" + filler + b" HTTP/1.1\r\n\r\n")[:20]
    for garbage in (b"hello\r\n\r\n", b"\x16\x03\x01\xff\xfe\r\n\r\n", b"GET / HTTP/9.9\r\n\r\n",
                    b"POST /status HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n"):
        assert b" 200 " not in exchange(admin, garbage)
    assert admin.status("/healthz") == 200


def test_slow_clients_are_cut_off_and_lock_nobody_out(start, admin, db, receiver, keep):
    relay = start()
    idle = [keep(admin.connect()) for _ in range(150)]
    dripping = keep(admin.connect())
    dripping.sendall(b"GET /healthz HTTP/1.1\r\nX-Slow: ")
    assert admin.status("/healthz") == 200
    assert idle[0].recv(1) == b""
    db.emit(5)
    receiver.wait_for_events(5)

    def drip():
        with suppress(ConnectionError):
            dripping.sendall(b"x")
        return select.select([dripping], [], [], 0)[0]
    wait_until(drip, "the listener to hang up", interval=0.2)
    assert idle[-1].recv(1) == b""

    keep(admin.connect())
    assert relay.stop()["delivered"] == 5


def test_a_port_in_use_is_named_and_taken_once_it_is_free(outboxd, db, receiver, admin):
    outboxd.configure(admin=admin.config, streams={"audit": {"url": receiver.url}})
    outboxd.migrate()
    with socket.create_server(("127.0.0.1", admin.port)):
        db.emit()
        assert outboxd.drain()["delivered"] == 1
        relay = outboxd.start()
        relay.wait_for_log(f"cannot listen on 127.0.0.1:{admin.port}: the port is in use")
        db.emit()
        receiver.wait_for_events(2)
    relay.wait_for_log("now listening")
    admin.wait_for_metric(of_audit("delivered_total"), 1)


def test_a_restarted_relay_gets_its_port_back_by_name_too(start, admin):
    relay = start()
    admin.config = {"listen": f"localhost:{admin.port}"}
    relay.stop()
    start()
    assert admin.status("/healthz") == 200


@pytest.mark.parametrize("address", ["9464x", "127.0.0.1", "127.0.0.1:99999", "127.0.0.1:http"])
def test_a_bad_address_is_a_configuration_error(outboxd, receiver, address):
    outboxd.configure(admin={"listen": address}, streams={"audit": {"url": receiver.url}})
    assert "listen" in outboxd.run("check", status=2).stderr
