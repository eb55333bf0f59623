# SPDX-License-Identifier: GPL-2.0-only
"""syscalls counts the calls that seccomp or a tracer kept from the kernel, and no others."""

import os
import platform
import signal

import pytest

from harness import (ENGINES, KNOWN, KSCOPE, WORKLOADS, finish, kscope, kscope_json, started,
                     wait_until)

DENIED = WORKLOADS / "denied"
ENTER, EXIT = "raw_syscalls:sys_enter", "raw_syscalls:sys_exit"
GETPGID = {"x86_64": 121, "aarch64": 155}[platform.machine()]
pytestmark = pytest.mark.parametrize("engine", ENGINES)


def by_call(result):
    return {row["key"]["syscall"]: row["values"] for row in result.objects("row")
            if row["table"] == "syscalls"}


def calls(engine, *words):
    return by_call(kscope_json("syscalls", "--engine", engine, *words).clean())


def skipped(rows):
    return {name: values["skipped"] for name, values in rows.items() if values["skipped"]}


def test_denied_calls_are_errors_without_a_time(engine):
    rows = calls(engine, "--hist", "--than", "10s", "--", DENIED, "errno", 300)
    assert skipped(rows) == {"getpgid": 300}
    assert rows["getpgid"] == {
        "calls": 300, "errors": 300, "skipped": 300, "total_ns": 0, "than": 0,
        "min_ns": None, "p50_ns": None, "p95_ns": None, "p99_ns": None, "max_ns": None}


def test_they_share_a_row_with_those_that_ran(engine):
    row = calls(engine, "--perins", "--", DENIED, "mixed", 100)["getpgid"]
    assert (row["calls"], row["errors"], row["skipped"]) == (300, 100, 100)
    assert 0 < 200 * row["min_ns"] <= row["total_ns"]


@pytest.mark.parametrize("mode", ["trap", "emulated"])
def test_trapped_and_emulated_calls_count(engine, mode):
    assert skipped(calls(engine, "--", DENIED, mode, 20)) == {"getpgid": 20}


@pytest.mark.parametrize("words, expected", [
    (["-e", f"{ENTER}/id=={GETPGID}/"], {"getpgid": 10}),
    (["-e", f"{ENTER}/id!={GETPGID}/"], {}),
    (["-e", f"{EXIT}/ret<0/"], {"getpgid": 10}),
    (["-e", f"{EXIT}/ret>=0/"], {}),
    (["--filter", "denied"], {"getpgid": 10}),
    (["--filter", "sh"], {}),
])
def test_filters_hold_for_them(engine, words, expected):
    rows = calls(engine, *words, "--", "sh", "-c", f"{DENIED} mixed 10; true")
    assert skipped(rows) == expected


def test_text_has_the_column_only_when_there_are_some(engine):
    lines = kscope("syscalls", "--engine", engine, "--", DENIED, "errno", 7).clean().stdout
    assert lines.splitlines()[1].split()[-2:] == ["err", "skipped"]
    assert f"getpgid({GETPGID}) 7 0.000 - - - 7 7".split() in map(str.split, lines.splitlines())


def test_attaching_to_a_busy_process_and_leaving_it_skips_nothing(engine):
    with started(KNOWN, "syscalls", 10**10, 2) as target:
        wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/task")) > 1)
        with started(KSCOPE, "syscalls", "--format", "json", "--engine", engine, "-p", target.pid,
                     "-i", 20) as process:
            first = process.stdout.readline()
            process.send_signal(signal.SIGINT)
            rest = process.stdout.read()
            result = finish(process)
    result.stdout = first + rest
    assert {row["values"]["skipped"] for row in result.objects("row")
            if row["table"] == "syscalls"} == {0}
