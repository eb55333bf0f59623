# SPDX-License-Identifier: GPL-2.0-only
"""task-state on known sleeps, runs and waits. Its exact counts are checked in a guest."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest

from harness import ENGINES, KNOWN, finish, kscope, kscope_json, running, started, wait_until

MS = 1_000_000
CPUS = sorted(os.sched_getaffinity(0))
engines = pytest.mark.parametrize("engine", ENGINES)


def states(*words, **options):
    return kscope_json("task-state", *words, **options).clean()


def rows(result, table="task-state"):
    return [row for row in result.objects("row") if row["table"] == table]


def by_state(result, tid=None):
    return {row["key"]["state"]: row["values"] for row in rows(result)
            if tid in (None, row["key"].get("tid"))}


def python(script):
    return ["--", sys.executable, "-c", script]


def pinned(cpu):
    return {"preexec_fn": lambda: os.sched_setaffinity(0, {cpu})}


def in_state(pid, letter):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] == letter


def folded(path):
    return [(line.rsplit(" ", 1)[0].split(";"), int(line.rsplit(" ", 1)[1]))
            for line in path.read_text().splitlines()]


@engines
def test_a_sleep_lasts_as_long_as_was_asked(engine):
    found = by_state(states("--engine", engine, "--", KNOWN, "sleeps", 100, 5000))
    assert found["S"]["calls"] <= 100 and 4.9 * MS < found["S"]["p50_ns"] < 6 * MS
    assert list(found)[0] == "R" and list(found)[-1] == "RD"


@pytest.mark.alone
@engines
def test_on_the_whole_machine_idle_never_appears_and_no_stay_outlasts_the_run(engine):
    began_ns = time.monotonic_ns()
    with started(KNOWN, "sleeps", 10_000, 1000) as sleeper:
        result = states("--engine", engine, "--perins", "--duration", "300ms")
    elapsed_ns = time.monotonic_ns() - began_ns
    assert by_state(result, sleeper.pid)["S"]["calls"] > 5
    for row in rows(result):
        assert row["key"]["tid"] > 0
        assert 0 < row["values"]["min_ns"] <= row["values"]["total_ns"] < elapsed_ns


@engines
@pytest.mark.parametrize("words, wanted, unwanted", [
    (["-S"], {"S"}, {"R", "D", "RD"}),
    (["-D"], {"D"}, {"R", "S", "RD"}),
    (["-S", "-D"], {"S", "D"}, {"R", "RD"}),
    (["--no-interruptible"], {"R", "D", "RD"}, {"S"}),
])
def test_options_choose_the_states(engine, words, wanted, unwanted):
    # The parent of a vfork() sleeps uninterruptibly.
    script = ("import os, time\nfor _ in range(10):\n"
              " os.posix_spawn('/bin/true', ['true'], {}); time.sleep(0.002)")
    found = set(by_state(states("--engine", engine, *words, *python(script))))
    assert wanted <= found and not unwanted & found


@engines
def test_a_wait_that_is_open_at_exit_is_listed(engine):
    with started("cat", stdin=-1) as reader:
        wait_until(lambda: in_state(reader.pid, "S"))
        with running("task-state", "--format", "json", "--engine", engine, "-p",
                     reader.pid) as tool:
            reader.send_signal(signal.SIGSTOP)
            wait_until(lambda: in_state(reader.pid, "T"))
            time.sleep(0.2)
            tool.send_signal(signal.SIGINT)
            (row, ) = rows(finish(tool).clean(), "overdue")
    assert row["key"] == {"tid": reader.pid, "start": "T"} and row["values"]["age_ns"] > 150 * MS


@pytest.mark.alone
def test_a_command_that_hangs_is_listed_when_time_is_up():
    (row, ) = rows(states("--duration", "500ms", "--", "sleep", 30), "overdue")
    assert row["key"]["start"] == "S" and row["labels"]["comm"] == "sleep"


@pytest.mark.alone
def test_cpus_choose_the_stays_on_them():
    if len(CPUS) < 2:
        pytest.skip("needs two CPUs")
    with started(KNOWN, "sleeps", 10_000, 1000, **pinned(CPUS[0])) as here, \
            started(KNOWN, "sleeps", 10_000, 1000, **pinned(CPUS[1])) as there:
        result = states("-C", CPUS[0], "--perins", "--duration", "200ms")
    assert {"R", "S", "RD"} <= set(by_state(result, here.pid))
    assert not by_state(result, there.pid)


@pytest.mark.alone
def test_the_off_cpu_graph_has_whole_stacks_and_all_the_waiting(tmp_path):
    path = tmp_path / "off.folded"
    found = by_state(states("-g", "--export", path, "--", KNOWN, "sleeps", 40, 5000))
    stacks = folded(path)
    napping = [(frames, weight) for frames, weight in stacks if "nap" in frames]
    assert all(frames[:2] == ["known", "_start"] and "main" in frames for frames, _ in napping)
    assert sum(weight for _, weight in napping) >= found["S"]["total_ns"]
    waited_ns = sum(row["total_ns"] for state, row in found.items() if state != "R")
    assert sum(weight for _, weight in stacks) == pytest.approx(waited_ns, rel=0.1)


@pytest.mark.parametrize("words, message", [
    (["task-state", "-S", "--no-interruptible"], "contradict"),
    (["task-state", "--filter", "a,,b"], "empty name"),
    (["blktrace"], "needs a disk"),
    (["blktrace", "-d", "/dev/null"], "character device"),
    (["blktrace", "-d", KNOWN], "not a block device"),
    (["blktrace", "-d", "nosuchdisk"], "cannot find the device /dev/nosuchdisk"),
    (["blktrace", "-d", "/dev/null", "--", "true"], "whole machine"),
])
def test_bad_input_is_refused(words, message):
    result = kscope(*words)
    assert result.status == 2 and message in result.stderr


def test_blktrace_says_that_a_file_in_this_directory_is_no_disk(tmp_path):
    (tmp_path / "f").touch()
    result = kscope("blktrace", "-d", "f", cwd=tmp_path)
    assert result.status == 2 and "f is not a block device" in result.stderr
