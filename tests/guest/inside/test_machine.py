# SPDX-License-Identifier: GPL-2.0-only
"""Targets on both older kernels, and those that need the machine changed."""

import contextlib
import os
from pathlib import Path

import pytest

from gated import gated, release
from harness import ENGINES, GETPPID, KNOWN, finish, kscope_json, running

EVENT, COUNT = "syscalls:sys_enter_getppid", "sys_enter_getppid"
CGROUPS = Path("/sys/fs/cgroup")
engines = pytest.mark.parametrize("engine", ENGINES)


def watch(engine, *words):
    return running("top", "--format", "json", "--engine", engine, "-i", 0, "-e", EVENT, *words)


@engines
@pytest.mark.parametrize("how", [[], ["--ptrace"]])
def test_short_lived_threads_are_all_counted(engine, how):
    result = kscope_json("top", "--engine", engine, "-e", "raw_syscalls:sys_enter//key=id/", *how,
                         "--", KNOWN, "churn", 100, 50).clean()
    assert result.totals("id", "sys_enter")[GETPPID] == 5000


@engines
def test_attach_covers_old_threads_new_threads_and_children(engine):
    with gated("family", 100, 3) as target, watch(engine, "-p", target.pid) as tool:
        assert release(target) == 700
        assert sorted(finish(tool).clean().totals("pid", COUNT).values()) == [100] * 7


@engines
def test_each_wakeup_of_a_sleeper_counts_once(engine):
    result = kscope_json("top", "--engine", engine, "-e", 'sched:sched_waking/comm=="known"/', "--",
                         KNOWN, "sleeps", 30, 20_000).clean()
    # Loading the program over 9p may sleep too.
    assert 30 <= result.summary["events"] < 60


@engines
def test_each_threads_exit_is_seen(engine):
    result = kscope_json("top", "--engine", engine, "-e", "sched:sched_process_exit", "--",
                         KNOWN, "churn", 1, 20).clean()
    assert list(result.totals("pid", "sched_process_exit").values()) == [1] * 21


def test_delivered_plus_lost_is_what_happened():
    result = kscope_json("trace", "-e", EVENT, "-m", 1, "--", KNOWN, "syscalls", 5000, 2)
    assert len(result.objects("event")) + result.summary["lost"] == 10_000


@pytest.fixture(scope="module")
def cgroups():
    names = ["web", "web/inner", "db1", "db2"]
    # Until something is written here, the kernel leaves perf_event out of new cgroups.
    (CGROUPS / "cgroup.subtree_control").write_text("+pids")
    for name in names:
        (CGROUPS / name).mkdir()
    yield names
    for name in reversed(names):
        (CGROUPS / name).rmdir()


@pytest.mark.parametrize("engine, profiler", [("ring", "top"), ("bpf", "top"), ("auto", "stat")])
@pytest.mark.parametrize("chosen, calls", [("web,/web/inner/", 11), ("^db[0-9]$", 1100)])
def test_cgroups_cover_their_descendants_once(cgroups, engine, profiler, chosen, calls):
    with contextlib.ExitStack() as stack:
        targets = [stack.enter_context(gated("nervous", 10**i)) for i in range(len(cgroups))]
        for name, target in zip(cgroups, targets):
            (CGROUPS / name / "cgroup.procs").write_text(str(target.pid))
        with running(profiler, "--format", "json", "--engine", engine, "-e", EVENT, "--cgroups",
                     chosen) as tool:
            for target in targets:
                release(target)
            tool.terminate()
            assert finish(tool).clean().summary["events"] == calls


@engines
def test_a_sparse_list_of_online_cpus(engine):
    online = Path("/sys/devices/system/cpu/cpu1/online")
    online.write_text("0")
    try:
        with gated("nervous", 25, preexec_fn=lambda: os.sched_setaffinity(0, {2})) as target, \
                watch(engine, "--perins") as tool:
            release(target)
            tool.terminate()
            rows = finish(tool).clean().objects("row")
    finally:
        online.write_text("1")
    assert [(row["key"]["cpu"], row["values"][COUNT])
            for row in rows if row["key"]["pid"] == target.pid] == [(2, 25)]
