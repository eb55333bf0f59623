# SPDX-License-Identifier: GPL-2.0-only
"""The eBPF sample filters, on tasks whose state is known."""

import contextlib
import os
import shlex
from collections import Counter

import pytest

from harness import KNOWN, KSCOPE, WORKLOADS, finish, kscope, kscope_json, started

CPU = max(os.sched_getaffinity(0))
PINNED = ["taskset", "-c", CPU]
BURN_MS = 200
HZ = 499
# An emulated CPU misses many of its timer interrupts.
MANY = 0.2
BURN = [KNOWN, "burn", BURN_MS, 1]
SPIN = [KNOWN, "burn", 100000, 1]


def samples(*words):
    return kscope_json("profile", "-F", HZ, *words).clean().objects("event")


def share_kept(*words):
    """Of the samples that a burn is due."""
    kept = [event for event in samples(*words, "--", *PINNED, *BURN) if event["comm"] == "known"]
    return len(kept) / (HZ * BURN_MS / 1000)


@contextlib.contextmanager
def rivals(count):
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            stack.enter_context(
                started(*SPIN, preexec_fn=lambda: os.sched_setaffinity(0, [CPU])))
        yield


@pytest.mark.parametrize("words, expected", [
    ("--sched_policy 0", {"normal", "niced"}),
    ("--sched_policy 3", {"batch"}),
    ("--sched_policy 1", {"fifo"}),
    ("--sched_policy 2", set()),
    ("--prio 120", {"normal", "batch"}),
    ("--prio 0-89,127-139", {"fifo", "niced"}),
    ("--prio 0-88,90-119,121-126,128-139", set()),
    ("--prio 120-127 --sched_policy 0", {"normal", "niced"}),
    ("--prio 120 --sched_policy 0", {"normal"}),
])
def test_policy_and_priority_select_tasks(tmp_path, words, expected):
    renice = f"nice -n {-os.nice(0)}"
    tasks = {"normal": "", "niced": "nice -n 7", "batch": "chrt -b 0", "fifo": "chrt -f 10"}
    for name in tasks:
        (tmp_path / name).symlink_to(KNOWN)
    script = " && ".join(f"{renice} {how} {tmp_path / name} burn 30 1"
                         for name, how in tasks.items())
    seen = {event["comm"] for event in samples(*words.split(), "--", "sh", "-c", script)}
    assert seen & tasks.keys() == expected


def test_user_code_runs_with_interrupts_on():
    assert share_kept("--exclude-kernel", "--irqs_disabled=0") > MANY
    assert share_kept("--exclude-kernel", "--irqs_disabled") == 0


@pytest.mark.alone
def test_a_task_that_wakes_its_successor_is_due_to_give_way():
    def count(word):
        return len(samples("-F", 2000, word, "--", *PINNED, KNOWN, "pingpong", rounds))

    rounds = 5000 if os.environ.get("KSCOPE_GUEST") else 50000
    assert count("--tif_need_resched") >= 5
    assert count("--tif_need_resched=0") >= 5


@pytest.mark.alone
def test_a_spinning_task_is_seldom_due_to_give_way():
    assert share_kept("--tif_need_resched=0") > MANY
    assert share_kept("--tif_need_resched") < MANY


def test_the_run_queue_has_the_task_and_its_rivals():
    with rivals(2):
        assert share_kept("--nr_running_min", 3) > MANY
        assert share_kept("--nr_running_max", 2) < 0.05
        assert share_kept("--nr_running_min", 1000) == 0
        assert share_kept("--nr_running_min", 3, "--nr_running_max", 999) > MANY


def test_an_excluded_process_loses_all_its_threads():
    with started(WORKLOADS / "frames", "threads") as threads, started(*SPIN) as single:
        for excluded, kept in (threads, single), (single, threads):
            events = samples("-p", f"{threads.pid},{single.pid}", "--exclude_pid", excluded.pid,
                             "-N", 50)
            assert {event["pid"] for event in events} == {kept.pid}


def test_a_pid_is_that_of_the_namespace_that_kscope_is_in():
    spin = shlex.join(map(str, SPIN))
    script = (f"{spin} & a=$!; {spin} & echo $a $! >&2; "
              f"{KSCOPE} profile --format json -p $a,$! --exclude_pid $a -N 50")
    with started("unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-c", script) as shell:
        result = finish(shell)
    kept = int(result.stderr.split()[1])
    assert Counter(event["pid"] for event in result.objects("event")) == {kept: 50}


@pytest.mark.parametrize("words, message", [
    ("--prio 140", "not a priority"),
    ("--prio 1,,2", "not a priority"),
    ("--prio 1-", "not a priority"),
    ("--prio=-5", "not a priority"),
    ("--prio 99999999999999999999", "not a priority"),
    ("--prio 5,120-100", "runs backwards"),
    ("--prio 1:2", "expected a comma"),
    ("--sched_policy 4", "no policy 4"),
    ("--nr_running_min 3 --nr_running_max 2", "no sample meets"),
    ("--irqs_disabled=2", "irqs_disabled"),
])
def test_a_condition_that_means_nothing_is_refused(words, message):
    result = kscope("profile", *words.split(), "--", "true")
    assert result.status == 2
    assert message in result.stderr
