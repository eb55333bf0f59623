# SPDX-License-Identifier: GPL-2.0-only
"""stat's counts, against known workloads and perf stat."""

import os
import re
import signal
import subprocess
import threading
import time

import pytest

from gated import status_of
from harness import (ENGINES, GETPPID, KNOWN, TIMEOUT, interrupt, kscope, kscope_json, running,
                     started, stop, wait_until)

PPID = "syscalls:sys_enter_getppid"
NAP = "syscalls:sys_enter_clock_nanosleep"
NEVER = "syscalls:sys_enter_reboot"
each_engine = pytest.mark.parametrize("engine", ["auto", *ENGINES])


def stat(engine, *words):
    return kscope_json("stat", "--engine", engine, *words).clean()


@each_engine
def test_counts_are_exact_and_zeroes_are_shown(engine):
    events = f"{PPID},{NEVER},raw_syscalls:sys_enter/id=={GETPPID}/alias=raw/"
    found = stat(engine, "-i", 0, "-e", events, "--", KNOWN, "churn", 100, 50).objects("row")
    assert found == [{"type": "row", "table": "stat", "interval": 0, "key": {"event": event},
                      "values": {"count": count}}
                     for event, count in [(PPID, 5000), (NEVER, 0), ("raw", 5000)]]


@each_engine
def test_counts_agree_with_perf_stat(engine):
    events = "syscalls:sys_enter_read,syscalls:sys_enter_write,syscalls:sys_exit_openat"
    command = ["--", KNOWN, "pingpong", "1000"]
    perf = subprocess.run(["perf", "stat", "-x,", "-e", events, *command], check=True,
                          capture_output=True, encoding="utf-8", timeout=TIMEOUT)
    expected = {event: int(count)
                for count, event in re.findall(r"^(\d+),,([^,]+),", perf.stderr, re.MULTILINE)}
    assert len(expected) == 3
    assert dict(stat(engine, "-e", events, *command).totals("event", "count")) == expected


@pytest.mark.alone
@each_engine
def test_slices_add_up(engine):
    result = stat(engine, "-i", 100, "--period", "20ms", "-e", NAP,
                  "--", KNOWN, "sleeps", 100, 3000)
    found = result.objects("row")
    assert result.totals("event", "count") == {NAP: 100}
    assert all(sum(filter(None, row["slices"])) == row["values"]["count"] for row in found)
    assert max(len(row["slices"]) for row in found) == 5
    assert sum(bool(count) for row in found for count in row["slices"]) > 1


def test_slices_that_passed_while_kscope_was_stopped_are_not_called_empty():
    with running("stat", "--format", "json", "-i", "100s", "--period", "100ms", "-e", NAP,
                 "-t", threading.get_native_id()) as tool:
        stop(tool)
        for _ in range(10):
            time.sleep(0.05)
        tool.send_signal(signal.SIGCONT)
        wait_until(lambda: set(status_of(tool.pid, "State")) == {"S"}, "kscope to catch up")
        row, = interrupt(tool).clean().objects("row")
    assert [None] * 4 in [row["slices"][at:at + 4] for at in range(len(row["slices"]))]
    assert sum(filter(None, row["slices"])) == row["values"]["count"] >= 10


@each_engine
def test_perins_splits_a_task_by_thread(engine):
    result = stat(engine, "--perins", "-e", PPID, "--", KNOWN, "syscalls", 300, 3)
    assert [count for count in result.totals("tid", "count").values() if count] == [300] * 3


@each_engine
def test_perins_shows_idle_cpus_and_threads(engine):
    words = ["--perins", "-e", NEVER, "-i", 0, "--duration", "10ms"]
    by_cpu = stat(engine, *words).objects("row")
    assert len(by_cpu) == os.sysconf("SC_NPROCESSORS_ONLN")
    assert by_cpu[0]["key"] == {"cpu": 0, "event": NEVER}
    with started("sleep", 60) as sleeper:
        [row] = stat(engine, *words, "-p", sleeper.pid).objects("row")
    assert (row["key"]["tid"], row["values"]) == (sleeper.pid, {"count": 0})


@pytest.mark.alone
def test_instances_beyond_max_keys_are_reported():
    result = kscope_json("stat", "--perins", "--max-keys", 3, "--period", "10ms", "-i", "10s",
                         "-e", "syscalls:sys_enter_exit_group",
                         "--", "sh", "-c", "for i in 1 2 3 4 5; do sleep 0.05; done")
    shown = result.totals("tid", "count")
    unplaced = re.findall(r"(\d+) hits are in no row", result.stderr)
    assert len(shown) == 3
    assert shown.total() + sum(map(int, unplaced)) + result.summary["lost"] == 6


def test_text_has_a_line_for_each_event():
    result = kscope("stat", "-i", 0, "-e", f"{PPID},{NEVER}", "--", KNOWN, "syscalls", 1234)
    assert result.clean().stdout.splitlines()[1:] == ["sys_enter_getppid 1234 | total 1234",
                                                      "sys_enter_reboot     0 | total 0"]


@pytest.mark.parametrize("words, part", [
    (["--period", "300ms"], "does not divide"),
    (["--period", "2s"], "does not divide"),
    (["--period", "250"], "250ms"),
    (["--period", "1.5ms"], "whole number"),
    (["--period", "1ms", "-i", "2000"], "limit is 1000"),
    (["--period", "1ms", "-i", "0"], "-i 0"),
])
def test_bad_period_is_explained_before_the_command_starts(words, part):
    result = kscope("stat", "-e", PPID, *words, "--", "echo", "started")
    assert (result.status, result.stdout) == (2, "")
    assert part in result.stderr
