# SPDX-License-Identifier: GPL-2.0-only
"""A stack that a lowered kernel.perf_event_max_stack cuts is marked as cut."""

import errno
from pathlib import Path

import pytest

from harness import ENGINES, WORKLOADS, kscope_json, wait_until

LIMIT = Path("/proc/sys/kernel/perf_event_max_stack")


def try_to_set(value):
    """The kernel refuses until it has freed the last program that takes stacks."""
    try:
        return LIMIT.write_text(value)
    except OSError as error:
        assert error.errno == errno.EBUSY
        return 0


@pytest.fixture(scope="module", autouse=True)
def lowered():
    usual = LIMIT.read_text()
    wait_until(lambda: try_to_set("20"))
    yield
    wait_until(lambda: try_to_set(usual))


@pytest.mark.parametrize("engine", ENGINES)
def test_the_cut_is_marked(engine):
    result = kscope_json("top", "--engine", engine, "-e", "syscalls:sys_enter_getppid", "-g",
                         "--no-kernel-callchain", "--user-callchain=fp", "--",
                         WORKLOADS / "framed", "deep", 50)
    [row] = result.objects("row")
    assert [frame["symbol"] for frame in row["stack"]] == ["hit", *19 * ["descend"], "[truncated]"]
