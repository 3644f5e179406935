"""tests/run.sh, which adds up the suites of `make test`, passes only what has run and passed."""

import os
import subprocess

import pytest

from harness import ROOT


@pytest.mark.parametrize("output, status, total", [
    ("test_a: 2 passed, 0 failed\ntest_b: 3 passed, 0 failed", 0, "5 passed, 0 failed"),
    ("4 passed, 1 skipped in 0.50s", 0, "4 passed, 0 failed, 1 skipped"),
    ("1 failed, 4 passed in 0.50s", 1, "4 passed, 1 failed"),
    ("4 passed in 0.50s", 1, "4 passed, 1 failed"),
    ("", 0, "0 passed, 1 failed"),
    ("sim: 0 passed, 0 failed", 0, "0 passed, 1 failed"),
    ("3 skipped in 0.50s", 0, "0 passed, 1 failed, 3 skipped"),
])
@pytest.mark.parametrize("background", ["", "suite"])
def test_the_total(tmp_path, background, output, status, total):
    make = tmp_path / "make"
    make.write_text(f'#!/bin/sh\ncase "$*" in *" suite"*) echo "{output}"; exit {status};; esac\n')
    make.chmod(0o755)
    env = {**os.environ, "MAKE": str(make), "BACKGROUND": background}
    done = subprocess.run([ROOT / "tests/run.sh", "1", tmp_path, "suite"], capture_output=True,
                          text=True, env=env)
    assert done.stdout.splitlines()[-1] == total
    assert (done.returncode == 0) == (" 0 failed" in total)
