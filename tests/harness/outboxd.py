"""The program under test: its configuration file, its commands, and relays in the background."""

import json
import os
import re
import subprocess
from pathlib import Path
from signal import SIGCONT, SIGTERM
from typing import Any, Callable, Optional, Sequence, Union

from .checkout import ROOT
from .daemon import clean_environment
from .wait import TIMEOUT, wait_until

SANITIZER_STATUS = 86
SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|Sanitizer:DEADLYSIGNAL|: runtime error: ")


def _assert_no_report(status: Optional[int], stderr: str) -> None:
    __tracebackhide__ = True
    if status == SANITIZER_STATUS or SANITIZER_REPORT.search(stderr):
        raise AssertionError(f"sanitizer report:\n{stderr[-12000:]}")


class Relay:
    """A running `outboxd run`; `process` is its Popen."""

    def __init__(self, command: list[str], files: Path, **options: Any) -> None:
        self._stdout, self._stderr = files.with_suffix(".out"), files.with_suffix(".log")
        with open(self._stdout, "wb") as stdout, open(self._stderr, "wb") as stderr:
            self.process = subprocess.Popen(command, **{"stdout": stdout, "stderr": stderr,
                                                        **options})
        self.pid = self.process.pid

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def log(self) -> str:
        return self._stderr.read_text(errors="replace")

    def stdout(self) -> str:
        return self._stdout.read_text(errors="replace")

    def wait_for_log(self, pattern: str, timeout: float = TIMEOUT) -> re.Match:
        """Waits for a regular expression to match the log, and fails at once on an exit."""
        __tracebackhide__ = True
        wait_until(lambda: not self.running or re.search(pattern, self.log()),
                   f"{pattern!r} in the log", timeout)
        match = re.search(pattern, self.log())
        assert match, f"the relay ended without logging {pattern!r}:\n{self.log()}"
        return match

    def signal(self, number: int) -> None:
        self.process.send_signal(number)

    def wait(self, timeout: float = 2 * TIMEOUT) -> dict:
        """Waits for an exit with status 0, and returns the result line."""
        __tracebackhide__ = True
        status = self.process.wait(timeout)
        _assert_no_report(status, self.log())
        assert status == 0, f"the relay ended with status {status}:\n{self.log()[-4000:]}"
        return json.loads(self.stdout())

    def stop(self, number: int = SIGTERM) -> dict:
        self.signal(number)
        return self.wait()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        """Asks before it kills, since leaks are reported only at a proper exit."""
        for number, patience in ((SIGCONT, 0), (SIGTERM, 0.3), (SIGTERM, 10)):
            self.signal(number)
            try:
                self.process.wait(patience)
            except subprocess.TimeoutExpired:
                continue
        self.kill()


class Outboxd:
    """Runs `binary`, else $OUTBOXD, else the sanitized build, in `directory`.

    Every command finds the file `config` through $OUTBOXD_CONFIG and gets the variables in `env`.
    A sanitizer's report fails the command, or for a relay its wait() or our close().
    """

    def __init__(self, directory: Path, database_url: str = "",
                 binary: Union[None, str, Path] = None) -> None:
        self.directory = Path(directory)
        self.database_url = database_url
        self.binary = Path(binary or os.environ.get("OUTBOXD")
                           or ROOT / "build/asan/outboxd").resolve()
        self.config = self.directory / "outboxd.yaml"
        self.relays: list[Relay] = []
        self.add_schema: Callable[[], None] = lambda: None  # a quicker way to the default schema
        self.env = {**clean_environment(), "OUTBOXD_CONFIG": str(self.config),
                    "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}",
                    "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:print_stacktrace=1"}

    def configure(self, config: Union[None, dict, str, bytes] = None, **sections: Any) -> Path:
        """Writes the file: text as it is, a dict or keywords with database.url filled in."""
        if not isinstance(config, (str, bytes)):
            tree = {**(config or {}), **sections}
            if self.database_url:
                tree["database"] = {"url": self.database_url, **tree.get("database", {})}
            config = json.dumps(tree, indent=2, ensure_ascii=False, default=str)  # JSON is YAML
        draft = self.config.with_suffix(".new")
        draft.write_bytes(config if isinstance(config, bytes) else config.encode())
        return draft.replace(self.config)

    def run(self, *arguments: object, status: Optional[int] = 0, timeout: float = 2 * TIMEOUT,
            env: Optional[dict[str, str]] = None, **options: Any) -> subprocess.CompletedProcess:
        """Runs a command that must end with `status` (None: any). `options` are Popen's."""
        __tracebackhide__ = True
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8",
                   "errors": "replace", **self._options(env), **options}
        if "input" in options:
            del options["stdin"]
        done = subprocess.run(self._command(arguments), timeout=timeout, **options)
        _assert_no_report(done.returncode, done.stderr or "")
        assert status in (None, done.returncode), (
            f"{done.args[1:]} ended with {done.returncode}, not {status}:\n{done.stderr}")
        return done

    def migrate(self) -> None:
        """`outboxd migrate` as a test's setup: it may find the schema made and only register the
        streams. A test of the command itself calls run("migrate")."""
        __tracebackhide__ = True
        if b"schema" not in self.config.read_bytes():
            self.add_schema()
        self.run("migrate")

    def json(self, *arguments: object, **options: Any) -> Any:
        """The parsed output of a command: outboxd.json("status", "--json")."""
        return json.loads(self.run(*arguments, **options).stdout)

    def drain(self, *arguments: object, **options: Any) -> dict:
        """`outboxd run --until-empty`; returns the result line."""
        return self.json("run", "--until-empty", *arguments, **options)

    def start(self, *arguments: object, env: Optional[dict[str, str]] = None,
              wrapper: Sequence[str] = (), **options: Any) -> Relay:
        """Starts `outboxd run ARGUMENTS`, under `wrapper` if any, and returns at once."""
        return self.spawn("run", *arguments, env=env, wrapper=wrapper, **options)

    def spawn(self, *arguments: object, env: Optional[dict[str, str]] = None,
              wrapper: Sequence[str] = (), **options: Any) -> Relay:
        """Like `start`, for any command."""
        files = self.directory / f"relay-{len(self.relays) + 1}"
        relay = Relay([*wrapper, *self._command(arguments)], files,
                      **{**self._options(env), **options})
        self.relays.append(relay)
        return relay

    def close(self) -> None:
        for relay in self.relays:
            relay.close()
        for relay in self.relays:
            _assert_no_report(relay.process.returncode, relay.log())

    def __enter__(self) -> "Outboxd":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _command(self, arguments: Sequence[object]) -> list[str]:
        return [str(self.binary), *map(str, arguments)]

    def _options(self, env: Optional[dict[str, str]]) -> dict[str, Any]:
        return {"cwd": self.directory, "stdin": subprocess.DEVNULL,
                "env": {**self.env, **(env or {})}}
