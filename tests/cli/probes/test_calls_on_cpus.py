# SPDX-License-Identifier: GPL-2.0-only
"""On whole CPUs, a call's return pairs with its own entry, whoever else runs and wherever."""

import os
import signal
import subprocess
import sys

import pytest

from harness import finish, running

CPUS = sorted(os.sched_getaffinity(0))
# Moves itself to the other CPU, inside the call. The length of the mask marks these calls.
HOPS = """import ctypes, os
call = ctypes.CDLL(None).sched_setaffinity
os.sched_setaffinity(0, [{0}])
for cpu in [{1}, {0}] * 10:
    call(0, {2}, (1 << cpu).to_bytes({2}, "little"))
"""


@pytest.mark.alone
@pytest.mark.skipif(len(CPUS) < 2, reason="it takes two CPUs")
@pytest.mark.parametrize("profiler, between, engine", [
    ("multi-trace", " -e ", "ring"), ("multi-trace", " -e ", "bpf"), ("nested-trace", ",", "ring")])
@pytest.mark.parametrize("where, calls", [([], [10, 10]), (["-C", CPUS[0]], [0, 10])])
def test_a_call_that_moves_is_timed_to_its_own_return(profiler, between, engine, where, calls):
    length = 8 * (200 + os.getpid() % 100_000)
    events = f"syscalls:sys_enter_sched_setaffinity/len=={length}/{between}" \
        "syscalls:sys_exit_sched_setaffinity"
    with running(profiler, "--format", "json", "--engine", engine, "--perins", *where, "-e",
                 *events.split()) as process:
        subprocess.run([sys.executable, "-IS", "-c", HOPS.format(*CPUS[:2], length)], check=True)
        process.send_signal(signal.SIGINT)
        result = finish(process).clean()
    by_cpu = result.totals("cpu", "calls")
    assert [by_cpu[cpu] for cpu in CPUS[:2]] == calls
    assert not any(result.summary["unpaired"].values())
