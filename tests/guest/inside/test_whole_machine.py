# SPDX-License-Identifier: GPL-2.0-only
"""Runs that take the stacks of every process."""

from collections import Counter

import pytest

from harness import KNOWN, kscope_json, started, wait_until
from test_counters import CPUS, on_first_cpu
from test_manual import EXAMPLES, run_example, takes_every_stack


@pytest.mark.parametrize("script", list(filter(takes_every_stack, EXAMPLES)))
def test_example_runs(script, tmp_path):
    run_example(script, tmp_path)


def user_ticks(process):
    with open(f"/proc/{process.pid}/stat") as stat:
        return int(stat.read().split()[13])


def test_samples_name_a_process_that_was_already_running():
    with started(KNOWN, "burn", 100_000, 1) as target:
        wait_until(lambda: user_ticks(target) > 20, "the burn")
        events = kscope_json("profile", "-g", "-F", 99, "--exclude-kernel", "-N",
                             60).objects("event")
    leaves = Counter(event["stack"][0]["symbol"] for event in events if event["pid"] == target.pid)
    assert leaves["hot"] + leaves["warm"] >= 0.9 * leaves.total() > 0


def test_an_idle_cpu_is_not_sampled():
    result = kscope_json("profile", "--duration", "300ms")
    assert result.status == 0 and all(event["pid"] for event in result.objects("event"))


def test_hrtimer_knows_the_real_period_and_the_stack():
    with started(KNOWN, "syscalls", 10**12, preexec_fn=on_first_cpu):
        events = kscope_json("hrtimer", "-F", "50", "-C", CPUS[0], "-g", "--exclude-user", "-N",
                             "3", "period > 0").clean().objects("event")
    assert [event["fields"]["period_ns"] for event in events[1:]] == [
        after["time_ns"] - before["time_ns"] for before, after in zip(events, events[1:])]
    assert len(events) == 3 and all(event["stack"] for event in events)
