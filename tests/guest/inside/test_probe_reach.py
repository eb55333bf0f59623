# SPDX-License-Identifier: GPL-2.0-only
"""The relay reads the kernel's own structures, and older kernels swap the events of relatives."""

import signal

import pytest

import test_probe_threads
from harness import KSCOPE, finish, running, started
from test_machine import CGROUPS, cgroups  # noqa: F401
from test_probe_threads import (  # noqa: F401
    CROWD, test_arguments_results_and_filters_work_after_the_first_thread_has_left,
    test_other_processes_of_the_same_program_get_no_breakpoint)
from test_usdt import MARKED


def test_every_thread_and_child_is_timed():
    test_probe_threads.test_calls_counts_every_thread_and_child(["--latency"])


def test_children_that_take_turns_on_a_cpu_keep_their_breakpoints():
    with started("taskset", "-c", 0, KSCOPE, "stat", "--format", "json", "-e",
                 f"uprobe:step@{CROWD}", "--", CROWD, "siblings") as tool:
        assert finish(tool).clean().summary["events"] == 1000


@pytest.mark.wide
@pytest.mark.parametrize("target, rounds", [(["--cgroups", "db1,db2"], 3), ([], 7)],
                         ids=["cgroups", "machine"])
def test_a_widened_argument_is_read_without_a_task_target(cgroups, target, rounds):  # noqa: F811
    with running("trace", "--format", "json", "-e", f"usdt:mixed@{MARKED}", *target) as tool:
        for name, count in ("db1", 1), ("db2", 2), ("web", 4):
            with started("sh", "-c", f"echo $$ >{CGROUPS / name}/cgroup.procs && "
                         f"exec {MARKED} {count}") as process:
                finish(process).clean()
        tool.send_signal(signal.SIGINT)
        values = [event["fields"]["arg1"] for event in finish(tool).clean().objects("event")]
    assert (len(values), values.count(-70000)) == (2 * rounds, rounds)
