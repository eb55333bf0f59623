# SPDX-License-Identifier: GPL-2.0-only
"""Counters on a target with many threads take no descriptor for each thread."""

import os
import signal
import subprocess

import pytest

from constructed_pmus import CPUS, TRACEPOINT, Machine, syscall
from gated import gated, release, status_of
from harness import KNOWN, finish, running, wait_until

THREADS, CALLS = 70, 50


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    machine.unit("cpu", TRACEPOINT, {"cpu-cycles": syscall("getppid"),
                                     "instructions": syscall("getsid"),
                                     "ref-cycles": syscall("getsid")})
    return machine


def count(machine, profiler):
    with gated("family", CALLS, THREADS) as target, \
            machine.start(profiler, "--format", "json", "-i", 0, "-v", "-p", target.pid) as tool:
        while "are enabled" not in (line := tool.stderr.readline()):
            assert line
        assert len(os.listdir(f"/proc/{tool.pid}/fd")) < 50 + 6 * os.cpu_count()
        subprocess.run([KNOWN, "syscalls", "1000"], check=True, capture_output=True)
        made = release(target)
        return made, finish(tool)


def test_hwstat_counts_the_target_alone_on_each_cpu(machine):
    made, result = count(machine, "hwstat")
    cycles = result.totals("cpu", "cycles")
    assert set(cycles) >= set(CPUS) and sum(cycles.values()) == made
    assert sum(result.totals("cpu", "instructions").values()) == 0


@pytest.mark.wide
def test_cpu_util_has_a_row_for_each_thread(machine):
    made, result = count(machine, "cpu-util")
    assert list(result.totals("tid", "cycles").values()) == [CALLS] * (made // CALLS)


def test_percpu_stat_counts_the_switches_that_the_kernel_does():
    def switches():
        wait_until(lambda: set(status_of(target.pid, "State")) == {"S"}, "the target to rest")
        return sum(int(number) for kind in ("voluntary", "nonvoluntary")
                   for number in status_of(target.pid, f"{kind}_ctxt_switches"))

    with gated("family", CALLS, THREADS) as target:
        before = switches()
        with running("percpu-stat", "--format", "json", "-i", 0, "-p", target.pid) as tool:
            target.send_signal(signal.SIGSTOP)
            wait_until(lambda: set(status_of(target.pid, "State")) == {"T"}, "the target to stop")
            target.send_signal(signal.SIGCONT)
            made = switches() - before
            tool.terminate()
            result = finish(tool).clean()
    assert sum(result.totals("cpu", "context_switches").values()) == made > 2 * THREADS
