# SPDX-License-Identifier: GPL-2.0-only
"""The parts of a timeline that need kprobes, hotplug or a machine to itself."""

from collections import Counter
from pathlib import Path

from harness import KNOWN, kscope
from pftrace import Trace

FUNCTION = "__x64_sys_getppid"


def timeline(tmp_path, *words):
    kscope("timeline", "--export", tmp_path / "t.pftrace", *words).clean()
    return Trace(tmp_path / "t.pftrace")


def test_each_switch_leaves_the_task_that_the_last_one_entered(tmp_path):
    script = 'taskset -c 0 taskset -c 1 "$0" pingpong 100; exec "$0" syscalls 30'
    trace = timeline(tmp_path, "-e", f"kprobe:{FUNCTION},kretprobe:{FUNCTION}", "--", "sh", "-c",
                     script, KNOWN)
    assert len(trace.events["sched_switch"]) >= 200 and not trace.vanished
    assert ("taskset", 0, 1) in {(event["comm"], event["orig_cpu"], event["dest_cpu"])
                                 for event in trace.events["sched_migrate_task"]}
    assert trace.events["softirq_entry"]
    probes = Counter((event["name"], event["type"]) for event in trace.events["kprobe_event"]
                     if event["by"] == trace.events["sched_process_exec"][0]["pid"])
    assert probes[FUNCTION, 3] == probes[f"{FUNCTION} returns", 3] >= 30
    if Path("/sys/kernel/tracing/events/ipi/ipi_send_cpu").exists():
        assert {event["target_cpus"] for event in trace.events["ipi_raise"]} <= set(range(1, 8))
        assert "generic_smp_call_function_single_interrupt" in {
            event["reason"] for event in trace.events["ipi_raise"]}


def test_hotplug_and_a_devices_interrupts_are_recorded(tmp_path):
    online = Path("/sys/devices/system/cpu/cpu1/online")
    try:
        trace = timeline(tmp_path, "--", "sh", "-c", 'cat "$1" >/dev/null; echo 0 >"$0"', online,
                         __file__)
    finally:
        online.write_text("1")
    for kind in "cpuhp_enter", "cpuhp_exit":
        assert {event["cpu"] for event in trace.events[kind]} == {1}
    assert [cpu["cpu_id"] for cpu in trace.stats[-1]["cpu_stat"]] == [0, 2]
    names = {event["name"] for event in trace.events["irq_handler_entry"]}
    assert names and all(name in Path("/proc/interrupts").read_text() for name in names)
