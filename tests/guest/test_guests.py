# SPDX-License-Identifier: GPL-2.0-only
"""Runs the tests in inside/ as root under Debian's kernels, in emulated machines."""

import os
import platform
import re
import subprocess
import sys

import pytest

from harness import KSCOPE, ROOT


pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the guests are x86-64")


def run_tests(kernel, cpus, *arguments):
    run = subprocess.run(
        [ROOT / "tests/guest/run-in-guest", "--kernel", kernel, "--cpus", str(cpus), "--timeout",
         "2400", "--", "env", f"KSCOPE={KSCOPE}", "KSCOPE_GUEST=1", "PYTHONDONTWRITEBYTECODE=1",
         sys.executable, "-m", "pytest", "-q", "--tb=short", *arguments],
        cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(run.stdout)
    assert run.returncode == 0
    assert re.search(r"\b[1-9]\d* passed", run.stdout)


@pytest.mark.parametrize("kernel", ["6.1", "6.12"])
def test_guest(kernel):
    run_tests(kernel, 3, "tests/guest/inside", *os.environ.get("GUEST_ARGS", "").split())


def test_32_cpus():
    run_tests("6.12", 32, "tests/guest/inside/test_every_cpu.py")
