# SPDX-License-Identifier: GPL-2.0-only
"""Under a churn of processes, ever more work and keys take no more memory or descriptors.

SOAK_FORKS sets the size of a round; `make soak` raises it.
"""

import contextlib
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import SANITIZED, finish, running, started
from listening import listening

FORKS = int(os.environ.get("SOAK_FORKS", 200))
ROUNDS = 10
# kscope remembers this many processes that have exited, so the first round has to pass it.
REMEMBERED = 4096
# The allocator takes memory a megabyte at a time, and new stacks keep turning up for a while.
SLACK_KB = 5 * 1024
# The first sample in a library opens its debug file. A leak of one a round would add six.
SLACK_DESCRIPTORS = 4
# The heap stays as large as the busiest interval made it, and chance decides which that is.
BY_THREAD = ["--perins", "--max-keys", 512]


def stress(shell, forks):
    shell.stdin.write(f"stress-ng --quiet --fork 1 --fork-ops {forks} --pthread 1 --pthread-max 8 "
                      f"--pthread-ops {FORKS} --switch 1 --switch-ops {FORKS}; echo $?\n")
    shell.stdin.flush()
    return int(shell.stdout.readline())


def usage(pid):
    heap_kb = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
    return int(heap_kb), len(os.listdir(f"/proc/{pid}/fd"))


@pytest.mark.alone
@pytest.mark.skipif(SANITIZED, reason="the sanitizer holds freed memory back")
def test_memory_and_descriptors_stay_flat(tmp_path):
    runs = {
        "top": ["top", "-e", "raw_syscalls:sys_enter"],
        "top on the ring": ["top", "-e", "sched:sched_switch", "--engine", "ring"],
        "syscalls": ["syscalls", *BY_THREAD],
        "task-state": ["task-state", *BY_THREAD],
        "profile": ["profile", "-g", "-F", 999],
    }
    with contextlib.ExitStack() as stack:
        shell = stack.enter_context(started("sh", stdin=subprocess.PIPE, cwd=tmp_path))
        tools = {name: stack.enter_context(running(*words, "-i", 100, "-p", shell.pid,
                                                   stdout=subprocess.DEVNULL,
                                                   stderr=subprocess.DEVNULL))
                 for name, words in runs.items()}
        agent = stack.enter_context(listening("top", "-e", "sched:sched_process_exit", "-i", 100,
                                              "--max-series", 200, "-p", shell.pid))
        tools["agent"] = agent.process
        history = {name: [] for name in tools}
        statuses = []
        for forks in [REMEMBERED + FORKS] + [FORKS] * ROUNDS:
            statuses.append(stress(shell, forks))
            metrics = agent.text()
            for name, tool in tools.items():
                history[name].append(usage(tool.pid))
        for tool in tools.values():
            tool.terminate()
            assert finish(tool).status == 0
    # Even unwatched, stress-ng says that a stressor failed (2) once in a few hundred runs.
    assert set(statuses) <= {0, 2} and statuses.count(2) <= 2, statuses
    assert "sched_process_exit" in metrics
    print(*(f"{name}, in KB and descriptors: {each}" for name, each in history.items()), sep="\n")
    for name, each in history.items():
        heap_kb, descriptors = zip(*each)
        assert heap_kb[-1] <= heap_kb[1] + SLACK_KB, name
        # A /proc file or a client's socket may be open for the moment.
        assert min(descriptors[-3:]) <= max(descriptors[:3]) + SLACK_DESCRIPTORS, name
