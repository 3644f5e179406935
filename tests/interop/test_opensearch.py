"""The format elasticsearch against a real OpenSearch, with the shipped template."""

import http.client
import itertools
import json
import random
import shutil
import signal
from collections import Counter
from contextlib import closing, suppress

import pytest

from harness import ROOT, Fault, Reply, conda, free_port, wait_until
from harness.daemon import Daemon
from harness.samples import FULL, HOSTILE_TEXTS, emit_hostile

TEMPLATE = json.loads((ROOT / "etc/elasticsearch/template.json").read_text())
NUMBERS = itertools.count()


class OpenSearch(Daemon):
    def __init__(self):
        super().__init__("opensearch")
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        # In our own folder, since a checkout may lie where `nobody` cannot read.
        prefix = conda.install(self.directory / "env", "opensearch=2.19.1", "openjdk=21")
        home = prefix / "libexec/opensearch"
        (home / "plugins").mkdir(exist_ok=True)
        self._run("cp", "-r", home / "config", "config")
        options = self.directory / "config/jvm.options"
        options.write_text(options.read_text().replace("logs/", f"{self.directory}/"))
        self._launch(
            shutil.which("env"), f"OPENSEARCH_JAVA_HOME={prefix}/lib/jvm",
            f"OPENSEARCH_PATH_CONF={options.parent}", f"OPENSEARCH_TMPDIR={self.directory}",
            "OPENSEARCH_JAVA_OPTS=-Xms512m -Xmx512m -XX:TieredStopAtLevel=1",
            home / "bin/opensearch", "-Ediscovery.type=single-node", "-Enetwork.host=127.0.0.1",
            f"-Ehttp.port={self.port}", f"-Etransport.port={free_port()}",
            f"-Epath.data={self.directory}/data", f"-Epath.logs={self.directory}/logs",
            "-Ecluster.routing.allocation.disk.threshold_enabled=false", ready=self._is_up)
        self.call("PUT", "/_index_template/outboxd", TEMPLATE)

    def close(self):
        self._end(signal.SIGKILL)  # to a JVM, SIGQUIT is only a request for its stacks
        super().close()

    def send(self, method, path, body, headers):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as link:
            link.request(method, path, body, headers)
            response = link.getresponse()
            return response.status, json.load(response)

    def call(self, method, path, body=None):
        status, reply = self.send(method, path, body and json.dumps(body),
                                  {"Content-Type": "application/json"})
        assert status == 200, reply
        return reply

    def search(self, index, query=None):
        """The _id of each document that matches."""
        self.call("POST", f"/{index}/_refresh")
        hits = self.call("POST", f"/{index}/_search", {
            "size": 10_000, "_source": False, "track_total_hits": True,
            "query": query or {"match_all": {}}})["hits"]
        assert hits["total"]["value"] == len(hits["hits"])
        return sorted(hit["_id"] for hit in hits["hits"])

    def _is_up(self):
        with suppress(OSError):
            return self.send("GET", "/_cluster/health", None, {})[0] == 200


@pytest.fixture(scope="module")
def server():
    with OpenSearch() as started:
        started.start()
        yield started


def set_up(outboxd, url, index, payload="string", **stream):
    outboxd.configure(database={"lease": "5s"}, streams={"audit": {
        "url": url, "format": "elasticsearch",
        "elasticsearch": {"index": index, "payload": payload},
        "retry": {"base": "20ms", "max": "200ms", "max_attempts": 0},
        "circuit_breaker": {"cooldown": "200ms"}, **stream}})
    outboxd.run("migrate")


def test_faults_and_resends_store_each_event_once(outboxd, db, receiver, server):
    """The receiver passes requests on, and loses some of them and some of the replies."""
    rng, statuses = random.Random(1), Counter()

    def forward(request):
        fate = rng.choice(["pass"] * 6 + ["busy", "reset", "close", "gateway"])
        if fate == "busy":
            return 503
        status, reply = server.send("POST", request.path, request.raw_body, dict(request.headers))
        statuses.update(item["create"]["status"] for item in reply["items"])
        return {"pass": Reply(status, reply), "reset": Fault.RESET, "close": Fault.CLOSE,
                "gateway": 504}[fate]

    receiver.handler = forward
    set_up(outboxd, receiver.url, "logs-outboxd-faults", batch={"max_records": 200},
           http={"compression": "gzip", "timeout": "60s"})
    ids = db.emit(10_000)
    relay = outboxd.start()
    wait_until(lambda: statuses[201] > 3000, "part of the backlog", timeout=300)
    relay.kill()
    assert outboxd.drain(timeout=600)["dead"] == 0
    assert server.search("logs-outboxd-faults") == sorted(ids)
    assert statuses[201] == 10_000 and statuses[409] > 1000


def test_no_text_and_no_payload_breaks_the_mapping(outboxd, db, server):
    index = "logs-outboxd-odd"
    set_up(outboxd, server.url, index)
    db.emit(id="first", aggregate_id="2026-03-01", payload={"n": 1})
    outboxd.drain()
    db.emit(**FULL)
    emit_hostile(db)
    db.emit(id="é" * 300, message="m" * 40_000, actor_id="a" * 40_000, payload={"n": "x" * 40_000})
    db.emit(id="keys", source_ip="::ffff:10.0.0.1/128", payload=dict.fromkeys(range(2000), "x"))
    result = outboxd.drain("--max-seconds", 50)
    assert (result["delivered"], result["failed"]) == (len(HOSTILE_TEXTS) + 3, 0)
    assert len(server.search(index)) == len(HOSTILE_TEXTS) + 4
    assert server.search(index, {"bool": {"filter": [
        {"term": {"source.ip": "203.0.113.0/24"}}, {"term": {"event.action": "user.login"}},
        {"range": {"event.severity": {"gte": 73}}}, {"match": {"message": "signed"}},
        {"term": {"@timestamp": "2026-03-01T09:30:00.123Z"}}]}}) == ["e-1"]


def test_a_mapping_conflict_is_one_dead_letter(outboxd, db, server):
    set_up(outboxd, server.url, "conflict", payload="object")
    ids = db.emit(50)
    (bad,) = db.emit(payload={"n": "card 4111"})
    ids += db.emit(50)
    outboxd.drain()
    ((event_id, reason, error),) = db.query(
        "SELECT event_id, reason, last_error FROM outbox.dead_letters")
    assert (event_id, reason) == (bad, "rejected")
    assert "mapper_parsing_exception" in error and "4111" not in error
    assert server.search("conflict") == sorted(ids)


@pytest.mark.parametrize("block, unblock, cause", [
    (("POST", "_close"), ("POST", "_open"), "the index is closed"),
    (("PUT", "_block/write"), ("PUT", "_settings", {"index.blocks.write": False}),
     "writes are blocked"),
])
def test_an_index_that_takes_nothing_makes_no_dead_letter(outboxd, db, server, block, unblock,
                                                          cause):
    index = f"held-{next(NUMBERS)}"
    server.call("PUT", f"/{index}")
    server.call(block[0], f"/{index}/{block[1]}")
    set_up(outboxd, server.url, index)
    assert cause in outboxd.run("ping", "audit", status=1).stdout
    ids = db.emit(100)
    relay = outboxd.start("--until-empty")
    wait_until(lambda: db.scalar("SELECT circuit_opened_at FROM outbox.stream_health"),
               "the breaker to open")
    server.call(unblock[0], f"/{index}/{unblock[1]}", *unblock[2:])
    assert relay.wait()["dead"] == 0
    assert server.search(index) == sorted(ids)
