# SPDX-License-Identifier: GPL-2.0-only
"""oncpu and sched-migrate: where tasks ran, and how they moved."""

import os
import re
import sys
from pathlib import Path

import pytest

from harness import ENGINES, KNOWN, WORKLOADS, kscope, kscope_json, started

MS = 1_000_000
CPUS = sorted(os.sched_getaffinity(0))
two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")


def pinned(cpu):
    return {"preexec_fn": lambda: os.sched_setaffinity(0, {cpu})}


def rows_of(result, comm):
    return [row for row in result.objects("row") if row["labels"]["comm"] == comm]


def total_ns(rows):
    return sum(row["values"]["total_ns"] for row in rows)


@pytest.mark.alone
def test_a_command_runs_as_long_as_it_burns_and_where_it_is_pinned():
    result = kscope_json("oncpu", "-i", 50, "--", KNOWN, "burn", 200, **pinned(CPUS[-1])).clean()
    assert set(result.totals("cpu", "runs")) == {CPUS[-1]}
    # Time that the hypervisor steals is on the CPU, but is not CPU time.
    assert 195 * MS < total_ns(rows_of(result, "known")) < 300 * MS


@pytest.mark.alone
def test_sleeps_take_no_time():
    (row, ) = kscope_json("oncpu", "-i", 0, "--", KNOWN, "sleeps", 50, 4000,
                          **pinned(CPUS[0])).clean().objects("row")
    assert row["values"]["max_ns"] <= row["values"]["total_ns"] < 50 * MS


@pytest.mark.alone
def test_a_busy_cpu_adds_up_to_the_run_and_idle_never_appears():
    with started(KNOWN, "burn", 20_000, **pinned(CPUS[-1])) as spinner:
        result = kscope_json("oncpu", "-C", CPUS[-1], "-i", 100, "--duration", "500ms").clean()
    times = result.totals("tid", "total_ns")
    assert spinner.pid in times and min(times) > 0
    assert 450 * MS < sum(times.values()) < 700 * MS
    assert {row["interval"] for row in result.objects("row")} >= {0, 1, 2}


def test_only_comm_merges_threads_into_one_line():
    result = kscope("oncpu", "--only-comm", "--detail", "-i", 0, "--", KNOWN, "pingpong", 500)
    _, titles, line = result.clean().stdout.splitlines()
    assert titles.split() == ["COMM", "SUM(ms)", "RUNS", "CPU(ms/runs/longest)"]
    items = re.findall(r"\d+\([\d.]+/(\d+)/[\d.]+\)", line)
    assert line.split()[0] == "known"
    assert sum(map(int, items)) == int(line.split()[2]) > 1


@pytest.mark.alone
def test_a_cpu_has_one_line_with_its_longest_task_first():
    with started(KNOWN, "burn", 20_000, **pinned(CPUS[0])) as spinner:
        result = kscope("oncpu", "-C", CPUS[0], "--duration", "200ms", **pinned(CPUS[0])).clean()
    _, _, line = result.stdout.splitlines()
    times = [float(ms) for ms in re.findall(r":\d+\(([\d.]+)\)", line)]
    assert f"known:{spinner.pid}(" in line
    assert len(times) > 1 and times == sorted(times, reverse=True)


def sharing(level):
    """Whether the first two CPUs share their cache of this level, or of the last for None."""
    caches = {int((path / "level").read_text()): (path / "shared_cpu_map").read_text()
              for path in Path(f"/sys/devices/system/cpu/cpu{CPUS[0]}/cache").glob("index*")}
    mask = caches.get(level or max(caches), "0")
    return int(mask.replace(",", ""), 16) >> CPUS[1] & 1


@two_cpus
@pytest.mark.parametrize("engine", ENGINES)
def test_each_hop_is_one_migration(engine):
    (row, ) = kscope_json("sched-migrate", "--engine", engine, "--", WORKLOADS / "hop", 50,
                          *CPUS[:2], **pinned(CPUS[0])).clean().objects("row")
    assert row["values"] == {"migrations": 50, "same_llc": 50 * sharing(None),
                             "same_l2": 50 * sharing(2)}


@two_cpus
def test_filter_perins_and_detail_of_migrations():
    result = kscope_json("sched-migrate", "--filter", f"dest_cpu == {CPUS[1]}", "--perins",
                         "--detail", "--", WORKLOADS / "hop", 50, *CPUS[:2], **pinned(CPUS[0]))
    assert list(result.clean().totals("tid", "migrations").values()) == [25]
    assert len(result.objects("event")) == 25 * (not sharing(None))


@two_cpus
@pytest.mark.parametrize("engine", ENGINES)
def test_moving_another_task_is_not_a_migration_of_the_target(engine):
    with started(KNOWN, "burn", 20_000) as other:
        script = (f"import os\nfor i in range(20):"
                  f" os.sched_setaffinity({other.pid}, [{CPUS[:2]}[i % 2]])")
        result = kscope_json("sched-migrate", "--engine", engine, "--", sys.executable, "-c",
                             script, **pinned(CPUS[0])).clean()
    assert result.objects("row")[0]["values"]["migrations"] == 0


@pytest.mark.parametrize("words, message", [
    (["oncpu", "--prio", "99-0"], "runs backwards"),
    (["oncpu", "--filter", "prev_com == 1"], "did you mean prev_comm"),
    (["sched-migrate", "--filter", "pdi == 1"], "did you mean pid"),
    (["sched-migrate", "--filter", "pid == 1/,sched:sched_switch/"], "outside quotes"),
])
def test_bad_input_is_refused(words, message):
    result = kscope(*words)
    assert result.status == 2 and message in result.stderr
