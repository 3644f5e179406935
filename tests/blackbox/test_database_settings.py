"""Databases that differ from the usual: in encoding, time zone, defaults or the schema's name."""

import signal

import pytest

from harness import Receiver, Reply, wait_until
from harness.admin import Admin


@pytest.fixture
def encoded(outboxd, cluster, receiver, keep):
    """Migrates a database of that encoding, whose stream `audit` has these settings."""
    def create(encoding, **settings):
        db = keep(cluster.database(options=f"ENCODING '{encoding}'"))
        outboxd.database_url = db.url
        outboxd.configure(streams={"audit": {"url": receiver.url, **settings}})
        outboxd.run("migrate")
        return db
    return create


def insert_bytes(db, encoding, text):
    """An event `odd` between two plain ones, written by a client of the database's encoding."""
    connection = db.connect(autocommit=True)
    connection.set_client_encoding(encoding)
    connection.cursor().execute(
        b"INSERT INTO outbox.events (id, action, message, payload) VALUES ('before', 'a', '', '1'),"
        b"('odd', 'a', '%s', '\"%s\"'), ('after', 'a', '', '2')" % (text, text))


@pytest.mark.parametrize("encoding, word", [("LATIN1", "größe"), ("EUC_JP", "注文"),
                                            ("SQL_ASCII", "größe注文")])
def test_text_arrives_as_utf8(encoded, outboxd, receiver, encoding, word):
    db = encoded(encoding, filter={"allow": [f"{word}.*"]}, redact={f"payload.{word}": "mask"})
    db.emit(action="filtered")
    db.emit(id=word, action=f"{word}.paid", message=word,
            payload=f'{{"{word}": 1, "text": "{word}", "escaped": "\\u20ac"}}')
    assert outboxd.drain()["delivered"] == 1
    (event,) = receiver.events()
    assert (event["id"], event["action"], event["message"]) == (word, f"{word}.paid", word)
    assert event["payload"] == {word: "[REDACTED]", "text": word, "escaped": "€"}
    assert f"{word}.paid" in outboxd.run("trace", word).stdout


@pytest.mark.parametrize("encoding", ["LATIN1", "EUC_JP", "SQL_ASCII"])
def test_a_reply_that_the_database_cannot_spell_is_still_recorded(encoded, outboxd, receiver,
                                                                  encoding):
    receiver.script(Reply(500, "no 🚫 €"), Reply(500, b"no \xff\xfe"))
    db = encoded(encoding, retry={"base": "1ms", "max_attempts": 2})
    db.emit()
    assert outboxd.drain()["dead"] == 1
    assert db.scalar("SELECT attempts FROM outbox.dead_letters") == 2
    assert "500" in outboxd.run("dead", "list").stdout


@pytest.mark.parametrize("encoding, text", [("WIN1252", b"\x81"), ("EUC_JP", b"\xf5\xa1"),
                                            ("SQL_ASCII", b"caf\xe9!")])
def test_a_character_without_a_unicode_form_costs_one_event(encoded, outboxd, receiver, encoding,
                                                            text):
    db = encoded(encoding)
    insert_bytes(db, encoding, text)
    outboxd.drain()
    assert sorted(receiver.ids()) == ["after", "before"]
    ((event_id, reason, error),) = db.query(
        "SELECT event_id, reason, last_error FROM outbox.dead_letters")
    assert (event_id, reason) == ("odd", "rejected") and encoding in error
    assert "odd" in outboxd.run("dead", "list").stdout


def test_a_filter_that_the_database_cannot_spell_is_refused(encoded, outboxd, receiver):
    db, admin = encoded("LATIN1"), Admin()
    database, audit = {"lease": "1s"}, {"url": receiver.url}
    outboxd.configure(admin=admin.config, database=database, streams={"audit": audit})
    relay = outboxd.start()
    admin.wait_ready()

    outboxd.configure(database=database, streams={"audit": {**audit, "filter": {"deny": ["注文"]}}})
    for command in (["migrate"], ["run", "--until-empty"]):
        assert "LATIN1" in outboxd.run(*command, status=1).stderr

    relay.signal(signal.SIGHUP)
    relay.wait_for_log("reload is refused.*LATIN1")
    admin.wait_for_metric("outboxd_config_last_reload_successful", 0)
    refused_at = db.scalar("SELECT now()")
    wait_until(lambda: db.scalar("SELECT count(*) FROM outbox.relays WHERE seen_at > %s",
                                 refused_at), "a heartbeat")
    db.emit()
    receiver.wait_for_events(1)


def test_the_databases_defaults_change_nothing(outboxd, db, receiver):
    for setting in ("TimeZone = 'Asia/Kathmandu'", "DateStyle = 'SQL, DMY'", "search_path = ''",
                    "IntervalStyle = sql_standard", "standard_conforming_strings = off",
                    "default_transaction_isolation = serializable", "extra_float_digits = -10"):
        db.execute(f"ALTER DATABASE {db.name} SET {setting}")
    outboxd.env.update(TZ="America/St_Johns")
    receiver.script(503)
    admin = Admin()
    outboxd.configure(admin=admin.config, streams={"audit": {
        "url": receiver.url, "retry": {"base": "10ms"}, "filter": {"allow": ["a_b"]}}})
    outboxd.run("migrate")
    db.emit(action="axb")
    db.emit(id="local", action="a_b", occurred_at="2026-03-01 15:15:00.123456")
    outboxd.start()
    admin.wait_ready()
    admin.wait_for_metric('outboxd_delivery_lag_seconds_bucket{stream="audit",le="60"}', 1)

    (event,) = receiver.events()
    assert event["occurred_at"] == "2026-03-01T09:30:00.123456Z"
    assert outboxd.json("trace", "local", "--json")["occurred_at"] == event["occurred_at"]
    stamp = 'outboxd_last_success_timestamp_seconds{stream="audit"}'
    wait_until(lambda: admin.metrics()[stamp], "the last success")
    assert 0 <= admin.metrics()[stamp] - admin.metrics()["outboxd_start_time_seconds"] + 1 < 120


@pytest.mark.parametrize("schema", ["Audit-Log", "user", "s" * 63])
def test_a_schema_of_another_name_works_beside_the_usual(outboxd, db, receiver, keep, schema):
    usual, admin = keep(Receiver()), Admin()
    outboxd.configure(streams={"audit": {"url": usual.url}})
    outboxd.run("migrate")
    db.emit()

    outboxd.configure(database={"schema": schema, "poll_interval": "1h"}, admin=admin.config,
                      streams={"audit": {"url": receiver.url}})
    outboxd.run("migrate")
    outboxd.start()
    admin.wait_ready()
    admin.wait_for_metric("outboxd_notifications_up", 1)
    db.execute(f"""INSERT INTO "{schema}".events (id, action) VALUES ('own', 'a')""")
    receiver.wait_for_events(1)
    wait_until(lambda: "delivered" in outboxd.run("trace", "own").stdout, "the receipt")
    outboxd.run("replay", "audit", "--since", "1h")
    receiver.wait_for_requests(2)

    assert receiver.ids() == ["own", "own"]
    assert "audit" in outboxd.run("status").stdout
    assert db.scalar("SELECT pending FROM outbox.stream_health") == 1


@pytest.mark.parametrize("encoding, text, shown", [("WIN1252", b"\x81", "?"),
                                                   ("EUC_JP", b"\xf5\xa1", "?"),
                                                   ("SQL_ASCII", b"\xe9", "\ufffd")])
def test_text_without_a_unicode_form_can_be_looked_at(encoded, outboxd, encoding, text, shown):
    connection = encoded(encoding).connect(autocommit=True)
    connection.set_client_encoding(encoding)
    connection.cursor().execute(
        b"INSERT INTO outbox.events (id, action, payload) "
        b"VALUES ('odd', 'a%s', '[\"%s\"]'), ('odd%s', 'a', '1')" % (text, text, text))
    outboxd.drain()
    letters = outboxd.json("dead", "list", "--payload", "--json")
    assert [(each["event_id"], each["action"], each["payload"]) for each in letters] == [
        ("odd", f"a{shown}", [shown]), (f"odd{shown}", "a", 1)]
    event = outboxd.json("trace", "odd", "--payload", "--json")
    assert (event["action"], event["payload"]) == (f"a{shown}", [shown])
