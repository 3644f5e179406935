"""The two commands for trying a destination."""

import re

import pytest

from harness import Reply, free_port


def configure(outboxd, url, **stream):
    outboxd.configure(streams={"audit": {"url": url, **stream}})


@pytest.mark.parametrize("stream, masked", [
    ({"redact": {"payload.card": "mask"}, "auth": {"type": "bearer", "token": "t"}},
     {"Authorization": "Bearer ****"}),
    ({"format": "json", "http": {"compression": "gzip", "headers": {"X-Key": "k"}}},
     {"X-Key": "****"}),
    ({"format": "webhook", "auth": {"type": "standard_webhooks", "secret": "whsec_QUJD"}},
     {"webhook-signature": "****"}),
    ({"format": "splunk_hec", "auth": {"type": "basic", "username": "u", "password": "p"}},
     {"Authorization": "Basic ****"}),
])
def test_preview_shows_what_the_relay_sends(outboxd, db, receiver, stream, masked):
    configure(outboxd, receiver.url + "/in?k=v", **stream)
    outboxd.migrate()
    db.emit(1, payload='{"card": "4111", "n": 1.10, "é": "\\u0000"}')
    shown = outboxd.json("preview", "audit", "--json", "--show-url")
    assert receiver.connections == 0

    receiver.script(then=Reply(200, {"code": 0}))
    outboxd.drain()
    (request,) = receiver.requests
    sent = {**dict(request.headers), **masked}
    if "webhook-timestamp" in sent:
        sent["webhook-timestamp"] = shown["headers"]["webhook-timestamp"]
    assert list(shown["headers"].items()) == list(sent.items())
    assert shown["url"] == receiver.url + request.path
    assert shown["body"].encode() == request.body


def test_preview_as_text_is_harmless_on_a_terminal(outboxd, db):
    configure(outboxd, "https://me:pw@siem.example.com:443/hooks/T0K3N?key=abc", format="webhook",
              webhook={"body": "payload"})
    outboxd.migrate()
    db.emit(1, id="e-1", payload='"\u009b2J\u202e\x7f\\u001b é"')
    assert re.sub(r"outboxd/\S+", "outboxd/V", outboxd.run("preview", "audit").stdout) == (
        "POST https://siem.example.com/****/****?****\n"
        "Host: siem.example.com\n"
        "User-Agent: outboxd/V\n"
        "Accept: */*\n"
        "Authorization: Basic ****\n"
        "Content-Type: application/json\n"
        "webhook-id: e-1\n"
        "Content-Length: 19\n"
        "\n"
        '"\\u009b2J\\u202e\\u007f\\u001b é"\n')


def test_preview_leaves_the_format_s_own_path_readable(outboxd, db):
    configure(outboxd, "https://siem.example.com/T0K3N/services/collector", format="splunk_hec")
    assert outboxd.json("preview", "audit", "--json")["url"] == (
        "https://siem.example.com/****/services/collector/event")


def test_preview_takes_the_id_else_the_newest_else_a_sample(outboxd, db):
    def chosen(*arguments):
        shown = outboxd.json("preview", "audit", "--json", *arguments)
        return shown["origin"], shown["event_id"]

    configure(outboxd, "https://siem.example.com", filter={"allow": ["user.*"]})
    assert "outboxd migrate" in outboxd.run("preview", "audit").stderr
    outboxd.run("migrate")
    assert chosen()[0] == "sample"
    older, newer = db.emit(2, "user.login")
    (other,) = db.emit(1, "order.paid")
    assert chosen() == ("newest", newer)
    assert chosen("--id", older) == ("id", older)
    assert "does not admit" in outboxd.run("preview", "audit", "--id", other).stderr
    assert "no event has the id 'x'" in outboxd.run("preview", "audit", "--id=x", status=1).stderr


def test_preview_without_a_database(outboxd):
    outboxd.configure(database={"url": f"postgresql://127.0.0.1:{free_port()}/shop"},
                      streams={"audit": {"url": "https://siem.example.com"}})
    done = outboxd.run("preview", "audit")
    assert "showing a sample event" in done.stderr and '"action":"user.login"' in done.stdout
    assert outboxd.run("preview", "audit", "--id", "x", status=1).stdout == ""


@pytest.mark.parametrize("payload, reason", [('"{\\"card\\": \\"4111\\"}"', "unredactable"),
                                             ({"text": "4111" * 1000}, "too_large")])
def test_preview_of_an_event_that_cannot_be_sent(outboxd, db, payload, reason):
    configure(outboxd, "https://siem.example.com", redact={"payload.card": "mask"},
              batch={"max_bytes": 2048})
    outboxd.migrate()
    db.emit(1, id="e-1", payload=payload)
    done = outboxd.run("preview", "audit", status=1)
    assert f"event e-1 would be dead ({reason})" in done.stderr
    assert "4111" not in done.stdout + done.stderr


def test_ping_sends_one_event_and_needs_no_database(outboxd, receiver):
    configure(outboxd, receiver.url + "/in", filter={"allow": ["user.*"]},
              redact={"message": "mask"})
    line = outboxd.run("ping", "audit").stdout
    (event,) = receiver.events()
    assert (event["action"], event["message"]) == ("outboxd.ping", "[REDACTED]")
    assert re.fullmatch(rf"audit: accepted by {receiver.url} with HTTP 200 in \d+ ms; "
                        rf"the event's id is {event['id']}\n", line)


def test_ping_as_json(outboxd, receiver):
    configure(outboxd, receiver.url + "/in")
    receiver.script(422)
    result = outboxd.json("ping", "audit", "--json", status=1)
    assert result.pop("duration_ms") >= 0 and result.pop("reason").startswith("HTTP 422")
    assert result == {"stream": "audit", "destination": receiver.url, "result": "refused",
                      "event_id": receiver.requests[0].ids[0], "status": 422,
                      "retry_after_seconds": 0}


@pytest.mark.parametrize("command", ["ping", "preview"])
def test_an_unknown_stream(outboxd, receiver, command):
    configure(outboxd, receiver.url)
    assert "did you mean 'audit'" in outboxd.run(command, "audi", status=2).stderr
