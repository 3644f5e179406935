"""A JetStream stream with three replicas, whose servers are killed in turn under load."""

from contextlib import suppress

from harness import free_port, wait_until
from harness.nats import Nats


def once_it_works(call):
    """A cluster refuses calls while it has no leader."""
    def attempt():
        with suppress(RuntimeError):
            return [call()]
    return wait_until(attempt, "the cluster to have a leader", timeout=120)[0]


def test_nothing_is_lost_repeated_or_reordered(outboxd, db, keep):
    ports = [free_port() for _ in range(3)]
    routes = ", ".join(f'"nats://127.0.0.1:{port}"' for port in ports)
    servers = [keep(Nats(f'server_name: n{port}\n'
                         f'cluster {{name: c, listen: "127.0.0.1:{port}", routes: [{routes}]}}'))
               for port in ports]
    once_it_works(lambda: servers[0].add_stream("EVENTS", "outbox.>", num_replicas=3,
                                                duplicate_window=3600 * 10**9))
    outboxd.configure(streams={"bus": {
        "url": "nats://" + ",".join(f"127.0.0.1:{server.port}" for server in servers),
        "ordered": True, "rate_limit": 2000, "timeout": "2s",
        "retry": {"base": "100ms", "max": "500ms"}, "circuit_breaker": {"cooldown": "500ms"}}})
    outboxd.run("migrate")
    relay = outboxd.start()

    def pending():
        return db.scalar("SELECT pending FROM outbox.stream_health")

    def has_three_replicas():
        with servers[0].client() as client:
            info = client.api("STREAM.INFO.EVENTS")["cluster"]
        return [replica["current"] for replica in info.get("replicas", [])] == [True, True]

    for turn, server in enumerate(servers):
        wait_until(lambda: once_it_works(has_three_replicas), "every replica to catch up", 60)
        db.query("INSERT INTO outbox.events (id, action, aggregate_id, payload) "
                 "SELECT n, 'a', n %% 100, '{}' FROM generate_series(%s, %s) n",
                 turn * 6000, turn * 6000 + 5999)
        wait_until(lambda: pending() < 6000, "the first events", timeout=120)
        server.kill()
        assert pending() > 0
        wait_until(lambda: pending() == 0, "the rest, with one server down", timeout=60)
        server.start()
    relay.stop()

    numbers = [int(message.id) for message in once_it_works(lambda: servers[0].messages("EVENTS"))]
    assert sorted(numbers, key=lambda n: n % 100) == sorted(range(18000), key=lambda n: n % 100)
