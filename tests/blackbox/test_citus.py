"""database.citus, with one test on a real cluster. tests/interop/test_citus_cluster.py has more."""

from harness.citus_shop import events_on


def test_two_relays_send_each_event_once_across_nodes_and_shard_moves(shop, outboxd, receiver):
    citus, (first, second) = shop.citus, shop.citus.workers
    shop.adopt()
    outboxd.run("capture", "orders")
    relays = [shop.start(), outboxd.start()]

    with shop.writing():
        for mode in ("block_writes", "force_logical"):
            source = citus.shard_of("messages", 1)[1]
            citus.move("messages", 1, second if source is first else first, mode)
    direct = shop.db.emit(1)

    orders = shop.db.scalar("SELECT count(*) FROM orders")
    messages = shop.db.scalar("SELECT count(*) FROM messages")
    assert events_on(first) and events_on(second) and events_on(shop.db) == 1
    assert events_on(first) + events_on(second) == orders + messages
    receiver.wait_for_events(orders + messages + 1)
    assert sum(relay.stop()["delivered"] for relay in relays) == orders + messages + 1
    shop.assert_each_message_arrived_once()
    assert direct[0] in receiver.ids()
    assert len({e["aggregate_id"] for e in receiver.events()
                if e["action"] == "orders.inserted"}) == orders
    assert [w["kind"] for w in outboxd.json("status", "--json")["warnings"]] == ["no_relay"]


def test_citus_is_refused_without_the_extension(outboxd, db, receiver):
    outboxd.configure(database={"citus": True}, streams={"audit": {"url": receiver.url}})
    for command in ("migrate", "run", "status"):
        assert "does not have the extension citus" in outboxd.run(command, status=1).stderr


def test_the_file_says_what_does_not_hold_on_citus(outboxd):
    outboxd.configure(database={"citus": True}, endpoints={"types": {"hook": {}}})
    assert "`endpoints` does not work with database.citus" in outboxd.run("check", status=2).stderr
    outboxd.configure(database={"citus": True},
                      streams={"audit": {"url": "https://example.com", "rate_limit": 5}})
    assert "holds for each node" in outboxd.run("check").stderr
