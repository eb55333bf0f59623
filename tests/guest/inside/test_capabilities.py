# SPDX-License-Identifier: GPL-2.0-only
"""What the systemd unit's capabilities allow under Debian's kernels."""

from pathlib import Path

from harness import finish, started
from listening import CONFINED, confined, unit_capabilities

PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")


def run_confined(*words, extra=()):
    with started(*confined([*unit_capabilities(), *extra]), *words, "--duration", "10ms",
                 **CONFINED) as tool:
        return finish(tool)


def test_the_units_capabilities_aggregate_and_at_level_2_also_sample():
    before = PARANOID.read_text()
    try:
        PARANOID.write_text("3")
        run_confined("stat", "-e", "sched:sched_switch", "--engine", "bpf").clean()
        PARANOID.write_text("2")
        run_confined("profile", "-F", 9).clean()
    finally:
        PARANOID.write_text(before)


def test_sys_admin_adds_kprobes():
    run_confined("trace", "-e", "kprobe:ksys_sync", extra=["CAP_SYS_ADMIN"]).clean()
