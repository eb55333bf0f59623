# SPDX-License-Identifier: GPL-2.0-only
"""rundelay, against workloads and the scheduler's own account."""

import os
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import ENGINES, KNOWN, finish, kscope, kscope_json, running, started, stop

SWITCH = "sched:sched_switch"
CPU = max(os.sched_getaffinity(0))
each_engine = pytest.mark.parametrize("engine", ENGINES)


def waits(result):
    return [row for row in result.objects("row") if row["table"] != "overdue"]


def by_thread(result, value):
    totals = Counter()
    for row in waits(result):
        totals[row["key"]["tid"]] += row["values"][value]
    return totals


def schedstat(process):
    """The time spent waiting and the number of waits, or zeroes if the kernel keeps none."""
    path = Path(f"/proc/{process.pid}/schedstat")
    return [int(word) for word in path.read_text().split()[1:]] if path.exists() else [0, 0]


def spinner():
    return started("sh", "-c", "while :; do :; done",
                   preexec_fn=lambda: os.sched_setaffinity(0, {CPU}))


@pytest.mark.alone
@each_engine
@pytest.mark.parametrize("words", [
    ["rundelay"],
    ["rundelay", "-e", f"sched:sched_wakeup*,{SWITCH}", "-e", SWITCH],
    ["multi-trace", "-e", f"sched:sched_wakeup*,{SWITCH}/!(prev_state&255)/key=prev_pid/",
     "-e", f"{SWITCH}//key=next_pid/", "-k", "pid"],
])
def test_two_spinners_on_one_cpu_wait_equally_and_as_schedstat_says(engine, words):
    with spinner() as first, spinner() as second:
        both = first, second
        for each in both:
            stop(each)
        before = [schedstat(each) for each in both]
        with running(*words, "--format", "json", "--engine", engine, "--perins",
                     "-p", f"{first.pid},{second.pid}") as process:
            for each in both:
                each.send_signal(signal.SIGCONT)
            time.sleep(0.6)
            for each in both:
                stop(each)
            process.send_signal(signal.SIGINT)
            result = finish(process).clean()
        after = [schedstat(each) for each in both]

    waited, calls = by_thread(result, "total_ns"), by_thread(result, "calls")
    assert set(waited) == {first.pid, second.pid}
    assert min(waited.values()) > 0.2e9
    assert waited[first.pid] == pytest.approx(waited[second.pid], rel=0.3)
    for each, old, new in zip(both, before, after):
        if new[1]:
            assert waited[each.pid] == pytest.approx(new[0] - old[0], rel=0.1)
            assert calls[each.pid] == pytest.approx(new[1] - old[1], rel=0.1, abs=2)


@pytest.mark.alone
@each_engine
def test_on_the_whole_machine_idle_never_appears_and_no_delay_is_negative(engine):
    began = time.monotonic_ns()
    result = kscope_json("rundelay", "--engine", engine, "--perins", "--duration", "300ms")
    assert result.status == 0 and waits(result)
    assert all(row["key"]["tid"] > 0 for row in result.objects("row"))
    for row in waits(result):
        assert 0 < row["values"]["min_ns"] <= row["values"]["max_ns"] < time.monotonic_ns() - began


@pytest.mark.alone
@each_engine
def test_filter_and_cpus_narrow_the_waits(engine, tmp_path):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it takes two CPUs")
    name = f"nap{os.getpid()}"
    (tmp_path / name).symlink_to(KNOWN)

    def names(cpu):
        result = kscope_json("rundelay", "--engine", engine, "--perins", "--filter", name,
                             "-C", cpu, "--duration", "200ms")
        assert result.status == 0
        return {row["labels"]["comm"] for row in waits(result)}

    with started(tmp_path / name, "sleeps", 100000, 1000,
                 preexec_fn=lambda: os.sched_setaffinity(0, {CPU})):
        assert names(CPU) == {name}
        assert names(min(os.sched_getaffinity(0))) == set()


@pytest.mark.parametrize("words, reason", [
    (["-e", "sched:sched_waking"], "sched:sched_waking//untraced/"),
    (["-e", f"{SWITCH}//key=prev_prio/"], "paired by thread"),
])
def test_bad_input_is_refused_with_the_reason(words, reason):
    result = kscope("rundelay", *words, "--", "true")
    assert result.status == 2 and reason in result.stderr
