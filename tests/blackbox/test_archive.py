"""Archives in a directory, and `outboxd verify`. The unit tests have each kind of tampering."""

import hashlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, wait_until
from harness.archive import Archive, make_keys, preload_slow_disk
from harness.manual import blocks, run_session

PAGE = (ROOT / "docs/archive.md").read_text()


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "the archive")


def verify(outboxd, archive, *flags, status=0):
    return outboxd.json("verify", archive.path, "--public-key", archive.public_key, "--json",
                        *flags, status=status, env={"OUTBOXD_CONFIG": "/nonexistent"})


def findings(result):
    return [(finding["kind"], Path(finding["key"]).name) for finding in result["findings"]]


def pinged(outboxd, archive, times):
    outboxd.configure(streams={"audit": archive.stream()})
    for _ in range(times):
        assert outboxd.run("ping", "audit").stderr == ""


def test_a_stopping_relay_seals_what_it_wrote(rig, archive):
    rig.migrate({"audit": archive.stream(batch={"max_records": 10}, redact={"message": "mask"})})
    ids = rig.db.emit(35, message="hunter2")
    assert rig.outboxd.drain()["delivered"] == 35
    assert sorted(archive.ids()) == sorted(ids)
    assert "hunter2" not in str(archive.records())
    for path in archive.objects():
        assert hashlib.sha256(path.read_bytes()).hexdigest() in path.name
        assert path.stat().st_mode & 0o007 == 0
    result = verify(rig.outboxd, archive)
    assert (result["objects"], result["findings"]) == (4, [])
    assert "4 sealed objects" in rig.outboxd.run(
        "verify", "audit", "--public-key", archive.public_key).stdout


def test_an_idle_stream_is_sealed_and_so_is_one_that_a_reload_removes(rig, archive, tmp_path):
    other = Archive(tmp_path / "other")
    rig.migrate({"audit": archive.stream("300ms"), "other": other.stream()})
    relay = rig.outboxd.start()
    rig.db.emit()
    digest = relay.wait_for_log(r"sealed 1 object with manifest 2, whose SHA-256 is (\w+)")[1]
    assert verify(rig.outboxd, archive, "--expect", digest)["last_sha256"] == digest
    rig.wait_until_settled("other")
    assert len(other.unsealed()) == 1

    rig.configure({"audit": archive.stream("300ms")})
    relay.signal(signal.SIGHUP)
    wait_until(lambda: not other.unsealed(), "the removed stream to be sealed")
    relay.stop()
    assert len(archive.manifests()) == 2


def test_what_a_crash_left_is_sealed_at_the_next_start_even_with_a_new_key(rig, archive, tmp_path):
    rig.migrate({"audit": archive.stream()})
    relay = rig.outboxd.start()
    rig.db.emit()
    rig.wait_until_settled()
    relay.kill()
    assert findings(verify(rig.outboxd, archive)) == [("unsealed", archive.objects()[0].name)]

    archive.private_key, new_public = make_keys(tmp_path / "new")
    rig.configure({"audit": archive.stream()})
    assert rig.outboxd.drain()["delivered"] == 0
    assert findings(verify(rig.outboxd, archive, status=1))[0] == ("untrusted", "000000002.txt")
    lines = rig.outboxd.run("verify", archive.path, "--public-key", archive.public_key,
                            new_public).stdout
    assert "new.pub signed manifests 2 to 2" in lines and lines.endswith("1 sealed object\n")


def test_relays_that_compete_and_crash_keep_one_chain(rig, archive):
    rig.migrate({"audit": archive.stream("10ms", batch={"max_records": 5})},
                database={"lease": "1s"})
    relays = [rig.outboxd.start() for _ in range(3)]
    ids = []
    for victim in relays[:2]:
        count = len(archive.manifests())

        def chain_has_grown():
            ids.extend(rig.db.emit(40))
            return len(archive.manifests()) >= count + 5 and "sealed" in victim.log()
        wait_until(chain_has_grown, "more manifests")
        victim.kill()
    rig.wait_until_settled()
    relays[2].stop()
    rig.outboxd.drain()
    assert set(archive.ids()) == set(ids)
    result = verify(rig.outboxd, archive)
    assert (result["objects"], result["findings"]) == (len(archive.objects()), [])


def test_a_missing_directory_holds_the_events(rig, archive, tmp_path):
    archive.path = tmp_path / "unmounted/archive"
    rig.migrate({"audit": archive.stream()}, attempts={"request_bytes": 100})
    assert f"the directory {archive.path} is missing" in rig.outboxd.run(
        "ping", "audit", status=1).stdout
    rig.outboxd.start()
    ids = rig.db.emit(3)
    (request,) = wait_until(lambda: rig.db.query(
        "SELECT request FROM outbox.attempts WHERE error LIKE %s LIMIT 1", "%mount its disk"))[0]
    assert request.startswith('{"id":')
    archive.path.parent.mkdir()
    rig.wait_until_settled()
    assert sorted(archive.ids()) == sorted(ids)


def test_a_disk_that_hangs_holds_only_its_own_stream_and_not_the_stop(rig, archive, tmp_path):
    hang = preload_slow_disk(rig.outboxd.env, tmp_path)
    rig.migrate({"audit": archive.stream(timeout="300ms", max_in_flight=8),
                 "siem": {"http": {"compression": "gzip"}}}, shutdown_timeout="500ms")
    relay = rig.outboxd.start()
    ids = rig.db.emit()
    rig.wait_until_settled()

    hang.touch()
    ids += rig.db.emit()
    relay.wait_for_log("its disk did not answer within 300 ms")
    ids += rig.db.emit(message="long enough for the thread pool " * 2000)
    rig.wait_for(ids)
    relay.stop()
    assert "what is unsealed will join" in relay.log()

    hang.unlink()
    rig.configure({"audit": archive.stream(), "siem": {}})
    rig.outboxd.run("flush", "audit")
    rig.outboxd.start()
    rig.wait_until_settled()
    assert set(archive.ids()) == set(ids)


def test_a_key_that_comes_later_seals_what_is_there_only_if_told_to(outboxd, archive):
    outboxd.configure(streams={"audit": {"url": archive.path.as_uri()}})
    outboxd.run("ping", "audit")
    assert findings(verify(outboxd, archive, status=1)) == [("missing", "000000001.txt")]
    stream = archive.stream()
    outboxd.configure(streams={"audit": stream})
    assert "set archive.seal_unsigned: true" in outboxd.run("ping", "audit", status=1).stdout
    assert (len(archive.objects()), archive.manifests()) == (1, [])

    stream["archive"]["seal_unsigned"] = True
    outboxd.configure(streams={"audit": stream})
    assert "remove archive.seal_unsigned" in outboxd.run("ping", "audit").stderr
    pinged(outboxd, archive, 1)
    result = verify(outboxd, archive)
    assert (result["objects"], result["objects_before_key"], result["findings"]) == (3, 1, [])


def test_the_page_works_as_written(outboxd):
    path = outboxd.directory / "archive"
    subprocess.run(["sh", "-ec", blocks(PAGE, "sh")[0]], cwd=outboxd.directory, check=True)
    outboxd.configure(blocks(PAGE, "yaml")[0].replace("/srv/archive", str(path)))
    assert outboxd.run("ping", "audit").stderr == ""
    run_session(outboxd, blocks(PAGE, "console")[0].replace("/srv/archive", "archive"))
    assert outboxd.run("preview", "audit").stdout.startswith(f"PUT file://{path}/YYYY/MM/DD/HH/")
    new_private, new_public = make_keys(outboxd.directory / "new")
    new_private.replace(outboxd.directory / "archive.key")
    outboxd.run("ping", "audit")

    def audit(tamper, keys=(outboxd.directory / "archive.pub", new_public)):
        copy = outboxd.directory / "copy"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(path, copy)
        tamper(sorted(copy.glob("2*/*/*/*/*")), sorted(copy.glob("manifests/*/*/*")))
        done = subprocess.run(["bash", "-c", blocks(PAGE, "bash")[0], "audit.sh", *keys], cwd=copy,
                              capture_output=True, env={"PATH": os.environ["PATH"], "TMPDIR": ".."})
        ours = outboxd.run("verify", copy, "--public-key", *keys, status=None)
        return done.returncode != 0 or bool(done.stdout), ours.returncode

    def swap(a, b):
        first, second = a.read_bytes(), b.read_bytes()
        a.write_bytes(second)
        b.write_bytes(first)

    def as_before_the_first_event(objects, manifests):
        for file in objects + manifests[1:]:
            file.unlink()

    assert audit(lambda objects, manifests: None) == (False, 0)
    assert audit(as_before_the_first_event) == (False, 0)
    assert audit(lambda objects, manifests: None, keys=[new_public]) == (True, 1)
    for tamper in (
            lambda objects, _: objects[0].write_bytes(b"other"),
            lambda objects, _: objects[1].unlink(),
            lambda objects, _: swap(*objects),
            lambda objects, _: shutil.copy(objects[0], objects[0].with_name("more.ndjson.gz")),
            lambda objects, _: shutil.copy(objects[0], objects[0].parents[1] / ".more.ndjson.gz"),
            lambda _, manifests: shutil.copy(manifests[0], manifests[0].parents[1]),
            lambda _, manifests: manifests[0].unlink(),
            lambda _, manifests: swap(*manifests[-2:]),
            lambda _, manifests: manifests[-1].rename(manifests[-1].with_name("000000009.txt")),
            lambda _, manifests: manifests[-1].write_text(
                manifests[-1].read_text().replace("audit", "other"))):
        assert audit(tamper) == (True, 1)


def test_verify_survives_a_hostile_directory(outboxd, archive):
    pinged(outboxd, archive, 3)
    objects, manifests = archive.objects(), archive.manifests()
    objects[0].unlink()
    os.mkfifo(objects[0])
    os.truncate(objects[1], 1 << 40)
    manifests[0].write_bytes(manifests[0].read_bytes().replace(b"\n", b"\r\n"))
    os.truncate(manifests[3], 1 << 40)
    (objects[0].parent / "loop").symlink_to("..")
    for i in range(1001):
        (archive.path / f"note {i}").touch()
    (objects[0].parent / "\x1b[2J\nok.gz").touch()

    lines = outboxd.run("verify", archive.path, "--public-key", archive.public_key,
                        status=1).stdout
    assert "\x1b" not in lines and "\nok" not in lines
    for expected in (f"{objects[0].name}: it is gone, or not a regular file",
                     f"{objects[1].name}: it is larger than an object can be",
                     "000000001.txt: its lines end in CRLF",
                     "000000004.txt: it is larger than a manifest can be",
                     "/loop: no manifest has it", "only the first 1000", "FAILED"):
        assert expected in lines


def test_verify_names_a_mistake_in_its_arguments(outboxd, archive):
    pinged(outboxd, archive, 1)
    key = ["--public-key", archive.public_key]
    outboxd.configure(streams={"siem": {"url": "http://127.0.0.1:9"}})
    for arguments, status, expected in (
            ([archive.path], 2, "needs --public-key"),
            ([archive.path, "--public-key", archive.private_key], 2, "is a private key"),
            ([archive.path, "--public-key", outboxd.config], 2, "is not a key in PEM form"),
            ([archive.path, "--public-key", "absent"], 2, "absent cannot be read"),
            ([archive.path, *key, "--expect", "abc"], 2, "64 hex digits"),
            (["./absent", *key], 1, "No such file"),
            (["siem", *key], 2, "siem is no archive")):
        assert expected in outboxd.run("verify", *arguments, status=status).stderr

    archive.public_key.write_bytes(
        b"\xef\xbb\xbf" + archive.public_key.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert verify(outboxd, archive, "--from", 2)["manifests"] == 1


def test_check_names_a_mistake_in_the_settings(outboxd, archive):
    def other_key(*options):
        return subprocess.run(["openssl", "genpkey", *options], check=True, text=True,
                              capture_output=True).stdout

    def signing(key):
        return {"archive": {"signing_key": key}}

    for keys, expected in (
            ({"url": "file://srv/archive"}, "three slashes"),
            ({"url": "file:///"}, "needs a directory"),
            ({"url": "file:///srv/a%00"}, "control character"),
            ({"url": "http://127.0.0.1:9"}, "archive means nothing to the http output"),
            ({"format": "cef"}, "set it to ndjson or ocsf"),
            (signing(str(archive.private_key)), "write ${file:PATH}"),
            (signing(archive.public_key.read_text()), "is a public key"),
            (signing(other_key("-algorithm", "ed448")), "is not an Ed25519 key"),
            (signing(other_key("-algorithm", "ed25519", "-aes128", "-pass", "pass:hunter2")),
             "has a passphrase")):
        outboxd.configure(streams={"audit": archive.stream(**keys)})
        error = outboxd.run("check", status=2).stderr
        assert expected in error and "BEGIN" not in error

    outboxd.configure(endpoints={"types": {"own": {"schemes": ["file"]}}})
    assert "schemes must be" in outboxd.run("check", status=2).stderr

    windows = "\ufeff" + archive.private_key.read_text().replace("\n", "\r\n")
    archive.private_key.write_text(windows)
    pinged(outboxd, archive, 1)
    assert verify(outboxd, archive)["objects"] == 1
