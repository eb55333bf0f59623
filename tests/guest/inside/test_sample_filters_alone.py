# SPDX-License-Identifier: GPL-2.0-only
"""The sample filters on both older kernels, and with a CPU that nothing else uses."""

import test_sample_filters as anywhere
from test_sample_filters import (  # noqa: F401 (the tests among these run again here)
    MANY, rivals, share_kept, test_a_pid_is_that_of_the_namespace_that_kscope_is_in,
    test_a_task_that_wakes_its_successor_is_due_to_give_way,
    test_an_excluded_process_loses_all_its_threads)


def test_policy_and_priority_select_tasks(tmp_path):
    anywhere.test_policy_and_priority_select_tasks(
        tmp_path, "--prio 0-120 --sched_policy 0", {"normal"})


def test_a_lone_spinner_has_the_queue_to_itself_and_interrupts_on():
    assert share_kept("--nr_running_min", 1, "--nr_running_max", 1, "--irqs_disabled=0",
                      "--tif_need_resched=0") > MANY


def test_the_run_queue_is_counted_exactly():
    with rivals(2):
        assert share_kept("--nr_running_min", 3, "--nr_running_max", 3) > MANY
        assert share_kept("--nr_running_max", 2) < 0.05
