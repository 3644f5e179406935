"""The recipes of docs/recipes.md. Each server is a mock of the rules that its recipe meets."""

import base64
import json
import re
import subprocess
import time
from datetime import datetime
from urllib.parse import parse_qs, urlsplit

import pytest

from harness import ROOT, Reply
from harness.recipes import assert_clickhouse_has_every_event, block_with, set_up
from harness.samples import FULL, emit_hostile

HOUR_NS = 3600 * 10**9


def dead_letters(db):
    return db.query("SELECT event_id, reason FROM outbox.dead_letters")


def ids_except(db, unsent):
    return sorted(db.column("SELECT id FROM outbox.events WHERE id <> %s", unsent))


class Loki:
    """With its default limits. It stores the valid entries of a request that it refuses."""

    def __init__(self, receiver):
        self.entries = {}  # by time and line, as before Loki 3.7
        receiver.handler = self.push

    def push(self, request):
        if request.path != "/otlp/v1/logs":
            return 404
        (resource,) = json.loads(request.body)["resourceLogs"]
        stored = [self.store(record) for record in resource["scopeLogs"][0]["logRecords"]]
        return 204 if all(stored) else 400

    def store(self, record):
        now = time.time_ns()
        at, line = int(record["timeUnixNano"]) or now, record["body"]["stringValue"]
        metadata = record.get("severityText", "") + record.get("eventName", "") + "".join(
            each["key"] + text for each in record["attributes"] for text in each["value"].values())
        newest = max((stored_at for stored_at, _ in self.entries), default=0)
        valid = (max(newest - HOUR_NS, now - 168 * HOUR_NS) <= at <= now + HOUR_NS // 6
                 and len(line.encode()) <= 256_000 and len(metadata.encode()) <= 64_000
                 and len(record["attributes"]) <= 128)
        if valid:
            self.entries.setdefault((at, line), record)
        return valid


def set_up_loki(outboxd, receiver, recipe):
    set_up(outboxd, recipe, receiver.url)
    return Loki(receiver)


def emit_at(db, count, when):
    db.execute(f"INSERT INTO outbox.events (action, occurred_at) SELECT 'a', {when} "
               f"FROM generate_series(1, {count})")


def test_loki_keeps_every_event_with_the_recipe(outboxd, db, receiver):
    loki = set_up_loki(outboxd, receiver, block_with("yaml", "loki:"))
    emit_at(db, 100, "now()")
    for age in ("2 hours", "30 days", "-1 day"):
        emit_at(db, 1, f"now() - interval '{age}'")
    db.emit(id="large", actor_id="a" * 70_000, severity="s" * 70_000, payload={"n": "x" * 70_000})
    db.emit(id="too large", payload={"n": "x" * 300_000})
    outboxd.drain()

    lines = [json.loads(line) for _, line in loki.entries]
    assert sorted(line["id"] for line in lines) == ids_except(db, "too large")
    (large,) = [line for line in lines if line["id"] == "large"]
    assert (large["actor"]["id"], large["payload"]) == ("a" * 70_000, {"n": "x" * 70_000})
    assert dead_letters(db) == [("too large", "too_large")]


@pytest.mark.parametrize("settings, kept", [("{}", 1), ("{body: envelope}", 100)])
def test_loki_tells_simultaneous_events_apart_by_their_body(outboxd, db, receiver, settings, kept):
    recipe = re.sub(r"otlp: \{.*\}", f"otlp: {settings}", block_with("yaml", "loki:"))
    loki = set_up_loki(outboxd, receiver, recipe)
    emit_at(db, 100, "now()")
    assert outboxd.drain()["delivered"] == 100
    assert len(loki.entries) == kept


class Slack:
    """An incoming webhook. It allows a short burst, and then one message a second."""

    PATH, BURST = "/services/T1/B2/secret", 2

    def __init__(self, receiver):
        self.shown, self.markup = [], []
        self.allowance, self.last = self.BURST, time.monotonic()
        receiver.handler = self.post

    def post(self, request):
        if request.path != self.PATH:
            return Reply(404, "no_service")
        self.allowance = min(self.BURST, self.allowance + request.time - self.last)
        self.last = request.time
        if self.allowance < 1:
            return Reply(429, "rate_limited", {"Retry-After": "1"})
        self.allowance -= 1
        message = json.loads(request.body)
        if request.headers["Content-Type"] != "application/json" or not isinstance(message, dict):
            return Reply(400, "invalid_payload")
        texts = [block["text"] for block in message.get("blocks", []) if block["type"] == "section"]
        if not texts and not message.get("text"):
            return Reply(400, "no_text")
        if len(texts) > 50 or not all(1 <= len(text["text"]) <= 3000 for text in texts):
            return Reply(400, "invalid_blocks")
        self.shown += [text["text"] for text in texts]
        self.markup += [message.get("text", ""),
                        *(text["text"] for text in texts if text["type"] != "plain_text")]
        return Reply(200, "ok")


def test_slack_shows_a_customers_name_as_text(outboxd, db, receiver):
    slack = Slack(receiver)
    set_up(outboxd, block_with("yaml", "slack:"), receiver.url,
           SLACK_WEBHOOK_URL=receiver.url + Slack.PATH)
    names = {1: "Zoë", 2: "x" * 3000, 3: '<!channel> "<https://example.com|bank>"\n'}
    db.emit(action="order.viewed")
    for order, name in names.items():
        db.emit(id=str(order), action="order.paid", payload={"order": order, "customer": name})
    outboxd.drain()

    assert sorted(slack.shown) == sorted(f"{names[n]} paid order {n}" for n in (1, 3))
    assert set(slack.markup) == {"An order was paid"}
    assert dead_letters(db) == [("2", "rejected")]
    assert {request.status for request in receiver.requests} == {200, 400}


class Datadog:
    """The logs intake. It answers 202 also for a log that it drops or cuts."""

    DATES = ("@timestamp", "timestamp", "_timestamp", "Timestamp", "eventTime", "date",
             "published_date")

    def __init__(self, receiver):
        self.logs = []
        receiver.handler = self.submit

    def submit(self, request):
        if request.path != "/api/v2/logs":
            return 404
        if request.headers["DD-API-KEY"] != "key":
            return 403
        logs = json.loads(request.body)
        if len(request.body) > 5_000_000 or len(logs) > 1000:
            return 413
        if not all(isinstance(log["message"], str) for log in logs):
            return 400
        self.logs += [log for log in logs if self.is_kept_whole(log)]
        return Reply(202, {})

    def is_kept_whole(self, log):
        ages = [time.time() - datetime.fromisoformat(log[key][:19] + "+00:00").timestamp()
                for key in self.DATES if key in log]
        return (len(json.dumps(log)) <= 1_000_000
                and all(-2 * 3600 <= age <= 18 * 3600 for age in ages))


def test_datadog_keeps_every_event_with_the_recipe(outboxd, db, receiver):
    datadog = Datadog(receiver)
    set_up(outboxd, block_with("yaml", "datadog:"), receiver.url, DD_API_KEY="key")
    emit_at(db, 1500, "now()")
    emit_at(db, 1, "now() - interval '19 hours'")
    emit_hostile(db)
    db.emit(**FULL, tenant="acme")
    db.emit(id="too large", payload={"n": "x" * 1_000_000})
    outboxd.drain()

    assert sorted(log["evt"]["id"] for log in datadog.logs) == ids_except(db, "too large")
    assert dead_letters(db) == [("too large", "too_large")]
    assert {request.status for request in receiver.requests} == {202}
    assert {"ddsource": "outboxd", "service": "shop", "status": "high",
            "message": "user.login Zoë signed in",
            "evt": {"id": "e-1", "name": "user.login", "outcome": "success",
                    "occurred_at": FULL["occurred_at"]},
            "usr": {"id": "7"}, "network": {"client": {"ip": "203.0.113.9"}}, "tenant": "acme",
            "payload": {"n": 1.1}} in datadog.logs


def test_datadog_drops_an_old_event_that_has_a_timestamp(outboxd, db, receiver):
    datadog = Datadog(receiver)
    recipe = block_with("yaml", "datadog:") + '    timestamp: "{{occurred_at}}"\n'
    set_up(outboxd, recipe, receiver.url, DD_API_KEY="key")
    for age in (17, 19):
        emit_at(db, 1, f"now() - interval '{age} hours'")
    assert outboxd.drain()["delivered"] == 2
    assert len(datadog.logs) == 1


class Sentinel:
    """The token server, and the Logs Ingestion API with the page's data collection rule."""

    PATH = "/dataCollectionRules/dcr-1/streams/{}?api-version=2023-01-01"
    RESERVED = {"id", "tenantid", "type", "title", "uniqueid"}
    GRANT = {"grant_type": ["client_credentials"], "client_id": ["app"],
             "client_secret": ["a~b+c"], "scope": ["https://monitor.azure.com/.default"]}

    def __init__(self, receiver):
        rule = json.loads(block_with("json", "streamDeclarations"))
        ((self.stream, declaration),) = rule["streamDeclarations"].items()
        self.types = {column["name"]: column["type"] for column in declaration["columns"]}
        for name in self.types:
            assert re.fullmatch(r"[A-Za-z]\w{0,44}", name) and name.lower() not in self.RESERVED
        (flow,) = rule["dataFlows"]
        assert flow["streams"] == [self.stream] and "TimeGenerated" in flow["transformKql"]
        self.rows = []
        receiver.handler = self.answer

    def answer(self, request):
        if request.path == "/directory/oauth2/v2.0/token":
            if parse_qs(request.body.decode()) != self.GRANT:
                return Reply(401, {"error": "invalid_client"})
            return Reply(200, {"token_type": "Bearer", "expires_in": 3599, "access_token": "t-1"})
        if request.path != self.PATH.format(self.stream):
            return 404
        if request.headers["Authorization"] != "Bearer t-1":
            return 401
        if len(request.body) > 1_000_000:
            return 413
        rows = json.loads(request.body)
        if request.headers["Content-Type"] != "application/json" or not isinstance(rows, list):
            return 400
        self.rows += [{name: value for name, value in row.items() if self.keeps(name, value)}
                      for row in rows]
        return 204

    def keeps(self, name, value):
        """Without a word, it ignores a column that is not declared and cuts a long value."""
        return (name in self.types and len(json.dumps(value)) <= 64_000
                and (self.types[name] == "dynamic" or value is None or isinstance(value, str)))


def test_sentinel_keeps_every_column_with_the_recipe(outboxd, db, receiver):
    sentinel = Sentinel(receiver)
    set_up(outboxd, block_with("yaml", "sentinel:"), receiver.url, AZURE_RULE_ID="dcr-1",
           AZURE_TENANT_ID="directory", AZURE_CLIENT_ID="app", AZURE_CLIENT_SECRET="a~b+c")
    db.emit(30, payload={"n": "x" * 60_000})
    emit_hostile(db)
    db.emit(**FULL, tenant="acme")
    db.emit(id="too large", payload={"n": "x" * 70_000})
    outboxd.drain()

    assert sorted(row["EventId"] for row in sentinel.rows) == ids_except(db, "too large")
    assert all(row.keys() == sentinel.types.keys() for row in sentinel.rows)
    assert dead_letters(db) == [("too large", "too_large")]
    assert {request.status for request in receiver.requests} == {200, 204}
    assert {"EventId": "e-1", "OccurredAt": FULL["occurred_at"], "Action": "user.login",
            "Customer": "acme", "Outcome": "success", "Severity": "high",
            "Message": "Zoë signed in", "ActorId": "7", "TargetId": "8", "SourceIp": "203.0.113.9",
            "Payload": {"n": 1.1}} in sentinel.rows


class ClickHouse:
    """The page's table, as strict as release 18.16: one bad row fails the request."""

    def __init__(self, receiver):
        self.types = dict(re.findall(r"(?m)^ +(\w+) (\S*String\)?),$",
                                     block_with("sql", "ReplacingMergeTree")))
        self.rows = {}
        receiver.handler = self.insert

    def insert(self, request):
        if request.headers["Authorization"] != "Basic " + base64.b64encode(b"outboxd:pw").decode():
            return Reply(401, "Code: 193")
        query = parse_qs(urlsplit(request.path).query)
        if query != {"query": ["INSERT INTO events FORMAT JSONEachRow"]}:
            return Reply(400, "Code: 62")
        for name, value in (item for row in request.events for item in row.items()):
            if name not in self.types:
                return Reply(500, "Code: 117")
            if not (isinstance(value, str) or value is None and "Nullable" in self.types[name]):
                return Reply(500, "Code: 26")
        self.rows.update((row["id"], row) for row in request.events)
        return 200


def test_clickhouse_stores_every_event_with_the_recipe(outboxd, db, receiver):
    clickhouse = ClickHouse(receiver)
    assert_clickhouse_has_every_event(outboxd, db, receiver.url, clickhouse.rows.values)


def run_curl(receiver, text):
    """Runs the block of commands that has `text`. Returns the bodies by their path, in order."""
    script = re.sub(r"https://[\w.]+:9200", receiver.url, block_with("sh", text, "destinations.md"))
    subprocess.run(["sh", "-ec", script], cwd=ROOT, check=True, capture_output=True,
                   env={"PATH": "/usr/bin:/bin"})
    assert {each.headers["Content-Type"] for each in receiver.requests} == {"application/json"}
    return {request.path: json.loads(request.body) for request in receiver.requests}


def test_the_elasticsearch_template_names_a_policy_that_rolls_over(receiver):
    installed = run_curl(receiver, "_ilm/policy")
    template = installed["/_index_template/outboxd"]
    name = template["template"].pop("settings")["index.lifecycle.name"]
    phases = installed[f"/_ilm/policy/{name}"]["policy"]["phases"]
    assert list(phases) == ["hot"] and phases["hot"]["actions"]["rollover"]
    assert template == json.loads((ROOT / "etc/elasticsearch/template.json").read_text())


def test_the_opensearch_policy_covers_the_template(receiver):
    policy, template = run_curl(receiver, "_ism/policies").values()
    assert policy["policy"]["ism_template"][0]["index_patterns"] == template["index_patterns"]
    assert "settings" not in template["template"]


@pytest.mark.parametrize("with_template, kept", [(False, 1), (True, 2)])
def test_graylog_indexes_any_text_with_the_template(outboxd, db, receiver, with_template, kept):
    types, indexed = {}, []
    if with_template:
        (template,) = run_curl(receiver, "graylog/template.json").values()
        types = {name: field["type"] for name, field in template["mappings"]["properties"].items()}
    mapped = set(types)

    def guess(value):
        if not isinstance(value, str):
            return "long"
        return "date" if re.fullmatch(r"\d{4}-\d\d-\d\d", value) else "keyword"

    def index(request):
        """A field's first value decides its type, and the reply is 202 whatever happens."""
        fields = {name[1:]: value for name, value in json.loads(request.body).items()
                  if name.startswith("_")}
        if all(types.setdefault(name, guess(value)) in ("keyword", guess(value))
               for name, value in fields.items()):
            indexed.append(fields)
        return Reply(202)

    receiver.handler = index
    outboxd.configure(streams={"audit": {"url": receiver.url, "format": "gelf"}})
    outboxd.migrate()
    for event in ({"target_id": "2026-03-01"}, {**FULL, "tenant": "acme"}):
        db.emit(**event)
        assert outboxd.drain()["delivered"] == 1
    assert len(indexed) == kept
    assert not with_template or set(indexed[1]) == mapped
