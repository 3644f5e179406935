"""What all commands share: help, misuse, a lost stdout, and a manual that is true."""

import os
import re
import shlex

import pytest

from harness import ROOT, free_port, wait_until
from harness.manual import blocks, run_session
from harness.rig import refusing

MANUAL = (ROOT / "docs/commands.md").read_text()
SESSIONS = blocks(MANUAL, "console")
COMMON_FLAGS = {"--config", "--help", "--json"}


def is_about_endpoints(session):
    return session.startswith("$ outboxd endpoints")


def listed(text, heading):
    return text.split(f"\n{heading}:\n")[1].split("\n\n")[0].splitlines()


@pytest.fixture
def helps(outboxd):
    """Each command's help, by its name."""
    names = [re.match(r"  ([a-z]+( [a-z]+)?)\b", line)[1]
             for line in listed(outboxd.run("--help").stdout, "Commands")]
    return {name: outboxd.run(*name.split(), "--help").stdout for name in names}


def test_help_and_the_manual_name_the_same_commands_and_flags(outboxd, helps):
    helped = {}
    for name, text in helps.items():
        flags = {re.search(r"--[a-z-]+", line)[0] for line in listed(text, "Flags")}
        assert ("--json" in flags) == (name != "run")
        helped.setdefault(name.split()[0], set()).update(flags - COMMON_FLAGS)
        assert [line for line in text.splitlines() if len(line) > 80] == []

    documented = {}
    for name, section in re.findall(r"^### (\w+)\n(.*?)(?=^##)", MANUAL, re.M | re.S):
        first_cells = re.findall(r"^\| (`--.*?) \|", section, re.M)
        documented[name] = set(re.findall(r"--[a-z-]+", " ".join(first_cells))) - COMMON_FLAGS
    assert documented == helped
    assert outboxd.run("help", "dead", "retry").stdout == helps["dead retry"]


def test_the_examples_in_help_are_well_formed(outboxd, helps):
    """Each gets as far as the file, or the archive's directory, which is not there."""
    for name, text in helps.items():
        examples = listed(text, "Examples")[::2]
        assert examples, name
        for example in examples:
            words = shlex.split(example.split(">")[0].split("|")[0])
            assert words[:1 + len(name.split())] == ["outboxd", *name.split()]
            if name == "verify" and words[2].startswith("/"):
                words[2] = "." + words[2]
                assert f"cannot verify {words[2]}" in outboxd.run(*words[1:], status=1).stderr
                continue
            complaint = outboxd.run(*words[1:], "-c", "absent.yaml", status=2).stderr
            assert complaint.startswith("absent.yaml"), example


def test_the_version_needs_no_file(outboxd):
    version = re.search(r'OUTBOXD_VERSION "(.+)"', (ROOT / "include/base/version.h").read_text())[1]
    assert outboxd.run("--version").stdout == f"outboxd {version}\n"


@pytest.mark.parametrize("line, complaint", [
    ("", "no command given"),
    ("stauts", "did you mean 'status'?"),
    ("status --wacth", "did you mean '--watch'?"),
    ("dead", "one of: summary, list, retry, purge"),
    ("pause", "needs its STREAM"),
    ("dead retry", "--all"),
    ("dead purge --json", "--all"),
    ("dead list --reason bored", "one of max_attempts, rejected"),
    ("dead list --limit -1", "whole number"),
    ("dead purge --until 2026-02-30", "'2026-02-30' is not a time"),
    ("replay audit", "say from when"),
    ("replay audit --id e --since 1h", "goes with no time range"),
    ("attempts --limit many", "whole number"),
    ("history --since 2026", "'2026' is not a time"),
    ("replay audit --since 2026", "'2026' is not a time"),
    ("adopt t --where true", "--backfill, which is missing"),
    ("adopt t --undo --backfill", "--undo goes with neither"),
])
def test_misuse_is_explained_before_anything_is_opened(outboxd, line, complaint):
    done = outboxd.run(*line.split(), status=2)
    assert complaint in done.stderr and "--help'." in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("line", ["status --watch", "trace e", "dead list --json", "pause audit"])
def test_an_unreachable_database_is_named_but_not_its_password(outboxd, line):
    port = free_port()
    outboxd.configure(database={"url": f"postgresql://app:hunter2@127.0.0.1:{port}/shop"},
                      streams={"audit": {"url": "http://127.0.0.1/"}})
    done = outboxd.run(*line.split(), status=1)
    assert f"port {port}" in done.stderr and "hunter2" not in done.stderr
    assert done.stdout == ""


def test_a_missing_schema_names_migrate(rig):
    rig.configure()
    for line in ("status", "replay audit --since 1h", "adopt t"):
        assert "outboxd migrate" in rig.outboxd.run(*line.split(), status=1).stderr


def test_a_result_that_cannot_be_written_is_a_failure(rig, outboxd):
    rig.migrate()
    reader, broken = os.pipe()
    os.close(reader)
    with open("/dev/full", "w") as full, open(broken, "w") as pipe:
        for cause, options in [("it is closed", {"preexec_fn": lambda: os.close(1)}),
                               ("No space left on device", {"stdout": full}),
                               ("Broken pipe", {"stdout": pipe})]:
            for line in ("--help", "status --watch", "dead list --json"):
                done = outboxd.run(*line.split(), status=1, **options)
                assert done.stderr == f"outboxd: cannot write to stdout: {cause}\n"


def test_commands_need_no_secret_and_work_through_a_pooler(rig, db, outboxd, pgbouncer):
    rig.migrate()
    (id,) = db.emit()
    rig.configure(database={"url": db.url_for(port=pgbouncer.port)},
                  auth={"type": "bearer", "token": "${NOT_SET_HERE}"})
    assert outboxd.json("pause", "audit", "--json")["changed"]
    assert outboxd.json("status", "--json")["streams"][0]["state"] == "paused"
    assert outboxd.json("replay", "audit", "--since", "1h", "--json")["already_pending"] == 1
    assert outboxd.json("trace", id, "--json")["deliveries"][0]["detail"] == "paused"


def test_the_examples_in_the_manual(rig, db, outboxd, receiver):
    rig.migrate({"audit": {}, "billing": {}, "old-siem": {}})
    rig.configure({"audit": {}, "billing": {"format": "webhook"}}, http={"max_in_flight": 1})
    refuse = refusing(["order-1042"], 422)
    receiver.handler = lambda request: request.path == "/billing" and refuse(request)
    db.emit(id="order-1042", action="order.paid")
    db.emit(2)
    relay = rig.start()
    for stream in ("audit", "billing"):
        rig.wait_until_settled(stream)

    for session in SESSIONS:
        if session.startswith("$ outboxd remove"):
            relay.stop()  # or it might make the dead letters before the command counts them
        if not is_about_endpoints(session):
            run_session(outboxd, session)


def test_the_example_of_endpoints_in_the_manual(endpoints, rig, db, outboxd, receiver):
    endpoints.migrate()
    names = ("acme-legacy", "acme-orders")
    for name in names:
        endpoints.add(name)
    rig.start()
    db.emit(tenant="acme")
    wait_until(lambda: all(endpoints.health(name)["last_success_at"] for name in names), "both")
    receiver.handler = lambda request: 503 if request.path == "/acme-legacy" else 200
    db.emit(tenant="acme")
    wait_until(lambda: endpoints.health("acme-legacy")["circuit_opened_at"], "the breaker to open")
    (session,) = filter(is_about_endpoints, SESSIONS)
    run_session(outboxd, session)
