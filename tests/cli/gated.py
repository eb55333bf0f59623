# SPDX-License-Identifier: GPL-2.0-only
"""Drives tests/workloads/gated.c, a target that waits until kscope has attached."""

import contextlib
import subprocess
from pathlib import Path

from harness import WORKLOADS, started


@contextlib.contextmanager
def gated(mode, calls, tasks=0, **options):
    with started(WORKLOADS / "gated", mode, calls, tasks, stdin=subprocess.PIPE,
                 **options) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def release(process):
    """Opens the gate, and returns the number of getppid calls that the target then made."""
    process.stdin.write("go\n")
    process.stdin.flush()
    return int(process.stdout.readline())


def status_of(pid, key):
    """A line of each thread's /proc status."""
    lines = []
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                lines += (task / "status").read_text().splitlines()
    return [line.split()[1] for line in lines if line.startswith(key + ":")]
