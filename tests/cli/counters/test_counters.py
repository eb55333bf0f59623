# SPDX-License-Identifier: GPL-2.0-only
"""percpu-stat, hrcount, hrtimer and event-care, against workloads with known counts."""

import json
import os
import signal
import subprocess

import pytest

from constructed_pmus import CPUS, tour
from harness import KNOWN, Result, interrupt, kscope, kscope_json, running, stop

INHERITS_COUNTS = tuple(map(int, os.uname().release.split(".")[:2])) >= (6, 12)


def mine(call, attributes=""):
    return f"syscalls:sys_enter_{call}/common_pid=={os.getpid()}/alias={call}/{attributes}"


def on_first_cpu():
    os.sched_setaffinity(0, CPUS[:1])


def make_calls(getsid, getpgid=0, cpu=CPUS[0]):
    os.sched_setaffinity(0, [cpu])
    try:
        for _ in range(getsid):
            os.getsid(0)
        for _ in range(getpgid):
            os.getpgid(0)
    finally:
        os.sched_setaffinity(0, CPUS)


def await_two_ticks(cpu):
    kscope("hrtimer", "-C", cpu, "--period", "50ms", "-N", "1", "1").clean()


def test_percpu_stat_counts_what_stat_counts():
    command = ["-i", "0", "--", KNOWN, "syscalls", "5000"]
    result = kscope_json("percpu-stat", "--syscalls", *command).clean()
    expected = kscope_json("stat", "-e", "raw_syscalls:sys_enter", *command).clean()
    assert sum(result.totals("cpu", "syscalls").values()) == expected.summary["events"] > 5000
    assert sum(result.totals("cpu", "minor_faults").values()) > 0


def test_percpu_stat_ends_its_text_with_the_sums():
    lines = kscope("percpu-stat", "-i", "0", "--", *tour(1)).clean().stdout.splitlines()
    titles, *rows, total = [line.split() for line in lines[1:]]
    assert titles[:3] == ["[CPU]", "csw", "cpu-mig"] and "syscalls" not in titles
    assert total == ["[ALL]", *(str(sum(map(int, column))) for column in list(zip(*rows))[1:])]
    assert int(total[titles.index("cpu-mig")]) >= len(CPUS) - 1


@pytest.mark.alone
def test_hrcount_loses_no_hit_and_keeps_to_each_events_cpus():
    events = f"{mine('getpgid', f'cpus={CPUS[-1]}/')},{mine('getsid')}"
    with running("hrcount", "--format", "json", "-e", events, "--period", "50ms", "-i", "100",
                 "--perins") as tool:
        # Each CPU's counts have to come through ticks as well as through the last reading.
        for cpu in CPUS[0], CPUS[-1]:
            make_calls(3000, 70, cpu)
            await_two_ticks(cpu)
            make_calls(1, 0, cpu)
        result = interrupt(tool).clean()
    assert result.totals("event", "count") == {"getsid": 6002, "getpgid": 70 if CPUS[1:] else 140}
    assert result.totals("cpu", "count")[CPUS[0]] == (3001 if CPUS[1:] else 6142)
    assert all(sum(row["slices"]) == row["values"]["count"] for row in result.objects("row"))


@pytest.mark.alone
def test_hrcount_slices_stay_true_while_kscope_is_stopped():
    with running("hrcount", "--format", "json", "-C", CPUS[0], "--period", "50ms", "-i", "100",
                 "-e", "syscalls:sys_enter_clock_nanosleep/comm==\"known\"/") as tool:
        stop(tool)
        subprocess.run([KNOWN, "sleeps", "20", "20000"], preexec_fn=on_first_cpu, check=True,
                       stderr=subprocess.DEVNULL)
        tool.send_signal(signal.SIGCONT)
        rows = interrupt(tool).clean().objects("row")
    slices = [count for row in rows for count in row["slices"]]
    assert sum(slices) >= 20 and sum(map(bool, slices)) >= 3
    assert [row["interval"] for row in rows] == list(range(len(rows)))
    assert {len(row["slices"]) for row in rows[:-1]} == {2}


@pytest.mark.alone
def test_hrtimer_prints_the_ticks_for_which_the_condition_is_not_zero():
    with running("hrtimer", "--format", "json", "-e", mine("getsid"), "-C", CPUS[0], "--period",
                 "50ms", "--duration", "60s", "getsid ? 7 : period < 0") as tool:
        await_two_ticks(CPUS[0])  # the first one only begins a slice
        make_calls(1000)
        seen = []
        while sum(seen) < 1000:
            seen.append(json.loads(tool.stdout.readline())["fields"]["getsid"])
        assert interrupt(tool).status == 0
    assert sum(seen) == 1000 and 0 not in seen


@pytest.mark.parametrize("words, complaint", [
    (["hrcount", "--period", "30ms"], "does not divide"),
    (["hrcount", "--period", "100", "-i", "1"], "would drop ticks"),
    (["hrcount", "--", "true"], "whole CPUs"),
    (["hrcount", "-g"], "no stacks"),
    (["hrcount", "-e", "sched:sched_wakeup/pid+1==2/"], "cannot apply the filter"),
    (["hrtimer"], "'sched_switch==0'"),
    (["hrtimer", "sched_swich"], "did you mean sched_switch?"),
    (["hrtimer", "-e", "profile", "1"], "cannot count a profiler"),
    (["event-care", "-e", "sched:sched_wakeup/pid+1==2/"], "cannot apply the filter"),
    (["event-care", "-e", "sched:sched_stat_runtime"], "nanoseconds"),
])
def test_usage_errors(words, complaint):
    result = kscope(words[0], "-e", "sched:sched_switch", *words[1:])
    assert result.status == 2 and complaint in result.stderr


@pytest.mark.parametrize("follow", ["--inherit", "--ptrace"])
def test_event_care_finds_nothing_amiss_among_threads(follow):
    result = kscope_json("event-care", "-e", "syscalls:sys_enter_getppid", follow, "--", "sh", "-c",
                         f"{KNOWN} syscalls 3000 & {KNOWN} syscalls 3000; wait")
    if follow == "--inherit" and not INHERITS_COUNTS:
        assert result.status == 1 and "--ptrace" in result.stderr
        return
    values = result.clean().objects("row")[0]["values"]
    assert values["samples"] >= 6000 and (values["lost"], values["out_of_order"]) == (0, 0)


def test_event_care_finds_as_many_lost_as_the_kernel_counted():
    lines = []

    def drain(tool):
        """A line of stdin is answered only after the rings were read."""
        tool.stdin.write("mark\n")
        tool.stdin.flush()
        lines.append(tool.stdout.readline())
        while json.loads(lines[-1])["type"] != "marker":
            lines.append(tool.stdout.readline())

    # On a whole CPU, the forks and exits of other tasks could fill so small a ring.
    with running("event-care", "--format", "json", "-e", mine("getsid"), "-m", "1",
                 "-t", os.getpid(), stdin=subprocess.PIPE) as tool:
        make_calls(1)
        drain(tool)
        stop(tool)
        make_calls(1000)
        tool.send_signal(signal.SIGCONT)
        drain(tool)
        make_calls(2)
        tool.send_signal(signal.SIGINT)
        result = Result(0, "".join(lines) + tool.stdout.read(), "")
    lost = 1003 - result.totals("event", "samples")["getsid"]
    assert result.totals("event", "lost")["getsid"] == result.summary["lost"] == lost > 0
    assert [event["fields"] for event in result.objects("event")] == [{"lost": lost}]


@pytest.mark.parametrize("profiler", ["percpu-stat", "hwstat", "llcstat", "cpu-util", "split-lock"])
def test_a_profiler_that_sees_no_events_refuses_to_stop_after_some(profiler):
    result = kscope(profiler, "-N", 3)
    assert result.status == 2 and "--duration, not -N" in result.stderr
