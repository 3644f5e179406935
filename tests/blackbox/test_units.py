"""The systemd units: valid, tight, and still loose enough for what the relay really does."""

import functools
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, Outboxd, Receiver, free_port

UNITS = ["outboxd.service", "outboxd@.service"]


def analyze(*arguments):
    return subprocess.run(["systemd-analyze", *map(str, arguments)], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def settings(unit):
    return [tuple(line.split("=", 1)) for line in (ROOT / "systemd" / unit).read_text().splitlines()
            if re.match(r"\w+=", line)]


def installed(unit, binary, folder):
    """The unit under the name of an instance, with a real program and its credential turned on."""
    text = (ROOT / "systemd" / unit).read_text().replace("/usr/bin/outboxd", str(binary))
    path = folder / unit.replace("@", "@shard1")
    path.write_text(text.replace("#LoadCredential", "LoadCredential"))
    return path


@pytest.mark.parametrize("unit", UNITS)
def test_verify_has_nothing_to_say(unit, outboxd, tmp_path):
    done = analyze("verify", "--man=no", "--recursive-errors=no",
                   installed(unit, outboxd.binary, tmp_path))
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize("unit", UNITS)
def test_exposure_is_at_most_1_5(unit, outboxd, tmp_path):
    done = analyze("security", "--offline=true", installed(unit, outboxd.binary, tmp_path))
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", done.stdout)[1]) <= 1.5


def test_the_template_differs_only_in_what_names_an_instance():
    plain, template = (set(settings(unit)) for unit in UNITS)
    assert {name for name, _ in plain ^ template} == {
        "Description", "EnvironmentFile", "ExecStart", "SyslogIdentifier"}
    assert all("%i" in value for _, value in template - plain)


@functools.cache
def system_calls(name):
    """The calls that a word of SystemCallFilter stands for."""
    if not name.startswith("@"):
        return {name}
    members = re.findall(r"^ +([@\w-]+)$", analyze("syscall-filter", name).stdout, re.MULTILINE)
    return set().union(*map(system_calls, members))


def allowed_system_calls():
    allowed = set()
    for name, value in settings("outboxd.service"):
        if name == "SystemCallFilter":
            calls = set().union(*map(system_calls, value.lstrip("~").split()))
            allowed = allowed - calls if value.startswith("~") else allowed | calls
    return allowed


def test_the_filter_is_read_as_systemd_reads_it():
    allowed = allowed_system_calls()
    assert {"connect", "epoll_ctl"} <= allowed
    assert not {"chown", "mount", "setpriority"} & allowed


@pytest.mark.parametrize("transport", ["socket", "tcp"])
def test_the_sandbox_admits_a_working_relay(transport, release, db, authority, keep, tmp_path):
    """Traces a start, lookups of a name, TLS, a delivery, a reload and a stop."""
    receiver = keep(Receiver(tls=authority.server_context()))
    url = {"socket": db.cluster.socket_url(db.name, "app"),
           "tcp": db.url.replace("127.0.0.1", "localhost")}[transport]
    outboxd = keep(Outboxd(tmp_path, url, binary=release))
    stream = {"url": f"https://localhost:{receiver.port}/",
              "http": {"tls": {"ca_file": authority.ca_file}, "compression": "gzip"}}
    outboxd.configure(streams={"audit": stream}, admin={"listen": f"localhost:{free_port()}"})
    outboxd.run("migrate")

    # With -D the relay is our own child, and takes our signals itself.
    relay = outboxd.start(wrapper=["strace", "-D", "-f", "-qq", "-o", tmp_path / "trace"])
    db.emit()
    receiver.wait_for_events(1)
    relay.signal(signal.SIGHUP)
    relay.wait_for_log("(?i)reloaded")
    relay.stop()

    trace = (tmp_path / "trace").read_text()
    calls = set(re.findall(r"^\d+ +(\w+)\(", trace, re.MULTILINE))
    assert "connect" in calls
    # Only libpq looks `localhost` up; libcurl knows it by heart.
    assert transport == "socket" or '"/etc/hosts"' in trace
    assert calls - allowed_system_calls() == set()

    families = set(re.findall(r" socket(?:pair)?\((\w+)", trace))
    assert families <= set(dict(settings("outboxd.service"))["RestrictAddressFamilies"].split())

    # MemoryDenyWriteExecute
    assert re.findall(r"mmap\(.*PROT_WRITE\|PROT_EXEC.*|mprotect\(.*PROT_EXEC.*", trace) == []
    # ProtectSystem=strict
    assert re.findall(r"open\w*\(.*O_(?:WRONLY|RDWR|CREAT).*", trace) == []
    # ProcSubset=pid hides the rest of /proc. Libraries try these, and do without them.
    optional = {"fips_enabled", "overcommit_memory"}
    hidden = re.findall(r'open\w*\(.*"(/proc/(?!self/|\d)[^"]+)"', trace)
    assert {Path(path).name for path in hidden} <= optional
