"""One stream's trouble never delays another, and many streams cost no more connections."""

from harness import Fault, Reply, wait_until
from harness.rig import NEVER


def test_a_healthy_stream_flows_beside_hanging_refusing_and_backlogged_ones(rig, db, receiver):
    live = {"filter": {"allow": ["live"]}}
    rig.migrate({"hanging": live, "refusing": live, "behind": {}, "audit": live},
                http={"timeout": NEVER}, database={"poll_interval": NEVER})
    answers = {"/hanging": Fault.HANG, "/refusing": 400, "/behind": Reply(delay=1), "/audit": 200}
    receiver.handler = lambda request: answers[request.path]
    db.execute("INSERT INTO outbox.events (action) SELECT 'bulk' FROM generate_series(1, 100000)")
    rig.outboxd.start()
    ids = []
    for _ in range(20):
        ids += db.emit(action="live")
        wait_until(lambda: rig.accepted("audit") == ids, "the event, once")
    assert rig.health("hanging").pending == rig.health("refusing").pending == 20
    assert rig.health("behind").pending > 50000


def test_a_stream_that_was_down_catches_up_without_repeats_on_the_other(rig, db, receiver):
    rig.migrate({"audit": {}, "down": {}})
    receiver.handler = lambda request: 503 if request.path == "/down" else 200
    ids = db.emit(1000)
    rig.outboxd.start()
    rig.wait_until_settled()
    wait_until(lambda: rig.health("down").circuit_opened_at, "the breaker to open")
    assert (rig.health().consecutive_failures, rig.health().last_error) == (0, None)
    receiver.handler = None
    rig.wait_until_settled("down")
    assert sorted(rig.accepted("down")) == sorted(rig.accepted("audit")) == sorted(ids)


def test_two_hundred_streams_share_a_few_connections(rig, db, receiver):
    streams = {f"s{number}": {} for number in range(200)}
    rig.migrate(streams)
    rig.outboxd.start()
    ids = db.emit(5) + db.emit(5)
    receiver.wait_for_events(2000)
    assert db.scalar("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
                     "AND client_addr IS NOT NULL") <= 8
    assert {stream: sorted(rig.accepted(stream)) for stream in streams} == dict.fromkeys(
        streams, sorted(ids))
