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
wide = pytest.mark.wide


def run_tests(kernel, cpus, *arguments):
    # Python is slow there, so it loads no plugins and keeps what it has compiled.
    settings = [f"KSCOPE={KSCOPE}", "KSCOPE_GUEST=1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1",
                f"PYTHONPYCACHEPREFIX={ROOT}/build/pycache", "PYTHONDONTWRITEBYTECODE="]
    tests = ["env", *settings, sys.executable, "-m", "pytest", "-q", "--tb=short", *arguments,
             "-m", "" if os.environ.get("WIDE") else "not wide"]
    subprocess.run([*tests, "--collect-only"], cwd=ROOT, stdout=subprocess.DEVNULL)
    # Whatever keeps the emulator from its CPU is time that the guest cannot account for.
    run = subprocess.run(
        ["nice", "-n", "-5", ROOT / "tests/guest/run-in-guest", "--kernel", kernel, "--cpus",
         str(cpus), "--timeout", "2400", "--", *tests],
        cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(run.stdout)
    assert run.returncode == 0
    assert re.search(r"\b[1-9]\d* passed", run.stdout)


@pytest.mark.parametrize("kernel", ["6.1", pytest.param("6.12", marks=wide)])
def test_guest(kernel):
    run_tests(kernel, 3, "tests/guest/inside", *os.environ.get("GUEST_ARGS", "").split())


@wide
def test_32_cpus():
    run_tests("6.12", 32, "tests/guest/inside/test_every_cpu.py")
