# SPDX-License-Identifier: GPL-2.0-only
"""syscalls, on workloads whose calls are known."""

import os
import platform
import re
import signal
from pathlib import Path

import pytest

from harness import (ENGINES, GETPPID, KNOWN, WORKLOADS, finish, kscope, kscope_json, running,
                     started, wait_until)

TIMED = WORKLOADS / "timed"
ENTER, EXIT = "raw_syscalls:sys_enter", "raw_syscalls:sys_exit"
each_engine = pytest.mark.parametrize("engine", ENGINES)


def syscalls(engine, *words):
    result = kscope_json("syscalls", "--engine", engine, *words).clean()
    assert result.summary["engine"] == engine
    return result


def rows(result, name):
    return [row for row in result.objects("row") if row["key"].get("syscall") == name]


def totals(result, name):
    return tuple(sum(row["values"][value] for row in rows(result, name))
                 for value in ("calls", "errors"))


@each_engine
def test_every_call_of_every_short_lived_thread_is_paired(engine):
    result = syscalls(engine, "-i", 20, "-m", 8192, "--", KNOWN, "churn", 1000, 100)
    assert totals(result, "getppid") == (100000, 0)
    assert not any(result.summary["unpaired"].values())
    assert not rows(result, "exit") and not rows(result, "exit_group")


@each_engine
def test_perins_gives_each_thread_its_calls_and_name(engine):
    found = rows(syscalls(engine, "--perins", "--", KNOWN, "syscalls", 500, 4), "getppid")
    assert [(row["values"]["calls"], row["labels"]["comm"]) for row in found] == [
        (500, "known")] * 4
    assert len({row["key"]["tid"] for row in found}) == 4


@each_engine
def test_failing_calls_give_exact_errors(engine):
    result = syscalls(engine, "--", TIMED, "fail", 700)
    assert totals(result, "getpgid") == (2100, 700)
    assert totals(result, "syscall_-1") == (700, 700)


@each_engine
def test_sleeps_last_at_least_as_long_as_was_asked(engine):
    [row] = rows(syscalls(engine, "--hist", "--", KNOWN, "sleeps", 100, 5000), "clock_nanosleep")
    values = row["values"]
    assert values["calls"] == 100
    assert 5e6 <= values["min_ns"] <= values["p50_ns"] <= values["p99_ns"] <= values["max_ns"]
    assert values["p50_ns"] < 25e6
    assert 100 * values["min_ns"] <= values["total_ns"] <= 100 * values["max_ns"]
    assert sum(bucket["count"] for bucket in row["hist"]) == 100
    assert row["hist"][0]["from_ns"] <= values["min_ns"] <= row["hist"][0]["to_ns"]
    assert row["hist"][-1]["from_ns"] <= values["max_ns"] <= row["hist"][-1]["to_ns"]


@each_engine
def test_sigreturn_is_counted_and_does_not_fail(engine):
    result = syscalls(engine, "--", TIMED, "signals", 50)
    assert totals(result, "rt_sigsuspend") == (50, 50)
    assert totals(result, "rt_sigreturn") == (50, 0)


@each_engine
def test_an_execve_that_changes_the_threads_id_is_paired(engine):
    result = syscalls(engine, "--", TIMED, "thread-exec")
    assert totals(result, "execve") == (1, 0)
    assert result.summary["unpaired"]["never_ended"] == 0


@each_engine
def test_32_bit_calls_have_their_own_names(engine):
    if platform.machine() != "x86_64":
        pytest.skip("the workload is x86 code")
    if kscope("stat", "-e", ENTER, "--", WORKLOADS / "compat").status:
        pytest.skip("this kernel runs no 32-bit programs")
    result = syscalls(engine, "--", WORKLOADS / "compat")
    assert result.totals("syscall", "calls") == {"compat_getppid": 10, "compat_umask": 1}


@each_engine
def test_filter_chooses_tasks_by_name(engine, tmp_path):
    name = f"f{os.getpid()}\"{engine}"
    (tmp_path / name).symlink_to(KNOWN)
    script = f"'{tmp_path / name}' syscalls 300; {KNOWN} syscalls 7"
    for names, calls in (f"none,{name}", 300), (name[:-1] + "?", 300), (f"kn*,{name}", 307):
        result = syscalls(engine, "--filter", names, "--", "sh", "-c", script)
        assert totals(result, "getppid") == (calls, 0)


@each_engine
@pytest.mark.parametrize("words", [
    ["syscalls", "-e", ENTER, "-e", EXIT, "-k", "common_pid", "--order"],
    ["syscalls", "-e", f"{ENTER}/id=={GETPPID}/"],
    ["syscalls", "-e", ENTER, "-e", f"{EXIT}/id=={GETPPID}/"],
    ["multi-trace", "-e", ENTER, "-e", EXIT, "--impl", "syscalls"],
])
def test_the_long_forms_give_the_same(engine, words):
    result = kscope_json(*words, "--engine", engine, "--", KNOWN, "syscalls", 1000).clean()
    assert totals(result, "getppid") == (1000, 0)


@each_engine
def test_a_hang_is_listed_at_exit(engine):
    with started(TIMED, "hang", stdin=-1) as target:
        with running("syscalls", "--format", "json", "--engine", engine, "-p", target.pid,
                     "--than", "1us") as process:
            print(file=target.stdin, flush=True)
            target.stdout.readline()
            wait_until(lambda: ") S " in Path(f"/proc/{target.pid}/stat").read_text())
            process.send_signal(signal.SIGINT)
            result = finish(process).clean()
    [row] = [row for row in result.objects("row") if row["table"] == "overdue"]
    assert row["key"] in ({"tid": target.pid, "start": name} for name in ("pause", "ppoll"))
    assert row["labels"]["comm"] == "timed" and 1000 < row["values"]["age_ns"] < 60e9
    assert result.summary["unpaired"]["never_ended"] == 1


def test_text_has_microseconds_and_the_number():
    lines = kscope("syscalls", "--", TIMED, "fail", 10).clean().stdout.splitlines()
    assert lines[1].split() == "syscall calls total(us) min(us) avg(us) max(us) err".split()
    assert any(re.fullmatch(r"getpgid\(\d+\) +30( +\d+\.\d{3}){4} +10", line) for line in lines)


@pytest.mark.parametrize("words, reason", [
    (["-e", "sched:sched_switch"], "leave sched:sched_switch out"),
    (["-e", ENTER, "-e", ENTER], f"leave {ENTER} out"),
    (["-k", "id"], "paired by thread"),
    (["-k", "prev_pid"], "have no 'prev_pid'"),
    (["--filter", "a,,b"], "empty name"),
    (["--filter", "systemd-journald"], "give 'systemd-journal'"),
])
def test_bad_input_is_refused_with_the_reason(words, reason):
    result = kscope("syscalls", *words, "--", "true")
    assert result.status == 2 and reason in result.stderr
