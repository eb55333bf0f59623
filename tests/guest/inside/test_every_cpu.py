# SPDX-License-Identifier: GPL-2.0-only
"""Each CPU's hits are counted under its number, however many CPUs there are."""

import os
import sys

import pytest

from harness import ENGINES, kscope_json

EVENT = "syscalls:sys_enter_getppid"
CPUS = sorted(os.sched_getaffinity(0))
# One call on CPU 0, two on CPU 1, and so on.
TOUR = [sys.executable, "-IS", "-c", f"""import os
for cpu in {CPUS}:
    os.sched_setaffinity(0, [cpu])
    for _ in range(cpu + 1):
        os.getppid()
"""]


@pytest.mark.parametrize("engine", ENGINES)
def test_each_cpu_has_its_own_count(engine):
    result = kscope_json("top", "--engine", engine, "-e", EVENT, "-k", "_cpu", "--", *TOUR).clean()
    assert result.totals("_cpu", "sys_enter_getppid") == {cpu: cpu + 1 for cpu in CPUS}


def test_all_rings_merge_in_order():
    events = kscope_json("trace", "-e", EVENT, "--", *TOUR).clean().objects("event")
    assert [event["cpu"] for event in events] == [cpu for cpu in CPUS for _ in range(cpu + 1)]
