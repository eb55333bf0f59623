# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's test for a target on whole CPUs, on older kernels and for kprobes."""

import pytest

from gated import gated, release
from harness import finish
from test_bystanders import WHOLE_CPUS, disturb, watching


@pytest.mark.parametrize("event", ["kprobe:__x64_sys_getppid", "syscalls:sys_enter_getppid"])
def test_only_the_targets_hits_reach_the_rings(event):
    with gated("family", 10, 70) as target, \
            watching("top", target, "--engine", "ring", "-i", 0, "-m", 16, "-e", event) as tool:
        disturb(tool, "syscalls", 5000)
        made = release(target)
        result = finish(tool)
    assert WHOLE_CPUS in result.stderr
    assert (result.summary["events"], result.summary["lost"]) == (made, 0)
