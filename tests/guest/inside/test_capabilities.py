# SPDX-License-Identifier: GPL-2.0-only
"""What the systemd unit's capabilities allow under Debian's kernels."""

from pathlib import Path

import pytest

from harness import KNOWN, finish, started
from listening import CONFINED, confined, unit_capabilities

PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")


def run_confined(*words, extra=()):
    with started(*confined([*unit_capabilities(), *extra]), *words, **CONFINED) as tool:
        return finish(tool)


@pytest.fixture
def paranoid():
    before = PARANOID.read_text()
    yield PARANOID
    PARANOID.write_text(before)


def test_the_units_capabilities_aggregate_at_debians_level(paranoid):
    paranoid.write_text("3")
    run_confined("stat", "-e", "sched:sched_switch", "--engine", "bpf", "--duration", "1ms").clean()


def test_level_2_allows_sampling_and_ptrace_adds_another_users_names(paranoid):
    paranoid.write_text("2")
    with started(KNOWN, "burn", 600000) as target:
        words = "profile", "-F", 49, "-g", "--exclude-kernel", "-p", target.pid, "-N", 5
        without, added = (run_confined(*words, extra=extra) for extra in ([], ["CAP_SYS_PTRACE"]))
    assert (without.status, added.status) == (0, 0)
    assert " main+" in added.stdout and " main+" not in without.stdout


def test_sys_admin_adds_kprobes():
    run_confined("trace", "-e", "kprobe:ksys_sync", "--duration", "1ms",
                 extra=["CAP_SYS_ADMIN"]).clean()
