# SPDX-License-Identifier: GPL-2.0-only
"""irq-off, watchdog and oncpu on a CPU that really is stuck."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import KNOWN, WORKLOADS, finish, kscope, kscope_json, running, started, wait_until

MS = 1_000_000
SYSCTL = Path("/proc/sys/kernel")
STUCK_CPU = 1


def stall(what, ms):
    subprocess.run([WORKLOADS / "stall", what, str(ms)], check=True,
                   preexec_fn=lambda: os.sched_setaffinity(0, {STUCK_CPU}))


def watch(*words):
    return running(*words, "--format", "json", "-C", STUCK_CPU, "-g",
                   preexec_fn=lambda: os.sched_setaffinity(0, {0}))


def stop(tool):
    tool.send_signal(signal.SIGINT)
    return finish(tool)


def under(event, function):
    return any(function in (frame.get("symbol") or "") for frame in event.get("stack", []))


@pytest.fixture
def sysctl():
    old = {name: (SYSCTL / name).read_text() for name in ("watchdog", "watchdog_thresh")}
    yield lambda name, value: (SYSCTL / name).write_text(str(value))
    for name, value in old.items():
        (SYSCTL / name).write_text(value)


def test_irq_off_sees_disabled_interrupts_but_not_disabled_preemption_or_idling():
    with watch("irq-off", "--period", "2ms", "--than", "700ms") as tool:
        time.sleep(2)
        stall("preemption", 1000)
        stall("irqs", 1000)
        (event, ) = stop(tool).clean().objects("event")
    assert event["comm"] == "stall" and under(event, "tgkill")
    # Without a stable TSC, the scheduler's clock is coarse.
    assert 800 * MS <= event["fields"]["step_ns"] < 1700 * MS


def test_watchdog_tells_soft_lockups_from_hard_ones(sysctl):
    sysctl("watchdog_thresh", 2)
    with watch("watchdog", "-F", 10) as tool:
        stall("preemption", 2500)
        time.sleep(1)
        stall("irqs", 2000)
        events = [event for event in stop(tool).objects("event") if event["comm"] == "stall"]
    soft = [event for event in events if event["fields"]["lockup"] == "soft"]
    hard = [event for event in events if event["fields"]["lockup"] == "hard"]
    assert len(soft) > 3 and any(under(event, "prctl") for event in soft)
    assert all(700 * MS < event["fields"]["stuck_ns"] < 3000 * MS for event in soft)
    assert any(under(event, "tgkill") and event["fields"]["stuck_ns"] > 800 * MS for event in hard)


def test_a_watchdog_that_is_off_is_no_lockup(sysctl):
    sysctl("watchdog_thresh", 2)
    with watch("watchdog", "-F", 10) as tool:
        sysctl("watchdog", 0)
        subprocess.run(["taskset", "-c", str(STUCK_CPU), KNOWN, "burn", "1500"])
        result = stop(tool)
    assert result.objects("event") == [] and "turned off" in result.summary["gaps"][0]
    refused = kscope("watchdog")
    assert refused.status == 1 and "sysctl kernel.watchdog=1" in refused.stderr


def test_oncpu_finds_a_task_that_never_switches():
    with started("chrt", "-f", 9, KNOWN, "burn", 60_000,
                 preexec_fn=lambda: os.sched_setaffinity(0, {STUCK_CPU})) as spinner:
        wait_until(lambda: Path(f"/proc/{spinner.pid}/comm").read_text() == "known\n")
        result = kscope_json("oncpu", "-C", STUCK_CPU, "--prio", 90, "-i", 300, "--duration",
                             "900ms", preexec_fn=lambda: os.sched_setaffinity(0, {0})).clean()
    assert len(result.objects("row")) >= 2
    assert list(result.totals("tid", "total_ns")) == [spinner.pid]
    assert result.totals("tid", "total_ns")[spinner.pid] > 600 * MS
