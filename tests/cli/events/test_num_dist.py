# SPDX-License-Identifier: GPL-2.0-only
"""num-dist's figures against the values that a workload was given."""

import math
import random

import pytest

from harness import ENGINES, GETPPID, KNOWN, kscope, kscope_json
from seeks import OFFSET, SEEK, seeks

each_engine = pytest.mark.parametrize("engine", ENGINES)


def rows(engine, *words):
    return kscope_json("num-dist", "--engine", engine, *words).clean().objects("row")


@each_engine
@pytest.mark.parametrize("least", [0, -10**12])
def test_figures_match_the_sorted_values(engine, least):
    generator = random.Random(least)
    values = [generator.randint(least, 10**12) >> generator.randrange(40) for _ in range(2000)]
    [row] = rows(engine, "-e", f"{SEEK}num={OFFSET}/", *seeks(values))

    values.sort()
    assert row["key"] == {"event": "syscalls:sys_enter_lseek"}
    assert row["values"] == {
        "calls": 2000, "total": sum(values), "min": values[0], "max": values[-1],
        **{f"p{percent}": pytest.approx(values[math.ceil(20 * percent) - 1], rel=0.01)
           for percent in (50, 95, 99)}}


@each_engine
def test_text_keeps_the_order_of_events_and_the_sign_of_each(engine):
    events = f"{SEEK}num={OFFSET}/alias=signed/,{SEEK}num=(unsigned long)offset/"
    result = kscope("num-dist", "--engine", engine, "-e", events, *seeks([-8, 1])).clean()
    assert [line.split() for line in result.stdout.splitlines()[1:]] == [
        ["event", "calls", "total", "min", "avg", "p99", "max"],
        ["signed", "2", "-7", "-8", "-3", "1", "1"],
        ["sys_enter_lseek", *map(str, [2, 2**64 - 7, 1, (2**64 - 7) // 2, 2**64 - 8, 2**64 - 8])]]


@each_engine
def test_wrapped_total_is_reported(engine):
    result = kscope_json("num-dist", "--engine", engine, "-e", f"{SEEK}num={OFFSET}/",
                         *seeks([2**62] * 5))
    assert "wrapped" in result.stderr and len(result.summary["gaps"]) == 1


@each_engine
def test_perins_goes_by_thread_then_event(engine):
    event = f"raw_syscalls:sys_enter/id=={GETPPID}/"
    found = rows(engine, "--perins", "-e", f"{event}num=id/,{event}num=1/",
                 "--", KNOWN, "syscalls", 400, 2)
    tids = [row["key"]["tid"] for row in found]
    assert tids[0] == tids[1] < tids[2] == tids[3]
    assert [(row["key"]["event"], row["values"]["total"]) for row in found] == 2 * [
        ("raw_syscalls:sys_enter", 400 * GETPPID), ("raw_syscalls:sys_enter_2", 400)]


@pytest.mark.alone
@each_engine
def test_intervals_add_up_to_the_exact_count(engine):
    result = kscope_json("num-dist", "--engine", engine, "-i", 5, "-e",
                         "syscalls:sys_enter_clock_nanosleep//num=3/alias=nap/",
                         "--", KNOWN, "sleeps", 50, 2000).clean()
    assert result.totals("event", "total") == {"nap": 150}
    assert len(result.objects("row")) > 1


@pytest.mark.parametrize("num, than, printed", [
    (OFFSET, "5", [6, 2000]),
    (OFFSET, "-3", [-2, 5, 6, 2000]),
    (OFFSET, "1.5us", [2000]),
    ("(unsigned long)offset", "5", [-3, -2, 6, 2000]),
    ("(unsigned long)offset", "-1", [-3, -2, 5, 6, 2000]),
])
def test_than_compares_by_the_sign_of_the_expression(num, than, printed):
    result = kscope_json("num-dist", f"--than={than}", "-e", f"{SEEK}num={num}/",
                         *seeks([-3, -2, 5, 6, 2000]))
    assert sorted(event["fields"]["offset"] % 2**64 for event in result.objects("event")) == sorted(
        offset % 2**64 for offset in printed)
    assert result.objects("row")[0]["values"]["calls"] == 5


def test_than_rules_out_bpf():
    result = kscope("num-dist", "--engine", "bpf", "--than", 1, "-e", f"{SEEK}num=1/", "--", "true")
    assert result.status != 0 and "--than" in result.stderr


@pytest.mark.parametrize("words, part", [
    (["sched:sched_wakeup"], "sched:sched_wakeup//num="),
    (["sched:sched_wakeup//num=comm/"], "'comm' is text"),
    (["sched:sched_wakeup//num=pri/"], "prio"),
    (["sched:sched_wakeup//num=prio/", "--than", "1.5"], "'1.5'"),
    (["sched:sched_wakeup//num=prio/", "--than", "4k"], "'4k'"),
])
def test_bad_input_is_explained_before_the_command_starts(words, part):
    result = kscope("num-dist", "-e", *words, "--", "echo", "started")
    assert (result.status, result.stdout) == (2, "")
    assert part in result.stderr


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("number, bounds", [
    (0, (0, 0)), (1, (1, 1)), (63, (32, 63)), (64, (64, 127)), (255, (128, 255)),
    (256, (256, 511)), (-5, (-7, -4)), ("1ul<<60", (2**60, 2**61 - 1)),
])
def test_hist_has_a_bucket_for_each_power_of_two(engine, number, bounds):
    result = kscope_json("num-dist", "--engine", engine, "--hist", "-e",
                         f"syscalls:sys_enter_getppid//num={number}/", "--", KNOWN, "syscalls", 9)
    [row] = result.clean().objects("row")
    assert row["hist"] == [{"from": bounds[0], "to": bounds[1], "count": 9}]
