# SPDX-License-Identifier: GPL-2.0-only
"""Reuses the pid of a process that has exited."""

import subprocess
from pathlib import Path

import pytest

from harness import finish, started


def run_with_pid(pid, *command):
    """A kernel thread may take the pid first, and then keeps it."""
    Path("/proc/sys/kernel/ns_last_pid").write_text(str(pid - 1))
    with started(*command, stderr=subprocess.DEVNULL) as process:
        assert finish(process).status == 0
    if process.pid != pid and Path(f"/proc/{pid}").exists():
        pytest.skip("a kernel thread took the pid")
    assert process.pid == pid
