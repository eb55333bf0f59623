# SPDX-License-Identifier: GPL-2.0-only
"""--clock-offset, --tsc, and trace --overwrite."""

import os
import platform
import signal
import subprocess
import time

import pytest

from gated import gated, release
from harness import KNOWN, WORKLOADS, finish, kscope, kscope_json, running

CALL = "syscalls:sys_enter_getppid"


@pytest.mark.parametrize("offset", [10**18, -1000])
def test_the_offset_is_added_to_what_is_shown_and_sent(offset, tmp_path):
    before = time.monotonic_ns()
    [shown] = kscope_json("trace", "-e", f"{CALL},{CALL}//push=out/", "--monotonic",
                          f"--clock-offset={offset}", "--", KNOWN, "syscalls", 1,
                          cwd=tmp_path).clean().objects("event")
    after = time.monotonic_ns()
    [sent] = kscope_json("trace", "-e", f"{CALL}//pull=out/", "--pull-only", "--clock-offset", 5,
                         cwd=tmp_path).clean().objects("event")
    assert before < shown["time_ns"] - offset < after and before < sent["time_ns"] - offset < after


def test_an_offset_has_to_be_a_number():
    result = kscope("trace", "-e", CALL, "--clock-offset", "5ms")
    assert result.status == 2 and "'5ms' is not a whole number" in result.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the workload reads x86's TSC")
def test_tsc_stamps_are_cycles_or_the_run_says_why_not():
    def cycles():
        return int(subprocess.check_output([WORKLOADS / "clocks", "tsc"]))

    before = cycles()
    result = kscope_json("trace", "-e", CALL, "--tsc", "--clock-offset", 2**62, "--", KNOWN,
                         "syscalls", 1)
    stamp = result.objects("event")[0]["time_ns"]
    if result.summary["gaps"]:
        assert "--tsc and any --clock-offset are ignored" in result.stderr and stamp < 2**62
    else:
        assert before < stamp - 2**62 < cycles()


def test_overwrite_prints_the_newest_events_and_no_others():
    count = 20_000
    result = kscope_json("trace", "--overwrite", "-m", 1, "-e", "syscalls:sys_enter_close/fd>999/",
                         "--", "/usr/bin/python3", "-c",
                         f"import ctypes; list(map(ctypes.CDLL(None).close, range(1000, {count})))")
    fds = [each["fields"]["fd"] for each in result.clean().objects("event")]
    assert fds == list(range(count - len(fds), count))
    assert 10 < len(fds) < os.sysconf("SC_PAGESIZE") * os.cpu_count() / 100
    assert result.summary["events"] == count - 1000


def test_overwrite_keeps_the_names_and_stacks_of_tasks_that_are_gone():
    result = kscope_json("trace", "--overwrite", "-g", "-e", CALL, "--", KNOWN, "syscalls", 3)
    assert [each["comm"] for each in result.objects("event")] == ["known"] * 3
    assert all("syscall" in [frame["symbol"] for frame in each["stack"]]
               for each in result.objects("event"))


def test_overwrite_prints_each_event_once_at_an_interval():
    with gated("family", 5, 0) as target:
        with running("trace", "--overwrite", "-i", 50, "-e",
                     f"{CALL}/common_pid=={target.pid}/") as tool:
            release(target)
            assert all(CALL in tool.stdout.readline() for _ in range(5))
            tool.send_signal(signal.SIGINT)
            assert tool.stdout.read() == "" and finish(tool).status == 0


def test_sql_has_the_stamps_that_trace_shows():
    before = time.monotonic_ns()
    [row] = kscope_json("sql", "-e", CALL, "--monotonic", "--clock-offset", 10**18, "--query",
                        "select _time from sys_enter_getppid", "--", KNOWN, "syscalls",
                        1).clean().objects("row")
    assert before < row["values"]["_time"] - 10**18 < time.monotonic_ns()
