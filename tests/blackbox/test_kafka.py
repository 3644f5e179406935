"""The Kafka output against librdkafka's mock cluster. tests/unit/test_kafka.c has the settings."""

import json
import os
import re
from signal import SIGHUP

import pytest
import yaml
from kafka.partitioner.default import murmur2

from harness import ROOT, Authority, free_port, wait_until
from harness.kafka_cluster import Api, Code, KafkaCluster
from harness.kafka_gateway import KafkaGateway, Login
from harness.manual import blocks

QUICK = {"retry": {"base": "20ms", "max": "100ms"}, "circuit_breaker": {"cooldown": "100ms"}}
PASSWORD = "hunter2-hunter2"


@pytest.fixture
def kafka(keep):
    return keep(KafkaCluster())


@pytest.fixture
def gateway(kafka, keep):
    return keep(KafkaGateway(kafka))


def configure(outboxd, url, kafka=None, **stream):
    properties = {"retry.backoff.ms": 10, "reconnect.backoff.ms": 10}
    outboxd.configure(streams={"bus": {
        "url": url, "kafka": {"topic": "events", "properties": properties, **(kafka or {})},
        **QUICK, **stream}})


def set_up(outboxd, url, kafka=None, **stream):
    configure(outboxd, url, kafka, **stream)
    outboxd.migrate()


def ping(outboxd, status):
    return outboxd.run("ping", "bus", status=status).stdout


def wait_for_pending(db, count):
    wait_until(lambda: db.scalar("SELECT count(*) FROM outbox.deliveries "
                                 "WHERE state NOT IN ('delivered', 'dead')") == count,
               f"{count} pending events")


def emit_aggregates(db, aggregates, each, first=0):
    db.query("INSERT INTO outbox.events (action, aggregate_id, payload) "
             "SELECT 'a', 'order-' || n %% %s, json_build_object('n', n) "
             "FROM generate_series(%s, %s) n", aggregates, first, first + aggregates * each - 1)


def test_an_event_gives_the_topic_key_headers_and_value(outboxd, db, kafka):
    set_up(outboxd, kafka.url, {"topic": "t.{{category}}", "headers": {"note": "{{message}}"}},
           redact={"payload.card": "drop"})
    (keyed,) = db.emit(category="a", aggregate_id="é 1", message="two\nlines",
                       payload={"card": "4111", "n": 1})
    (keyless,) = db.emit(category="b")
    unroutable = db.emit(category="a/b") + db.emit() + db.emit(category="x" * 248)
    preview = outboxd.run("preview", "bus", "--id", keyed).stdout
    assert outboxd.drain()["delivered"] == 2

    (message,) = kafka.messages("t.a")
    assert message.key == "é 1".encode()
    assert message.headers == [("id", keyed.encode()), ("note", b"two\nlines")]
    assert json.loads(message.value)["payload"] == {"n": 1}
    assert preview == (f"PRODUCE {kafka.url}/t.a\n(key): é 1\nid: {keyed}\nnote: two\\nlines\n\n"
                       f"{message.value.decode()}\n")
    (message,) = kafka.messages("t.b")
    assert message.key is None and json.loads(message.value)["id"] == keyless
    assert dict(db.query("SELECT event_id, reason FROM outbox.dead_letters")) == dict.fromkeys(
        unroutable, "unroutable")


def test_order_and_javas_partitions_hold_through_errors_and_restarts(outboxd, db, keep):
    kafka = keep(KafkaCluster(brokers=3))
    kafka.create_topic("events", partitions=7)
    set_up(outboxd, kafka.url, ordered=True)
    emit_aggregates(db, 40, 5)
    # The library retries the first two. The third fails a batch, and the next one succeeds.
    kafka.fail_next(Api.PRODUCE, Code.NOT_ENOUGH_REPLICAS, Code.NOT_LEADER, *[Code.NONE] * 8, -1)
    relay = outboxd.start()
    wait_for_pending(db, 0)
    kafka.kill(1)
    emit_aggregates(db, 40, 5, first=200)
    for partition in range(7):
        kafka.set_leader("events", partition, 2 + partition % 2)
    kafka.kill()
    kafka.start()
    wait_for_pending(db, 0)
    result = relay.stop()
    assert result["delivered"] == 400 and result["failed"] > 0

    numbers = {}
    for message in kafka.messages("events"):
        assert message.partition == (murmur2(message.key) & 0x7fffffff) % 7
        numbers.setdefault(message.key, {})[json.loads(message.value)["payload"]["n"]] = None
    assert {key: list(firsts) for key, firsts in numbers.items()} == {
        b"order-%d" % n: list(range(n, 400, 40)) for n in range(40)}


def test_a_lost_acknowledgement_is_repeated_under_the_same_sequence_number(outboxd, gateway):
    configure(outboxd, gateway.url, {"key": "k"})
    gateway.lose_replies = 1
    assert f"accepted by {gateway.url}" in ping(outboxd, 0)
    first, second = gateway.produced
    assert first == second and first.acks == -1 and first.producer_id >= 0


def test_a_missing_topic_holds_its_own_events_only(outboxd, db, kafka):
    kafka.set_topic_error("t.gone", Code.UNKNOWN_TOPIC)
    set_up(outboxd, kafka.url, {"topic": "t.{{category}}"},
           circuit_breaker={"failure_threshold": 1, "cooldown": "1h"},
           attempts={"request_bytes": 100})
    held = db.emit(2, category="gone")
    flowing = db.emit(2, category="here")
    relay = outboxd.start()
    wait_until(lambda: db.scalar("SELECT min(attempts) FROM outbox.deliveries "
                                 "WHERE event_id = ANY(%s)", held) >= 3, "three attempts")
    flowing += db.emit(2, category="here")
    wait_for_pending(db, 2)
    assert sorted(kafka.ids("t.here")) == sorted(flowing)
    error, reply, request = db.query("SELECT error, reply, request FROM outbox.attempts")[0]
    assert error == "Kafka topic t.{{category}} does not exist; create it"
    assert re.fullmatch(r"t\.gone: .*Unknown topic.*\n", reply) and request.startswith('{"id":')
    relay.wait_for_log("does not exist")
    assert "t.gone" not in relay.log()

    kafka.set_topic_error("t.gone", Code.NONE)
    wait_for_pending(db, 0)
    assert sorted(kafka.ids("t.gone")) == sorted(held)
    assert relay.stop()["dead"] == 0


@pytest.mark.parametrize("code, said", [
    (Code.UNKNOWN_TOPIC, "does not exist"),
    (Code.TOPIC_AUTHORIZATION_FAILED, "may not be written to")])
def test_a_fixed_topic_that_goes_away_holds_the_events_until_it_is_back(
        outboxd, db, kafka, code, said):
    set_up(outboxd, kafka.url, {"key": "k"})
    ids = db.emit()
    relay = outboxd.start()
    wait_for_pending(db, 0)

    kafka.set_topic_error("events", code)
    kafka.fail_next(Api.PRODUCE, *[code] * 10000)  # the mock has a topic's error in metadata only
    ids += db.emit(3)
    wait_until(lambda: db.scalar("SELECT count(*) FROM outbox.attempts WHERE error LIKE %s",
                                 f"%Kafka topic events {said}%") >= 3, "three failed requests")
    kafka.stop_failing(Api.PRODUCE)
    kafka.set_topic_error("events", Code.NONE)
    wait_for_pending(db, 0)
    assert relay.stop()["dead"] == 0
    assert sorted(kafka.ids("events")) == sorted(ids)


def test_a_fatal_error_is_named_and_a_new_producer_goes_on(outboxd, db, kafka):
    set_up(outboxd, kafka.url)
    kafka.fail_next(Api.INIT_PRODUCER_ID, Code.CLUSTER_AUTHORIZATION_FAILED)
    ids = db.emit(3)
    relay = outboxd.start()
    relay.wait_for_log("Cluster authorization failed")
    wait_for_pending(db, 0)
    assert sorted(kafka.ids("events")) == sorted(ids)


def test_ping_names_what_is_wrong(outboxd, kafka):
    configure(outboxd, kafka.url)
    kafka.fail_next(Api.PRODUCE, Code.TOPIC_AUTHORIZATION_FAILED)
    assert "failed: Kafka topic events may not be written to" in ping(outboxd, 1)
    kafka.set_topic_error("events", Code.UNKNOWN_TOPIC)
    configure(outboxd, kafka.url, {"properties": {"topic.metadata.propagation.max.ms": 0}})
    assert "failed: Kafka topic events does not exist" in ping(outboxd, 1)
    assert "events: " in outboxd.json("ping", "bus", "--json", "--reply", status=1)["reply"]
    configure(outboxd, f"kafka://127.0.0.1:{free_port()}", connect_timeout="500ms")
    assert "Connection refused" in ping(outboxd, 1)


@pytest.mark.parametrize("max_records", [500, 1])
def test_an_oversized_event_costs_only_itself(outboxd, db, kafka, gateway, max_records):
    """With one event a request, it is the library that joins the large event with others."""
    gateway.max_batch_bytes = 10000
    set_up(outboxd, gateway.url, {"key": "k", "properties": {"linger.ms": 20}},
           batch={"max_records": max_records})
    small = db.emit(2)
    (large,) = db.emit(payload={"text": "x" * 20000})
    small += db.emit(3)
    relay = outboxd.start()
    wait_until(lambda: len(kafka.ids("events")) == 5, "the small events")
    small += db.emit()  # a refusal counts once something else is accepted
    wait_for_pending(db, 0)
    assert any(batch.size > 10000 and batch.count > 1 for batch in gateway.produced)
    assert db.query("SELECT event_id, reason FROM outbox.dead_letters") == [(large, "too_large")]
    assert sorted(kafka.ids("events")) == sorted(small)
    assert relay.stop()["delivered"] == 6


def test_a_hung_broker_holds_up_no_other_stream_no_reload_and_no_exit(
        outboxd, db, kafka, gateway, receiver):
    def write(topic, timeout):
        outboxd.configure(shutdown_timeout="100ms", streams={
            "bus": {"url": gateway.url, "kafka": {"topic": topic}, "timeout": timeout,
                    "connect_timeout": "1h", **QUICK},
            "web": {"url": receiver.url}})

    write("old", "300ms")
    outboxd.migrate()
    gateway.answers_produce.clear()
    ids = db.emit()
    relay = outboxd.start()
    relay.wait_for_log("Kafka topic old: no acknowledgement within the timeout")
    write("events", "1h")
    relay.signal(SIGHUP)
    relay.wait_for_log("reloaded")
    ids += db.emit()
    receiver.wait_for_events(2)
    wait_until(lambda: gateway.produced[-1].topic == b"events", "a request that hangs")
    assert relay.stop()["dead"] == 0

    gateway.answers_produce.set()
    outboxd.start()
    wait_for_pending(db, 0)
    assert set(ids) <= set(kafka.ids("events"))


def test_a_producer_that_hangs_while_it_starts_holds_up_no_exit(outboxd, tmp_path):
    """The library opens this file as it makes the producer, and a FIFO without a writer blocks."""
    os.mkfifo(tmp_path / "fifo")
    configure(outboxd, f"kafka+tls://127.0.0.1:{free_port()}",
              {"properties": {"ssl.crl.location": tmp_path / "fifo"}}, connect_timeout="100ms")
    assert "no broker has answered within the connect_timeout" in ping(outboxd, 1)


def test_tls_checks_both_sides(outboxd, kafka, keep, authority, tmp_path):
    gateway = keep(KafkaGateway(kafka, authority.server_context(require_client_certificate=True)))
    certificate, key = authority.issue("client")
    tls = {"ca_file": authority.ca_file, "cert_file": certificate, "key_file": key}
    configure(outboxd, gateway.url, tls=tls)
    ping(outboxd, 0)
    configure(outboxd, gateway.url, tls={**tls, "ca_file": Authority(tmp_path / "other").ca_file})
    assert "certificate verify failed" in ping(outboxd, 1)

    misnamed = keep(KafkaGateway(kafka, authority.server_context("DNS:other.example")))
    configure(outboxd, misnamed.url, tls=tls)
    assert "certificate verify failed" in ping(outboxd, 1)
    configure(outboxd, misnamed.url, tls={"verify": False})
    ping(outboxd, 0)
    assert len(kafka.messages("events")) == 2


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_sasl(outboxd, kafka, keep, authority, mechanism):
    gateway = keep(KafkaGateway(kafka, authority.server_context(),
                                Login(mechanism, "relay", PASSWORD)))
    for password, status in (PASSWORD, 0), ("wrong-" + PASSWORD, 1):
        configure(outboxd, gateway.url, tls={"ca_file": authority.ca_file}, auth={
            "type": "sasl", "mechanism": mechanism, "username": "relay", "password": password})
        said = ping(outboxd, status)
    assert "Invalid username or password" in said and PASSWORD not in said
    assert len(gateway.produced) == 1


def test_the_example_of_the_manual(outboxd, kafka, keep, authority):
    gateway = keep(KafkaGateway(kafka, authority.server_context(),
                                Login("SCRAM-SHA-512", "outboxd", PASSWORD)))
    (example,) = blocks((ROOT / "docs/kafka.md").read_text(), "yaml")
    stream = yaml.safe_load(example)["streams"]["orders"]
    outboxd.configure(streams={"bus": {**stream, "url": gateway.url, "template": "x" * 1000,
                                       "tls": {"ca_file": authority.ca_file}}})
    outboxd.run("ping", "bus", env={"KAFKA_PASSWORD": PASSWORD})
    lz4 = 3
    assert [(batch.topic, batch.compression) for batch in gateway.produced] == [
        (b"events.outboxd-ping", lz4)]


def test_a_quoted_key_has_the_escapes_of_kafka_connect(outboxd, db, kafka):
    set_up(outboxd, kafka.url, {"key_encoding": "quoted"})
    db.emit(aggregate_id='\U0001F600é/"\n\x1f\U0010FFFFz')
    outboxd.drain()
    (message,) = kafka.messages("events")
    assert message.key.decode() == r'"\uD83D\uDE00é/\"\n\u001F\uDBFF\uDFFFz"'


def test_the_recipe_for_debeziums_consumers(outboxd, db, kafka):
    page = (ROOT / "docs/debezium.md").read_text()
    stream = yaml.safe_load(blocks(page, "yaml")[0])["streams"]["outbox"]
    rows = re.findall(r"^\| `\w+Converter`.*? \| `(\w+)` \| `(.+?)` \| `(.+?)` \|$", page, re.M)
    assert [row[0] for row in rows] == ["plain", "quoted", "with_schema"]
    outboxd.configure(streams={encoding: {**stream, "url": kafka.url, "kafka": {
        **stream["kafka"], "key_encoding": encoding, "value_encoding": encoding}}
        for encoding, _, _ in rows})
    outboxd.migrate()
    table, insert = blocks((ROOT / "docs/adopt.md").read_text(), "sql")[:2]
    db.psql(table)
    outboxd.run("adopt", "outboxevent")
    db.psql(insert)
    db.psql("INSERT INTO outboxevent VALUES (gen_random_uuid(), 'void', '1', 'Voided', NULL)")
    assert outboxd.drain()["delivered"] == 6

    messages = kafka.messages("outbox.event.order")
    assert {(message.key.decode(), message.value.decode()) for message in messages} == {
        (key, value) for _, key, value in rows}
    for message in messages:
        assert message.headers == [("id", b"0b9e5f0c-6d5e-4a43-9c2a-3f1d7e8a1042"),
                                   ("eventType", b"OrderPaid")]
        assert message.partition == (murmur2(message.key) & 0x7fffffff) % 4
    assert b"{}" in [message.value for message in kafka.messages("outbox.event.void")]
