# SPDX-License-Identifier: GPL-2.0-only
"""A task that lives briefly is shown under the name that it gave itself, not its parent's."""

import os
import re
import shutil
import subprocess

import pytest

from harness import ENGINES, finish, kscope, kscope_json, running

engines = pytest.mark.parametrize("engine", ENGINES)
CPUS = sorted(os.sched_getaffinity(0))


@pytest.fixture
def brief(tmp_path):
    return shutil.copy("/bin/sleep", tmp_path / "brief")


def five_times(brief):
    return ["sh", "-c", f"for _ in 1 2 3 4 5; do {brief} 0.002; done; true"]


@engines
@pytest.mark.parametrize("words, key", [
    (["top", "-e", "raw_syscalls:sys_exit"], "pid"),
    (["syscalls", "--perins"], "tid"), (["task-state", "--perins"], "tid"),
    (["rundelay", "--perins"], "tid"),
    (["multi-trace", "-e", "raw_syscalls:sys_enter", "-e", "raw_syscalls:sys_exit", "--perins"],
     "tid")], ids=lambda value: value[0])
def test_every_row_of_a_child_has_the_name_of_its_program(engine, words, key, brief):
    rows = kscope_json(*words, "--engine", engine, "-i", 0, "--", *five_times(brief)).objects("row")
    threads = {(row["key"][key], row["labels"]["comm"]) for row in rows if key in row["key"]}
    assert sorted(name for _, name in threads) == ["brief"] * 5 + ["sh"]


@engines
def test_an_outlier_of_a_task_that_is_gone_has_its_name(engine, brief):
    text = kscope("task-state", "-S", "--than", "1ms", "--engine", engine, "--",
                  *five_times(brief)).stdout
    outliers = dict(re.findall(r"^task-state: (\d+) (\S+) ", text, re.M))
    assert "brief" in outliers.values() and "<...>" not in outliers.values()
    # A timer also fires in tasks that are not watched, and those may be gone.
    assert not set(re.findall(r"<\.\.\.> +(\d+)", text)) & set(outliers)


@pytest.mark.skipif(len(CPUS) < 2, reason="it takes two CPUs")
def test_a_task_that_ran_exec_on_a_cpu_that_is_not_watched_has_its_name(tmp_path):
    mover = shutil.copy(shutil.which("taskset"), tmp_path / "mover")
    event = 'syscalls:sys_exit_sched_setaffinity/comm=="mover"/'
    with running("trace", "--format", "json", "-C", CPUS[1], "-e", event) as tool:
        subprocess.run(["taskset", "-c", str(CPUS[0]), mover, "-c", str(CPUS[1]), "true"],
                       check=True)
        tool.terminate()
        assert [event["comm"] for event in finish(tool).objects("event")] == ["mover"]
