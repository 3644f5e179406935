"""Redaction, against a naive model and Python's JSON parser. SEED=N tries other cases."""

import hashlib
import hmac
import itertools
import json
import os
import random
import re

from harness import ROOT
from harness.samples import exact

SEED = int(os.environ.get("SEED", 1))
KEYS = ["a", "b", "key", "0", "1", "a.b", "*", "é", "😀", 'q"\\']
DECOYS = ["", "b.a.key", "aa", "kez", "É", "key\0", "A ", "\ud800"]
SCALARS = ["0", "-0", "1.10", "1E+400", "1234567890" * 4, "true", "false", "null"]
TEXTS = ["", "x", '","z":"', "}]", "\\", "\0\n", "\udc00", "é😀 and more than sixteen bytes", "{a}"]
TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[^\s"]')
GONE = object()


# A document is the text of a scalar, or (brackets, [(the text of a key or None, document)]).
def spell(rng, text):
    def escape(c):
        units = c.encode("utf-16-be", "surrogatepass").hex()
        return re.sub("(....)", r"\\u\1", rng.choice([units, units.upper()]))
    return '"%s"' % "".join(escape(c) if rng.random() < 0.15 or "\ud800" <= c <= "\udfff"
                            else json.dumps(c, ensure_ascii=False)[1:-1] for c in text)


def random_document(rng, depth):
    if rng.random() < (0.03, 0.4, 0.55, 0.7, 1)[depth]:
        return rng.choice([rng.choice(SCALARS), spell(rng, rng.choice(TEXTS))])
    values = [random_document(rng, depth + 1) for _ in range(rng.randrange(6))]
    if rng.random() < 0.3:
        return "[]", [(None, value) for value in values]
    return "{}", [(spell(rng, rng.choice([*KEYS, *DECOYS, "a", "b", "A", "KeY"])), value)
                  for value in values]


def write(document, space=lambda: ""):
    if isinstance(document, str):
        return space() + document + space()
    brackets, members = document
    inside = ",".join((f"{space()}{key}{space()}:" if key else "") + write(value, space)
                      for key, value in members)
    return space() + brackets[0] + (inside or space()) + brackets[1] + space()


def random_path(rng):
    """A tuple of keys, with None for * and ... for **."""
    steps = [rng.choice([*KEYS, "a", "b", None, None, None, ..., ..., ...])
             for _ in range(rng.randint(1, 3))]
    return ("payload", *steps, *([rng.choice(KEYS)] if set(steps) <= {None, ...} else []))


def path_text(path):
    return ".".join({None: "*", ...: "**"}.get(step) or re.sub(r"([.*\\])", r"\\\1", step)
                    for step in path)


def matches(path, place):
    if not path:
        return not place
    if path[0] is ...:
        return any(matches(path[1:], place[skip:]) for skip in range(len(place) + 1))
    return bool(place) and path[0] in (None, place[0]) and matches(path[1:], place[1:])


def rule_matches(path, place):
    """Each key with dots may also be read as nested keys, and a rule covers all that is below."""
    *above, key = place
    for chosen in itertools.product(*({(name,), tuple(name.split("."))} for name in above)):
        start, parts = sum(chosen, ()), key.split(".")
        ends = [(key,), *(parts[:count + 1] for count in range(len(parts)))]
        if any(matches(path, (*start, *end)) for end in ends):
            return True
    return False


class Model:
    def __init__(self, rng):
        self.rules = {random_path(rng): rng.choice(["mask", "hash", "drop"])
                      for _ in range(rng.choice([1, 2, 3, 5, 25]))}
        self.keep = [random_path(rng) for _ in range(4)] if rng.random() < 0.3 else None
        self.key = rng.choice(["", "a key"])

    def settings(self):
        return {"redact": {path_text(path): action for path, action in self.rules.items()},
                **({"redact_key": self.key} if self.key else {}),
                **({"keep": list(map(path_text, self.keep))} if self.keep else {})}

    def digest(self, document):
        text = write(document)
        data = (json.loads(text) if text[0] == '"' else text).encode("utf-8", "surrogatepass")
        return (hmac.new(self.key.encode(), data, "sha256") if self.key
                else hashlib.sha256(data)).hexdigest()

    def apply(self, document, place=("payload",), kept=False, hashed=False):
        actions = {action for path, action in self.rules.items() if rule_matches(path, place)}
        kept = kept or not self.keep or any(matches(path, place) for path in self.keep)
        if not isinstance(document, str):
            members = []
            for index, (key, value) in enumerate(document[1]):
                name = re.sub("[A-Z]", lambda c: c[0].lower(), json.loads(key or f'"{index}"'))
                value = self.apply(value, (*place, name), kept, hashed or "hash" in actions)
                members += [] if value is GONE else [(key, value)]
            document, kept = (document[0], members), kept or bool(members)
        if "drop" in actions or not kept:
            return GONE
        if "mask" in actions:
            return '"[REDACTED]"'
        return f'"{self.digest(document)}"' if "hash" in actions and not hashed else document

    def expected(self, document):
        result = self.apply(document)
        return write(result) if result is not GONE else "[]" if document[0] == "[]" else "{}"


def test_random_rules_on_random_documents(outboxd, db, receiver):
    rng = random.Random(SEED)
    models = {f"s{n}": Model(rng) for n in range(40)}
    documents = [random_document(rng, 0) for _ in range(100)]
    stored = [write(document, lambda: rng.choice(["", "", "", " ", "\r\n\t"])).strip()
              for document in documents]
    outboxd.configure(streams={name: {"url": f"{receiver.url}/{name}", **model.settings()}
                               for name, model in models.items()})
    outboxd.migrate()
    db.execute("INSERT INTO outbox.events (id, action, payload) SELECT n - 1, 'a', text::json "
               "FROM unnest(%s) WITH ORDINALITY AS t (text, n)", stored)
    assert outboxd.drain()["delivered"] == len(models) * len(documents)

    changed = untouched = 0
    for request in receiver.requests:
        model = models[request.path[1:]]
        for line in request.body.decode().split("\n")[:-1]:
            number = int(json.loads(line)["id"])
            sent = line.partition('"payload":')[2][:-1]
            expected = model.expected(documents[number])
            case = f"seed {SEED}: {model.settings()} on {stored[number]}"
            assert exact(sent) == exact(expected), case
            assert TOKEN.findall(sent) == TOKEN.findall(expected), case
            if expected != write(documents[number]):
                changed += 1
            elif not model.keep:
                untouched += 1
                assert sent == re.sub("[\r\n\t]", " ", stored[number]), case
    assert min(changed, untouched) > 400


def test_an_event_that_cannot_be_redacted_is_dead_on_that_stream_alone(outboxd, db, receiver):
    outboxd.configure(streams={
        "safe": {"url": receiver.url + "/safe", "redact": {"payload.**.password": "drop"}},
        "raw": {"url": receiver.url + "/raw"}})
    outboxd.migrate()
    payload = {"password": "hunter2"}
    ids = [db.emit(payload=each)[0] for each in (payload, json.dumps(json.dumps(payload)), payload)]
    relay = outboxd.start("--until-empty")
    assert relay.wait()["delivered"] == 5
    ((*dead, error),) = db.query(
        "SELECT stream, event_id, reason, last_error FROM outbox.dead_letters")
    assert dead == ["safe", ids[1], "unredactable"]
    assert "encode it only once" in error and "hunter2" not in error + relay.log()
    assert {request.path for request in receiver.requests if b"hunter2" in request.body} == {"/raw"}


def test_a_secret_is_found_in_an_encoded_member_and_under_a_dotted_key(outboxd, db, receiver):
    outboxd.configure(streams={"audit": {"url": receiver.url, "redact": {
        "payload.**.credentials": "drop", "payload.config.secret.key": "drop"}}})
    outboxd.migrate()
    other = '{"note":  "new credentials"}'
    db.emit(payload={"representation": json.dumps({"name": "zoë", "credentials": "hunter2"}),
                     "cut": '{"credentials": "hunter2', "other": other,
                     "config": {"secret.key": "hunter2", "secret.name": "db"}})
    assert outboxd.drain()["delivered"] == 1
    assert json.loads(receiver.requests[0].body)["payload"] == {
        "representation": json.dumps({"name": "zoë"}), "cut": "[REDACTED]", "other": other,
        "config": {"secret.name": "db"}}


def test_the_documented_example(outboxd, db):
    page = (ROOT / "docs/redaction.md").read_text()
    stream = re.search(r"```yaml\n(.*?)```", page, re.S)[1]
    before, after = re.findall(r"```json\n(.*?)```", page, re.S)
    outboxd.configure(f"database: {{url: '{db.url}'}}\nstreams:\n"
                      + re.sub("(?m)^(?=.)", "  ", stream))
    outboxd.env["REDACT_KEY"] = "example"
    outboxd.migrate()
    db.emit(payload=before)
    body = outboxd.json("preview", "audit", "--json")["body"]
    assert dict(exact(body))["payload"] == exact(after)
