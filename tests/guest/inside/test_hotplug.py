# SPDX-License-Identifier: GPL-2.0-only
"""CPUs come and go, and pids are reused: the count is right, or a gap says why not."""

import os
from pathlib import Path

import pytest

from gated import gated, release
from harness import ENGINES, KNOWN, finish, running, wait_until
from pids import run_with_pid

EVENT = "syscalls:sys_enter_getppid"
ONLINE = Path("/sys/devices/system/cpu/cpu1/online")


def watch(engine, *words):
    return running("top", "--format", "json", "--engine", engine, "-i", 0, "-e", EVENT, *words)


@pytest.fixture(autouse=True)
def back_online():
    yield
    ONLINE.write_text("1")


def is_watched(tool):
    """Whether kscope has read every uevent, and waits in its loop again."""
    sockets = {os.readlink(link) for link in Path(f"/proc/{tool.pid}/fd").glob("*")
               if link.exists()}
    rows = [line.split() for line in Path("/proc/net/netlink").read_text().splitlines()[1:]]
    return (all(row[4] == "0" for row in rows if f"socket:[{row[9]}]" in sockets) and
            "poll" in Path(f"/proc/{tool.pid}/wchan").read_text())


def bring_back(tool):
    ONLINE.write_text("0")
    ONLINE.write_text("1")
    wait_until(lambda: is_watched(tool), "kscope to take the CPU in")


def count_on_returned_cpu(engine, offline_first, choose):
    ONLINE.write_text("0" if offline_first else "1")
    with gated("nervous", 25) as target, watch(engine, *choose(target)) as tool:
        ONLINE.write_text("0")
        ONLINE.write_text("1")
        os.sched_setaffinity(target.pid, {1})
        release(target)
        tool.terminate()
        result = finish(tool)
    assert result.status == 0
    return result.totals("pid", "sys_enter_getppid")[target.pid], result.summary["gaps"]


@pytest.mark.parametrize("offline_first", [False, True])
@pytest.mark.parametrize("by_pid", [False, True])
@pytest.mark.parametrize("engine", ENGINES)
def test_a_cpu_that_comes_online_is_counted_or_named(engine, by_pid, offline_first):
    count, gaps = count_on_returned_cpu(engine, offline_first,
                                        lambda target: ["-p", target.pid] if by_pid else [])
    if engine == "bpf" or (by_pid and not offline_first):
        assert (count, gaps) == (25, [])
    else:
        assert {gap.split(" during")[0] for gap in gaps} == {"CPU 1 came online"}


@pytest.mark.parametrize("offline_first", [False, True])
def test_a_cpu_that_has_come_and_gone_by_the_report_is_named(offline_first):
    ONLINE.write_text("0" if offline_first else "1")
    with watch("ring") as tool:
        for state in "010":
            ONLINE.write_text(state)
        tool.terminate()
        gaps = finish(tool).summary["gaps"]
    assert {gap.split(" during")[0] for gap in gaps} == {"CPU 1 came online"}


@pytest.mark.parametrize("offline_first", [False, True])
@pytest.mark.parametrize("words", [pytest.param(["stat"], marks=pytest.mark.wide),
                                   ["top", "--engine", "ring"]], ids=lambda words: words[0])
def test_whole_cpus_take_in_one_that_comes_online(words, offline_first):
    ONLINE.write_text("0" if offline_first else "1")
    with gated("nervous", 25) as target, running(
            *words, "--format", "json", "-i", 0,
            "-e", f"{EVENT}/common_pid=={target.pid}/") as tool:
        for _ in range(2):
            bring_back(tool)
        os.sched_setaffinity(target.pid, {1})
        release(target)
        tool.terminate()
        summary = finish(tool).summary
    assert summary["events"] == 25
    assert summary["gaps"] == [
        "CPU 1 came online during the run, and its first moments were missed"]


def test_a_task_has_its_stacks_on_a_cpu_that_comes_back():
    with gated("nervous", 25) as target, running(
            "trace", "--format", "json", "-g", "-e", EVENT, "-p", target.pid) as tool:
        bring_back(tool)
        os.sched_setaffinity(target.pid, {1})
        release(target)
        tool.terminate()
        summary = finish(tool).summary
    assert (summary["stacks"], summary["cut_stacks"]) == (25, 0)


def test_bpf_sends_stacks_from_a_cpu_that_comes_online():
    ONLINE.write_text("0")
    with gated("nervous", 25) as target, running(
            "top", "--format", "json", "--engine", "bpf", "-i", 0, "-g", "--no-user-callchain",
            "-e", "sched:sched_process_exit") as tool:
        ONLINE.write_text("1")
        wait_until(lambda: is_watched(tool), "kscope to take the CPU in")
        os.sched_setaffinity(target.pid, {1})
        release(target)
        target.wait()
        tool.terminate()
        result = finish(tool).clean()
    assert result.totals("pid", "sched_process_exit")[target.pid] == 1


@pytest.mark.parametrize("engine", ENGINES)
def test_a_cpu_that_was_not_chosen_stays_out_when_it_comes_online(engine):
    assert count_on_returned_cpu(engine, True, lambda _: ["-C", "0,2"]) == (0, [])


def test_the_ring_does_not_count_a_stranger_that_gets_a_target_s_pid():
    with gated("nervous", 10) as first, gated("nervous", 100) as last, \
            watch("ring", "-p", f"{first.pid},{last.pid}") as tool:
        release(first)
        finish(first)
        run_with_pid(first.pid, KNOWN, "syscalls", 1000, 2)
        release(last)
        assert finish(tool).clean().summary["events"] == 110
