"""Conditions, templates and a webhook's own request, from the file to the receiver."""

import json
import random
import re
from decimal import Decimal
from signal import SIGHUP
from urllib.parse import unquote

import psycopg2
import pytest

from harness import ROOT, Reply, wait_until
from harness.admin import Admin
from harness.rig import NO_RETRY, refusing

LARGE = {"match": {"payload.amount": {"gte": 1000}}}
SKIPPED, DELIVERED = ("skipped", 0), ("delivered", 0)


def order(db, amount, **columns):
    return db.emit(payload={"amount": amount}, **columns)[0]


def test_the_example_in_the_manual(outboxd, db, receiver):
    page = (ROOT / "docs/shaping.md").read_text()
    config, sql, request = re.findall(r"```\w*\n(.*?)```", page, re.S)[:3]
    outboxd.configure(f"database: {{url: '{db.url}'}}\n"
                      + config.replace("https://crm.example.com", receiver.url))
    assert outboxd.json("check", "--json")["warnings"] == []
    outboxd.migrate()
    db.query(sql)
    shown = outboxd.json("preview", "crm", "--json", "--show-url")
    assert outboxd.drain()["delivered"] == 1

    (sent,) = receiver.requests
    assert request == (f"{sent.method} {sent.path}\nX-Action: {sent.headers['X-Action']}\n\n"
                       f"{sent.body.decode()}\n")
    assert (shown["method"], shown["url"]) == (sent.method, receiver.url + sent.path)
    assert list(shown["headers"].items()) == list(sent.headers.items())
    assert shown["body"].encode() == sent.body
    assert outboxd.json("preview", "crm", "--json")["url"].endswith("/****/orders/1042")


def test_skipped_events_show_everywhere_and_are_no_success(rig, db, outboxd):
    rig.migrate({"audit": {"filter": LARGE}, "all": {}})
    odd = ['{"amount": 999.99999999999999999999}', '{"amount": "lots"}', '{"amount": [1000]}', "7",
           '{"amount": 1e-99999999999999999999}', '{"amount": "\\u0000"}', "[" * 3000 + "]" * 3000]
    skipped = [db.emit(payload=payload)[0] for payload in odd]
    assert outboxd.drain()["delivered"] == len(odd)
    assert rig.requests("audit") == []
    assert rig.states_of(skipped) == {SKIPPED}
    health = rig.health()
    assert (health.pending, health.dead, health.last_success_at) == (0, 0, None)

    deliveries = outboxd.json("trace", skipped[0], "--json")["deliveries"]
    assert {(d["stream"], d["state"]) for d in deliveries} == {("audit", "skipped"),
                                                               ("all", "delivered")}
    assert re.search(r"audit +skipped .*does not meet", outboxd.run("trace", skipped[0]).stdout)
    warning = outboxd.run("preview", "audit", "--id", skipped[0]).stderr
    assert "would skip this event: it does not meet the condition on payload.amount" in warning


def test_a_backlog_is_divided_exactly_and_retention_clears_both_parts(rig, db):
    rig.migrate(filter=LARGE)
    db.query("INSERT INTO outbox.events (id, action, payload) SELECT n, 'a', json_build_object("
             "'amount', mod(n * 7919, 1500)) FROM generate_series(1, 9000) n")
    rig.outboxd.drain()
    wanted = {str(n): n * 7919 % 1500 >= 1000 for n in range(1, 9001)}
    assert sorted(rig.accepted("audit")) == sorted(filter(wanted.get, wanted))
    assert rig.states() == {id: DELIVERED if sent else SKIPPED for id, sent in wanted.items()}

    rig.configure(filter=LARGE, retention={"events": "0s"})
    rig.start()
    wait_until(lambda: db.scalar("SELECT NOT EXISTS (TABLE outbox.events) "
                                 "AND NOT EXISTS (TABLE outbox.skips)"), "retention")


def test_a_replay_applies_the_present_conditions(rig, db, outboxd):
    rig.migrate(filter=LARGE)
    small, tiny = order(db, 500), order(db, 5)
    outboxd.drain()
    rig.configure(filter={"match": {"payload.amount": {"gte": 100}}})
    outboxd.run("replay", "audit", "--since", "1h")
    outboxd.drain()
    assert rig.accepted("audit") == [small]
    assert sorted(db.query("SELECT event_id, state FROM outbox.deliveries")) == sorted(
        [(small, "delivered"), (small, "skipped"), (tiny, "skipped"), (tiny, "skipped")])


def test_a_skipped_event_that_waited_in_its_aggregate_lets_the_next_one_go(rig, db, receiver):
    rig.migrate(filter=LARGE, ordered=True,
                retry={"base": "50ms", "max": "50ms", "max_attempts": 0})
    first = order(db, 1000, aggregate_id="a")
    receiver.handler = refusing([first], 500)
    rig.start()
    receiver.wait_for_requests(1)
    later = [order(db, amount, aggregate_id="a") for amount in (1, 2000, 2, 3, 3000)]
    wait_until(lambda: db.scalar("SELECT count(*) > 1 FROM outbox.waiting"), "events to be parked")
    receiver.handler = lambda _: 200
    rig.wait_until_settled()
    assert rig.accepted("audit") == [first, later[1], later[4]]
    assert rig.states_of([later[0], later[2], later[3]]) == {SKIPPED}


def test_skipped_events_neither_close_the_breaker_nor_count_against_it(rig, db, receiver):
    rig.migrate(filter=LARGE, retry=NO_RETRY,
                circuit_breaker={"failure_threshold": 1, "cooldown": "50ms"})
    receiver.handler = lambda _: 500
    db.emit(2, payload={"amount": 1000})
    relay = rig.start()
    wait_until(lambda: rig.health().circuit_opened_at, "the breaker to open")
    relay.stop()

    # With nothing else left, each probe is a skipped event.
    db.query("DELETE FROM outbox.events")
    failures, requests = rig.health().consecutive_failures, len(receiver.requests)
    skipped = db.emit(5, payload={"amount": 1})
    rig.start()
    wait_until(lambda: rig.states_of(skipped) == {SKIPPED}, "the events to be skipped")
    health = rig.health()
    assert health.circuit_opened_at and health.last_success_at is None
    assert (health.consecutive_failures, len(receiver.requests)) == (failures, requests)


def test_skipped_events_spend_no_rate_limit(rig, db):
    rig.migrate(filter=LARGE, rate_limit=0.001)
    db.emit(30, payload={"amount": 1})
    first, second = order(db, 1000), order(db, 1000)
    rig.start()
    rig.wait_for([first])
    rig.assert_no_requests()
    assert rig.states()[second] == ("pending", 0)


def test_no_text_leaves_its_place(rig, db, receiver):
    rig.migrate({"audit": {"url": receiver.url + "/api/?key=k"}}, format="webhook",
                redact={"payload.secret": "drop"},
                template={"text": "<{{payload.v}}>", "v": "{{payload.v}}", "all": "{{payload}}"},
                webhook={"method": "PATCH", "path": "/o/{{payload.v}}/x?v={{payload.v}}",
                         "headers": {"X-V": "<{{payload.v}}>", "X-None": "{{payload.secret}}",
                                     "Content-Type": "application/merge-patch+json"}})
    pieces = ['"', "\\", "/", "a../", "?", "#", "&", "@", "\r\n", "X-Evil: 1", "\0", "é", "😀", " ",
              "{{id}}", "${HOME}", "//", ";", "\x7f", "a"]
    rng = random.Random(1)
    texts = ["".join(rng.choices(pieces, k=rng.randint(1, 6))) for _ in range(60)]
    by_id = {db.emit(payload={"v": text, "secret": "hunter2"})[0]: text for text in texts}
    assert rig.outboxd.drain()["delivered"] == len(texts)

    for request in receiver.requests:
        text = by_id[request.headers["webhook-id"]]
        assert json.loads(request.body) == {"text": f"<{text}>", "v": text, "all": {"v": text}}
        path = re.fullmatch(r"/api/o/([\w%.~-]+)/x\?key=k&v=([\w%.~-]+)", request.path, re.A)
        assert request.method == "PATCH" and list(map(unquote, path.groups())) == [text, text]
        assert unquote(request.headers["X-V"]) == f"<{text}>"
        assert sorted(request.headers.keys()) == [
            "Accept", "Content-Length", "Content-Type", "Host", "User-Agent", "X-V", "webhook-id"]
        assert request.headers["Content-Type"] == "application/merge-patch+json"


def test_an_event_without_a_path_or_with_too_much_output_is_dead_alone(rig, db, outboxd):
    rig.migrate(format="webhook", webhook={"path": "/{{payload.order}}"}, batch={"max_bytes": 1000},
                template=["{{payload.n}}"] * 10)
    lacking, climbing, large, good = (db.emit(payload=payload)[0] for payload in (
        {}, {"order": "../admin"}, {"order": 1, "n": "x" * 200},
        '{"order": 2, "n": 0.10000000000000000001}'))
    outboxd.drain()
    assert rig.dead() == {lacking: "unroutable", climbing: "unroutable", large: "too_large"}
    assert "webhook.path needs {{payload.order}}" in rig.deliveries()[lacking].last_error
    (request,) = rig.receiver.requests
    assert request.path == "/audit/2" and rig.states()[good] == DELIVERED
    assert json.loads(request.body, parse_float=Decimal) == [Decimal("0.10000000000000000001")] * 10
    assert "dead (unroutable)" in outboxd.run("preview", "audit", "--id", lacking, status=1).stderr
    listed = outboxd.run("dead", "list", "--stream", "audit", "--reason", "unroutable").stdout
    assert lacking in listed and climbing in listed and large not in listed


def test_references_are_sent_and_never_shown(rig, db, outboxd, receiver, tmp_path):
    secrets = {"path": "in-the-path", "header": "in-a-header", "body": 'in-"the"-body'}
    for name, secret in secrets.items():
        (tmp_path / name).write_text(secret)
    path, header, body = (f"${{file:{tmp_path / name}}}" for name in secrets)
    rig.migrate(format="webhook", template={"key": body, "id": "{{id}}"},
                attempts={"log": "all", "request_bytes": 1000},
                webhook={"path": f"/{path}/{{{{id}}}}", "headers": {"X-Key": f"Token {header}"}})
    receiver.script(then=Reply(200, body=json.dumps(secrets)))
    db.emit(id="e1")
    outboxd.drain()
    (request,) = receiver.requests
    assert request.path == "/audit/in-the-path/e1"
    assert request.headers["X-Key"] == "Token in-a-header"
    assert json.loads(request.body) == {"key": secrets["body"], "id": "e1"}

    preview = outboxd.json("preview", "audit", "--json")
    assert preview["url"].endswith("/****/e1") and preview["headers"]["X-Key"] == "Token ****"
    assert json.loads(preview["body"]) == {"key": "****", "id": "e1"}
    assert "/audit/in-the-path/e1" in outboxd.run("preview", "audit", "--show-url").stdout
    ((sent, reply),) = db.query("SELECT request, reply FROM outbox.attempts")
    assert json.loads(sent) == {"key": "****", "id": "e1"}
    assert json.loads(reply) == dict.fromkeys(secrets, "****")

    (tmp_path / "header").write_text("a{{id}}")
    assert "its reference holds {{" in outboxd.run("check", status=None).stderr


def test_ping_renders_the_request_whatever_the_conditions(rig, receiver):
    rig.configure(format="webhook", filter=LARGE, template={"text": "{{message}}{{payload.x}}"},
                  webhook={"method": "DELETE", "path": "/{{action}}/{{payload.order}}"})
    rig.outboxd.run("ping", "audit")
    (request,) = receiver.requests
    assert (request.method, request.path) == ("DELETE", "/audit/outboxd.ping/outboxd-ping")
    assert json.loads(request.body) == {"text": "A test event from outboxd ping"}


# Each is either taken by both the file and a row, or refused by both.
RIGHT_MATCHES = [
    {}, {"payload": None}, {"PAYLOAD.a\\.b.*.**": ["x*", 1, True]}, {"**.k": {"exists": False}},
    {"actor.*": {"not": {"gt": "-1.5e3"}}}, {"test": {"not": [True]}}, {"payload.a\\[0].[x]": 1},
    {name: "x" for name in ["id", "action", "occurred_at", "tenant", "aggregate_id", "category",
                            "aggregate_version", "outcome", "severity", "message", "source_ip",
                            "actor", "actor.type", "actor.id", "target", "target.type", "target.id",
                            "traceparent"]}]
WRONG_MATCHES = [
    [], "x", {"": 1}, {"amount": 1}, {"actor.name": 1}, {"id.x": 1}, {"payload..a": 1},
    {"payload.a*": 1}, {"payload.a[0]": 1}, {"payload.a\\b": 1}, {"payload" + ".a" * 63: 1},
    {"payload.a": []}, {"payload.a": {}}, {"payload.a": [[1]]}, {"payload": {"a": 1}},
    {"payload.a": {"gt": "x"}}, {"payload.a": {"gt": "1\n"}}, {"payload.a": {"lt": None}},
    {"payload.a": {"exists": "true"}}, {"payload.a": {"not": {"not": 1}}},
    {f"payload.k{n}": 1 for n in range(33)}]


def test_a_row_and_the_file_take_the_same_conditions(endpoints, outboxd):
    endpoints.migrate()
    endpoints.add("a")
    for match in RIGHT_MATCHES + WRONG_MATCHES:
        is_right = match in RIGHT_MATCHES
        outboxd.configure(streams={"s": {"url": "https://example.com", "filter": {"match": match}}})
        assert outboxd.json("check", "--json", status=None)["valid"] == is_right, match
        if is_right:
            endpoints.change("a", match=match)
            continue
        with pytest.raises(psycopg2.errors.CheckViolation, match="^match "):
            endpoints.change("a", match=match)
    with pytest.raises(psycopg2.errors.CheckViolation, match="more than 100 values"):
        endpoints.add("b", match={"id": list(range(60)), "action": {"not": list(range(41))}})


def test_an_endpoint_has_conditions_of_its_own_which_see_no_redacted_value(endpoints, rig, db):
    endpoints.migrate({"webhook": {"format": "webhook", "redact": {"payload.pin": "mask"}}})
    endpoints.add("large", match={"payload.amount": {"gt": 9007199254740992}})
    endpoints.add("guess", match={"payload.pin": "12*"})
    small, large = (db.emit(payload={"amount": amount, "pin": "1234"}, tenant="acme")[0]
                    for amount in (9007199254740992, 9007199254740993))
    rig.start()
    wait_until(lambda: not endpoints.pending("large") | endpoints.pending("guess"), "the end")
    assert rig.states("ep:large") == {small: SKIPPED, large: DELIVERED}
    assert rig.states("ep:guess") == {small: SKIPPED, large: SKIPPED}
    assert endpoints.health("guess")["last_success_at"] is None
    (delivery,) = (each for each in rig.outboxd.json("trace", large, "--json")["deliveries"]
                   if each["stream"] == "ep:guess")
    assert delivery["state"] == "skipped"
    rig.wait_for([endpoints.call("send_test", "acme", "ep:guess")])

    endpoints.change("large", match=None)
    endpoints.call("recover", "acme", "ep:large", "2000-01-01")
    rig.wait_for([small])
    assert rig.accepted("large") == [large, small]


def test_the_counter_follows_a_reload_of_the_conditions(rig, db):
    admin = Admin()
    rig.migrate(filter=LARGE, admin=admin.config)
    relay = rig.start()
    db.emit(3, payload={"amount": 1})
    admin.wait_for_metric('outboxd_skipped_total{stream="audit"}', 3)
    rig.wait_until_settled()
    rig.configure(filter={"match": {"payload.amount": 1}}, admin=admin.config)
    relay.signal(SIGHUP)
    relay.wait_for_log("reloaded")
    rig.wait_for([order(db, 1)])
    assert admin.metrics()['outboxd_skipped_total{stream="audit"}'] == 3
