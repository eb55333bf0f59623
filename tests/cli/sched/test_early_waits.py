# SPDX-License-Identifier: GPL-2.0-only
"""An off-CPU flame graph holds the waits that were going on when kscope attached."""

import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import finish, kscope, running, started, wait_until


def reading(process):
    wait_until(lambda: "pipe_read" in Path(f"/proc/{process.pid}/wchan").read_text(), "it to read")


def waits(path):
    """Each stack with its nanoseconds."""
    return {stack: int(ns) for stack, ns in (
        line.rsplit(" ", 1) for line in path.read_text().splitlines())}


@pytest.mark.parametrize("words, expected", [
    (["-S"], 1), ([], 1), (["-D"], 0), (["--filter", "other"], 0)])
def test_a_wait_that_lasts_throughout_has_the_whole_run(words, expected, tmp_path):
    with started("cat", stdin=subprocess.PIPE) as process:
        reading(process)
        began_ns = time.monotonic_ns()
        kscope("task-state", *words, "--export", tmp_path / "w.folded", "--duration", "100ms",
               "-p", process.pid)
        elapsed_ns = time.monotonic_ns() - began_ns
    found = waits(tmp_path / "w.folded")
    assert len(found) == expected
    for stack, ns in found.items():
        assert "__libc_start_main" in stack and stack.endswith("read") and 0 < ns < elapsed_ns


def test_a_wait_that_ends_during_the_run_counts_until_then(tmp_path):
    with started("cat", stdin=subprocess.PIPE) as process:
        reading(process)
        began_ns = time.monotonic_ns()
        with running("task-state", "-S", "--export", tmp_path / "w.folded", "-p",
                     process.pid) as tool:
            attached_ns = time.monotonic_ns()
            time.sleep(0.1)
            woken_ns = time.monotonic_ns()
            process.stdin.write("\n")
            process.stdin.flush()
            process.stdout.readline()
            answered_ns = time.monotonic_ns()
            time.sleep(0.2)
            tool.send_signal(signal.SIGINT)
            finish(tool)
    # The next wait has a kernel stack too.
    (ns,) = (ns for stack, ns in waits(tmp_path / "w.folded").items() if "schedule" not in stack)
    assert woken_ns - attached_ns <= ns <= answered_ns - began_ns
