# SPDX-License-Identifier: GPL-2.0-only
"""Exact counts of switches and wake-ups. Some kernels omit a few of those; the guests' do not."""

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from gated import status_of
from harness import ENGINES, KNOWN, finish, kscope_json, running, started, wait_until
from test_detail import stories
from test_rundelay import SWITCH, waits
from test_task_state import MS, by_state, folded, pinned, python, rows, states

CPU = 1
engines = pytest.mark.parametrize("engine", ENGINES)
# With stacks, task-state counts the intervals of the programs that time waits.
ways = pytest.mark.parametrize("way", [*(f"--engine={engine}" for engine in ENGINES), "-g"])


class Shell:
    """A process that sleeps exactly once after each command, and the kernel's count of that."""

    def __init__(self, process):
        self.process = process
        self.pid = process.pid
        self.turn()

    def switches(self):
        return [int(status_of(self.pid, f"{kind}voluntary_ctxt_switches")[0])
                for kind in ("", "non")]

    def turn(self, command=":"):
        print(f"{command}; echo", file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "\n"
        # The kernel names a call only once the task has left its CPU. This one is read(0).
        wait_until(lambda: Path(f"/proc/{self.pid}/syscall").read_text().startswith("0 0x0 "))

    def turns(self, count):
        for _ in range(count):
            self.turn()

    def watch(self, play, *words):
        """The run's result, and the sleeps and preemptions during it."""
        before = self.switches()
        with running(*words, "-p", self.pid) as tool:
            play()
            tool.send_signal(signal.SIGINT)
            result = finish(tool).clean()
        return result, *(new - old for old, new in zip(before, self.switches()))

    def json(self, play, *words):
        return self.watch(play, *words, "--format", "json")

    def twenty(self, *words):
        return self.json(lambda: self.turns(20), *words)


@pytest.fixture
def shell():
    with started("nice", "-n", 7, "sh", stdin=subprocess.PIPE, **pinned(CPU)) as process:
        yield Shell(process)


@ways
def test_each_sleep_is_followed_by_a_wait_and_a_run(way, shell):
    result, slept, preempted = shell.twenty("task-state", way, "--no-user-callchain")
    # The last sleep has not ended.
    assert {state: values["calls"] for state, values in by_state(result).items()} == {
        "R": 20 + preempted, "S": 19, "RD": 20 + preempted}
    assert slept == 20


def test_task_state_counts_the_same_as_a_source(shell):
    result, *_ = shell.twenty("trace", "-e", "task-state/-S/")
    assert result.totals("state", "calls") == {"S": 19}


@engines
def test_a_new_threads_states_add_up_to_its_lifetime(engine):
    script = """
import _thread, os, sys, time
def live():
    born = time.monotonic_ns()
    for _ in range(10):
        time.sleep(0.01)
        sum(range(10_000))
    ended.extend([_thread.get_native_id(), time.monotonic_ns() - born])
ended, before = [], time.monotonic_ns()
_thread.start_new_thread(live, ())
while not ended or os.path.exists(f"/proc/self/task/{ended[0]}"):
    time.sleep(0.001)
print(*ended, time.monotonic_ns() - before, file=sys.stderr)
"""
    result = kscope_json("task-state", "--engine", engine, "--perins", *python(script))
    tid, inner_ns, outer_ns = map(int, result.stderr.split())
    assert inner_ns < sum(row["total_ns"] for row in by_state(result, tid).values()) < outer_ns + MS


@ways
def test_every_short_lived_thread_has_its_first_wait_and_last_run(way):
    result = states(way, "--perins", "--", KNOWN, "churn", 100, 50)
    tids = {row["key"]["tid"] for row in rows(result)}
    assert len(tids) == 51
    assert all({"R", "RD"} <= set(by_state(result, tid)) for tid in tids)


@engines
def test_two_spinners_wait_for_each_other_as_schedstat_says(engine):
    def stopped_figures():
        for spinner in spinners:
            spinner.send_signal(signal.SIGSTOP)
            wait_until(lambda: "signal" in Path(f"/proc/{spinner.pid}/wchan").read_text())
        return [list(map(int, Path(f"/proc/{spinner.pid}/schedstat").read_text().split()))
                for spinner in spinners]

    with contextlib.ExitStack() as stack:
        spinners = [stack.enter_context(started(KNOWN, "burn", 60_000, **pinned(CPU)))
                    for _ in range(2)]
        before = stopped_figures()
        with running("task-state", "--format", "json", "--engine", engine, "--perins", "-p",
                     ",".join(str(spinner.pid) for spinner in spinners)) as tool:
            for spinner in spinners:
                spinner.send_signal(signal.SIGCONT)
            time.sleep(0.5)
            after = stopped_figures()
            tool.send_signal(signal.SIGINT)
            result = finish(tool).clean()
    for spinner, old, new in zip(spinners, before, after):
        found = by_state(result, spinner.pid)
        assert found["R"]["calls"] == found["RD"]["calls"] == new[2] - old[2]
        # The scheduler has a clock of its own, which is coarse without a stable TSC.
        assert found["RD"]["total_ns"] == pytest.approx(new[1] - old[1], rel=0.15)
    waited_ns, ran_ns = (sum(by_state(result, spinner.pid)[state]["total_ns"]
                             for spinner in spinners) for state in ("RD", "R"))
    assert waited_ns > ran_ns / 2


@engines
def test_filter_follows_renames_in_both_directions(engine, shell):
    def play():
        for name, sleeps in ("other", 3), ("minea", 5), ("other", 7), ("mineb", 11), ("other", 1):
            shell.turn(f"printf {name} >/proc/$$/comm")
            shell.turns(sleeps - 1)

    result, *_ = shell.json(play, "task-state", "--engine", engine, "--filter", "nobody,mine*")
    assert by_state(result)["S"]["calls"] == 16


def one_long_sleep(shell):
    def play():
        shell.turns(2)
        time.sleep(1.1)
        shell.turns(2)
    return play


@engines
def test_than_prints_only_the_long_waits(engine, shell):
    result, *_ = shell.json(one_long_sleep(shell), "task-state", "--engine", engine, "-S", "--than",
                            "1s", "--hist")
    (pair, ), (left, woken) = result.objects("pair"), result.objects("event")
    assert (left["event"], woken["event"]) == ("sched:sched_switch", "sched:sched_wakeup")
    assert pair["delay_ns"] == by_state(result)["S"]["max_ns"] > 1090 * MS
    assert by_state(result)["S"]["than"] == 1


def test_with_than_the_graph_has_only_the_longer_waits(shell, tmp_path):
    path = tmp_path / "off.folded"
    with running("task-state", "--format", "json", "--than", "1s", "--export", path, "-p",
                 shell.pid) as tool:
        one_long_sleep(shell)()
        shell.process.stdin.close()
        result = finish(tool)
    assert [weight for _, weight in folded(path)] == [by_state(result)["S"]["max_ns"]]


def test_text_names_the_thread_that_waited(shell):
    result, *_ = shell.watch(lambda: shell.turns(2), "task-state", "-S", "--than", "1us")
    assert re.match(rf"task-state: {shell.pid} sh WAIT \d+\.\d+ ms\n.*prev_state=S.*\n.*_wakeup",
                    result.stdout)


@engines
def test_each_sleep_and_preemption_ends_in_a_run_delay(engine, shell):
    result, _, preempted = shell.twenty("rundelay", "--engine", engine)
    assert {(row["key"]["start"], row["key"]["end"]): row["values"]["calls"]
            for row in waits(result)} == {("sched:sched_wakeup", SWITCH): 20,
                                          **({(SWITCH, SWITCH): preempted} if preempted else {})}


@engines
def test_new_threads_have_a_run_delay_and_leave_nothing_behind(engine):
    result = kscope_json("rundelay", "--engine", engine, "--perins", "--",
                         KNOWN, "churn", 10, 100).clean()
    assert [row["values"]["calls"] for row in waits(result)
            if row["key"]["start"] == "sched:sched_wakeup_new"] == [1] * 100
    assert {row["labels"]["comm"] for row in waits(result)} == {"known"}
    assert result.summary["unpaired"]["never_ended"] == 0


@pytest.mark.parametrize("words, counted", [
    ([], True),
    (["--prio", 127 + os.nice(0)], True),
    (["--prio", "0-99"], False),
    (["--filter", 'prev_comm == "sh" || next_comm == "sh"'], True),
    (["--filter", 'next_comm == "sh"'], False),
], ids=["all", "its priority", "another priority", "both ends", "one end"])
def test_oncpu_counts_each_run_that_its_options_choose(words, counted, shell):
    result, _, preempted = shell.twenty("oncpu", *words)
    assert result.totals("cpu", "runs") == ({CPU: 20 + preempted} if counted else {})
    assert result.totals("cpu", "total_ns").total() > 0 if counted else not result.objects("row")
    assert words or result.summary["events"] == 2 * (20 + preempted)


def test_detail_follows_a_sleep_through_the_scheduler(shell):
    result, *_ = shell.json(lambda: shell.turns(6), "syscalls", "-e",
                            "raw_syscalls:sys_enter/id==0/", "-e", "sched:sched_switch//untraced/",
                            "-e", "sched:sched_wakeup//untraced/", "--than", "1us",
                            "--detail=samecpu")
    changes = [" ".join(item["task"] for item in story if "task" in item)
               for story in stories(result) if story[0]["type"] == "pair"]
    assert [marks.count("sleeping wakeup running") for marks in changes] == [1] * 5
