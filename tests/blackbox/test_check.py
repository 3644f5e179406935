"""`outboxd check`, and that the project's own examples pass it."""

import base64
import codecs
import re
import select
import socket
import textwrap

import pytest
import yaml

from harness import ROOT
from harness.archive import make_keys
from harness.nkeys import Nkey

FILE = """\
database:
  url: postgresql:///shop
streams:
  audit:
    url: https://logs.example.com/ingest   # café
    auth:
      type: bearer
      token: ${file:token}
  old:
    url: https://old.example.com/
    format: json
    enabled: false
"""
STREAMS = [{"stream": "audit", "format": "ndjson", "enabled": True},
           {"stream": "old", "format": "json", "enabled": False}]


@pytest.fixture
def token(tmp_path):
    (tmp_path / "token").write_text("hunter2\n")


def test_a_valid_file_is_summed_up(outboxd, token):
    path = outboxd.configure(FILE)
    done = outboxd.run("check")
    assert done.stdout == f"{path} is valid: 2 streams\n  audit (ndjson)\n  old (json, disabled)\n"
    assert done.stderr == ""


@pytest.mark.parametrize("saved", [
    FILE.replace("\n", "\r\n").encode(),
    codecs.BOM_UTF8 + FILE.encode(),
    FILE.replace("\n", "\r\n").encode("utf-16"),
    ("---\n\n" + FILE.replace("\n", "  \n\n") + "...").encode(),
    FILE.replace("false", "FALSE").replace("json", "JSON").replace("bearer", "Bearer").encode(),
], ids=["crlf", "bom", "utf-16", "blank-lines", "letter-case"])
def test_it_reads_a_file_however_it_was_saved(outboxd, token, saved):
    path = outboxd.configure(saved)
    assert outboxd.json("check", "--json") == {
        "file": str(path), "valid": True, "error": None, "warnings": [], "streams": STREAMS}


def test_it_lists_endpoint_types(outboxd):
    path = outboxd.configure("endpoints:\n  types:\n"
                             "    hooks: {format: webhook, auth: {type: standard_webhooks}}\n"
                             "    old: {enabled: false}\n")
    done = outboxd.run("check")
    assert done.stderr == ""
    assert done.stdout.splitlines() == [
        f"{path} is valid: 0 streams, 2 endpoint types",
        "  endpoint type hooks (webhook, auth standard_webhooks)",
        "  endpoint type old (ndjson, auth none, disabled)"]
    assert outboxd.json("check", "--json")["endpoint_types"] == [
        {"type": "hooks", "format": "webhook", "auth": "standard_webhooks", "enabled": True},
        {"type": "old", "format": "ndjson", "auth": "none", "enabled": False}]


def test_a_file_with_nothing_to_send_draws_a_warning(outboxd):
    outboxd.configure("log: {level: warn}\n")
    assert "neither `streams` nor `endpoints`" in outboxd.run("check").stderr


def test_a_mistake_exits_2_with_its_place(outboxd):
    path = outboxd.configure(FILE.replace("auth:", "auht:"))
    message = f'{path}:6:5: unknown key "auht" in streams.audit; did you mean "auth"?'
    done = outboxd.run("check", status=2)
    assert (done.stdout, done.stderr) == ("", message + "\n")
    assert outboxd.json("check", "--json", status=2) == {
        "file": str(path), "valid": False, "error": message, "warnings": [], "streams": []}


def test_warnings_do_not_fail_it(outboxd, token):
    path = outboxd.configure(FILE.replace("https://logs", "http://logs"))
    (warning,) = outboxd.json("check", "--json")["warnings"]
    assert warning.startswith(f"{path}:5:10: streams.audit.url sends credentials unencrypted")
    assert outboxd.run("check").stderr == f"outboxd: warning: {warning}\n"


def test_secrets_can_be_skipped(outboxd):
    outboxd.configure(FILE.replace("file:", "credential:"))
    assert "--skip-secrets" in outboxd.run("check", status=2).stderr
    assert "valid (secrets not checked)" in outboxd.run("check", "--skip-secrets").stdout
    outboxd.configure(FILE.replace("file:", "credentials:"))
    assert "a reference must be" in outboxd.run("check", "--skip-secrets", status=2).stderr


def test_relative_paths_start_beside_the_file(outboxd, token):
    outboxd.configure(FILE)
    assert outboxd.json("check", "--json", cwd="/")["valid"]


def test_a_secret_saved_as_utf16_is_named_but_not_shown(outboxd, tmp_path):
    (tmp_path / "token").write_text("hunter2", encoding="utf-16")
    outboxd.configure(FILE)
    stderr = outboxd.run("check", status=2).stderr
    assert "not UTF-16" in stderr and "hunter2" not in stderr


@pytest.mark.parametrize("path, cause", [
    ("absent.yaml", "No such file"), (".", "Is a directory"), ("/dev/zero", "limit of 4096 KiB")])
def test_an_unreadable_file_is_named(outboxd, path, cause):
    stderr = outboxd.run("check", "-c", path, status=2).stderr
    assert stderr.startswith(f"{path}: ") and cause in stderr


def test_it_connects_to_nothing(outboxd):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = "%s:%d" % server.getsockname()
        auth = {"type": "oauth2", "token_url": f"http://{address}/token", "client_id": "id",
                "client_secret": "secret"}
        outboxd.configure(database={"url": f"postgresql://{address}/shop"},
                          admin={"listen": address},
                          streams={"audit": {"url": f"http://{address}/", "auth": auth}})
        outboxd.run("check")
        assert select.select([server], [], [], 0)[0] == []


def test_the_most_streams_that_a_file_may_have(outboxd):
    outboxd.configure(defaults={"url": "https://example.com/", "redact": {"source_ip": "mask"}},
                      streams={f"s{n}": {} for n in range(1000)})
    assert len(outboxd.json("check", "--json")["streams"]) == 1000


def test_the_shipped_file_is_valid_with_its_comments_switched_on(outboxd, tmp_path):
    shipped = ROOT / "etc/outboxd.yaml"
    assert outboxd.run("check", "-c", shipped).stderr == ""

    (tmp_path / "audit.token").write_text("token\n")
    text = re.sub(r"(?m)^( *)#(?=\w|  )", r"\1", shipped.read_text())
    assert {"auth", "filter", "redact"} < set(yaml.safe_load(text)["streams"]["audit"])
    outboxd.configure(text)
    assert outboxd.run("check").stderr == ""


def examples():
    """The YAML blocks of the manual that are outboxd's: whole files, or keys of a stream."""
    for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]:
        text = page.read_text()
        for block in re.finditer(r"(?ms)^ *```ya?ml\n(.*?)^ *```", text):
            example = textwrap.dedent(block[1])
            name = f"{page.name}:{text.count(chr(10), 0, block.start()) + 1}"
            if re.search(r"(?m)^(database|admin|log|retention|defaults|streams|endpoints):",
                         example):
                yield pytest.param(example, id=name)
            elif re.search(r"(?m)^(auth|batch|filter|format|http|keep|redact|retry):", example):
                yield pytest.param("defaults: {url: 'https://example.com/'}\nstreams:\n  s:\n"
                                   + textwrap.indent(example, "    "), id=name)


def stand_in(reference, directory):
    """A value that suits what the example's author called the reference."""
    if reference.endswith(".key"):
        return "${file:%s}" % make_keys(directory / "archive")[0]
    if reference.endswith(".creds"):
        user = Nkey("U", directory)
        (directory / "user.creds").write_text(user.creds(user.issue(user, "user")))
        return "${file:user.creds}"
    if "DATABASE" in reference:
        return "postgresql:///shop"
    if "URL" in reference:
        return "https://example.com/"
    if reference.endswith(".creds"):  # a JWT and a seed of zeros, for a string in double quotes
        return r"eyJ0.eyJ0.c2ln\n" + "SU".ljust(56, "A") + "EQ"
    return "whsec_" + base64.b64encode(b"0123456789abcdef01234567").decode()


@pytest.mark.parametrize("example", list(examples()))
def test_an_example_in_the_manual_is_valid(outboxd, example):
    outboxd.configure(example)
    outboxd.run("check", "--skip-secrets")

    # Again with every value checked, and any readable file in place of its TLS files.
    example = re.sub(r"(?<!\$)\$\{(.*?)\}",
                     lambda reference: stand_in(reference[1], outboxd.directory), example)
    outboxd.configure(re.sub(r"(?<=_file: )[^\s,}]+", "outboxd.yaml", example))
    outboxd.run("check")


@pytest.mark.parametrize("format, rest, keys, warning", [
    ("splunk_hec", "/services/collector/raw/", {}, "url is Splunk's raw endpoint"),
    ("splunk_hec", "/hec/event", {}, "set http.exact_path: true"),
    ("splunk_hec", "", {"splunk_hec": {"index": "%{app}"}}, "index has the form %{field}"),
    ("splunk_hec", "/splunk", {}, None),
    ("otlp", ":4317", {}, "usually on port 4318"),
    ("otlp", "/v1/traces", {}, "end it with /v1/logs"),
    ("otlp", ":4318/otlp", {}, None),
    ("elasticsearch", "/logs/_doc", {}, "remove /_doc"),
    ("elasticsearch", "", {"elasticsearch": {"index": "logs-%{+yyyy}"}}, "looks like a pattern"),
    ("elasticsearch", "/a/_bulk", {"elasticsearch": {"index": "b"}, "http": {"exact_path": True}},
     "index has no effect"),
])
def test_a_habit_from_another_shipper_is_named(outboxd, format, rest, keys, warning):
    outboxd.configure(streams={"a": {"url": "https://127.0.0.1" + rest, "format": format, **keys}})
    warnings = outboxd.run("check").stderr
    assert warning in warnings if warning else warnings == ""
