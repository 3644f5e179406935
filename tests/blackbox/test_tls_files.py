"""Secrets and TLS files: what `check` says of them, and their replacement under a running relay."""

import shutil
import signal
import time
from pathlib import Path

import pytest

from harness import Authority, Receiver, wait_until
from harness.admin import Admin
from harness.rig import NEVER, Rig

LAST_RELOAD = "outboxd_config_last_reload_successful"


def mount(folder, **files):
    """Replaces the files together, as Kubernetes does: each is a link through the link ..data."""
    folder.mkdir(exist_ok=True)
    version = folder / f"..{len(list(folder.iterdir()))}"
    version.mkdir()
    for name, content in files.items():
        (version / name).write_text(content)
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")
    (folder / "..new").symlink_to(version.name)
    (folder / "..new").replace(folder / "..data")


def bearer(path):
    return {"auth": {"type": "bearer", "token": f"${{file:{path}}}"}}


def day(from_now):
    return time.strftime("%Y-%m-%d", time.gmtime(time.time() + from_now * 86400))


def test_check_names_why_no_handshake_can_succeed(outboxd, tmp_path):
    authority = Authority(tmp_path / "authority")
    certificate, key = authority.issue("client")

    def warnings(**tls):
        outboxd.configure(streams={"audit": {"url": "https://127.0.0.1", "http": {"tls": tls}}})
        return outboxd.run("check").stderr

    assert warnings(cert_file=certificate, key_file=key, ca_file=authority.ca_file) == ""
    assert "does not match its key" in warnings(cert_file=certificate,
                                                key_file=authority.issue("other")[1])
    assert "has no private key" in warnings(cert_file=certificate)
    assert "cert_file holds no certificate" in warnings(cert_file=key, key_file=key)
    assert "ca_file holds no certificate" in warnings(ca_file=key)
    expired, early = (dict(zip(("cert_file", "key_file"), authority.issue_dated(name, *days)))
                      for name, days in (("expired", (-2, -1)), ("early", (1, 2))))
    assert f"cert_file expired at {day(-1)}" in warnings(**expired)
    assert f"is not valid before {day(1)}" in warnings(**early)
    assert "ca_file holds only expired" in warnings(ca_file=expired["cert_file"])


@pytest.mark.parametrize("way", ["overwritten", "mounted"])
def test_a_new_token_is_picked_up_and_nothing_else(rig, db, receiver, tmp_path, way):
    """Neither an edit of the configuration is applied, nor a newer registration undone."""
    folder = tmp_path / "secrets"
    mount(folder, token="first")
    rig.migrate({"audit": bearer(folder / "token")}, retry={"base": NEVER, "max": NEVER})
    relay = rig.start()
    receiver.handler = lambda r: 200 if r.headers["Authorization"] == "Bearer second" else 401
    waiting = db.emit()
    wait_until(lambda: rig.deliveries()[waiting[0]].attempts == 1, "the 401 to be recorded")
    rig.migrate({"audit": {"url": receiver.url + "/edited", "filter": {"deny": ["noise"]}}})

    if way == "mounted":
        mount(folder, token="second")
    else:
        (folder / "token").write_text("second")
    rig.wait_until_settled()
    assert rig.accepted("audit") == waiting
    assert f"{folder}/token has changed" in relay.log() and "Bearer" not in relay.log()
    db.emit(1, "noise")
    assert list(rig.deliveries()) == waiting


def test_a_url_in_a_file_is_picked_up(rig, db, receiver, tmp_path):
    (tmp_path / "url").write_text(receiver.url + "/old")
    rig.migrate({"audit": {"url": "${file:url}"}})
    relay = rig.start()
    (tmp_path / "url").write_text(receiver.url + "/new")
    relay.wait_for_log("new settings are in force")
    sent = db.emit()
    rig.wait_for(sent)
    assert rig.accepted("new") == sent


def test_a_new_authority_and_client_certificate_are_picked_up(outboxd, db, keep, tmp_path):
    old, new = Authority(tmp_path / "old"), Authority(tmp_path / "new")
    receiver = keep(Receiver(tls=new.server_context(require_client_certificate=True)))
    folder = tmp_path / "tls"
    names = ("ca_file", "cert_file", "key_file")

    def install(authority):
        paths = (authority.ca_file, *authority.issue("client"))
        mount(folder, **{name: Path(path).read_text() for name, path in zip(names, paths)})

    install(old)
    rig = Rig(outboxd, db, receiver)
    rig.migrate(http={"tls": {name: folder / name for name in names}})
    relay = rig.start()
    sent = db.emit()
    relay.wait_for_log("TLS: ")
    install(new)
    rig.wait_for(sent)


def test_bad_files_leave_their_streams_working_and_hold_up_no_other(outboxd, db, keep, tmp_path):
    authority = Authority(tmp_path / "authority")
    receiver = keep(Receiver(tls=authority.server_context(require_client_certificate=True)))
    certificate, key = authority.issue("client")
    tls = {"ca_file": authority.ca_file, "cert_file": certificate, "key_file": key}
    own = dict(zip(("cert_file", "key_file"), authority.issue("own")))
    for name in ("lost", "renewed"):
        (tmp_path / name).write_text("first")
    admin = Admin()
    outboxd.configure(admin=admin.config, defaults={"http": {"tls": tls}}, streams={
        "mismatched": {"url": receiver.url + "/mismatched", "http": {"tls": own}},
        **{name: {"url": f"{receiver.url}/{name}", **bearer(name)}
           for name in ("lost", "renewed")}})
    outboxd.migrate()
    relay = outboxd.start()
    admin.wait_ready()

    next_certificate, next_key = authority.issue("next")
    shutil.copy(next_certificate, own["cert_file"])
    (tmp_path / "lost").unlink()
    (tmp_path / "renewed").write_text("second")
    for pattern in ("does not match its key", "streams.mismatched keeps its old client certificate",
                    "streams.lost keeps its old settings.*No such file",
                    "renewed.*new settings are in force"):
        relay.wait_for_log(pattern)
    admin.wait_for_metric(LAST_RELOAD, 0)
    db.emit()
    assert {request.path: request.headers["Authorization"]
            for request in receiver.wait_for_requests(3)} == {
        "/mismatched": None, "/lost": "Bearer first", "/renewed": "Bearer second"}

    shutil.copy(next_key, own["key_file"])
    (tmp_path / "lost").write_text("second")
    admin.wait_for_metric(LAST_RELOAD, 1)
    assert relay.log().count("[mismatched] its new settings are in force") == 2


def test_a_reload_keeps_a_working_certificate_and_applies_the_rest(outboxd, db, keep, tmp_path):
    authority = Authority(tmp_path / "authority")
    receiver = keep(Receiver(tls=authority.server_context(require_client_certificate=True)))
    certificate, key = authority.issue("client")
    next_certificate, next_key = authority.issue("next")
    admin = Admin()

    def configure(path, cert_file):
        tls = {"ca_file": authority.ca_file, "cert_file": cert_file, "key_file": key}
        outboxd.configure(admin=admin.config,
                          streams={"audit": {"url": receiver.url + path, "http": {"tls": tls}}})

    configure("/old", certificate)
    outboxd.migrate()
    relay = outboxd.start()
    admin.wait_ready()
    configure("/new", next_certificate)
    relay.signal(signal.SIGHUP)
    relay.wait_for_log("reloaded")
    assert "streams.audit keeps its old client certificate" in relay.log()
    admin.wait_for_metric(LAST_RELOAD, 0)
    db.emit()
    assert receiver.wait_for_requests(1)[0].path == "/new"

    shutil.copy(next_key, key)
    admin.wait_for_metric(LAST_RELOAD, 1)
    db.emit()
    receiver.wait_for_requests(2)
    assert "TLS: " not in relay.log()


def test_a_certificate_that_expired_in_use_holds_up_no_new_token(rig, db, receiver, tmp_path):
    """This destination never asks for the certificate."""
    lifetime_s = 4
    files = Authority(tmp_path / "authority").issue_dated("client", -1, lifetime_s / 86400)
    expires_by = time.time() + lifetime_s + 1
    (tmp_path / "token").write_text("first")
    rig.migrate({"audit": bearer("token")},
                http={"tls": dict(zip(("cert_file", "key_file"), files))})
    relay = rig.start()
    wait_until(lambda: time.time() > expires_by, "the certificate to expire")
    (tmp_path / "token").write_text("second")
    relay.wait_for_log("new settings are in force")
    db.emit()
    assert receiver.wait_for_requests(1)[0].headers["Authorization"] == "Bearer second"
    assert "keeps its old" not in relay.log()
