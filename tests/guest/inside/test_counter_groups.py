# SPDX-License-Identifier: GPL-2.0-only
"""Counter groups on older kernels, with kprobes, and with real split locks."""

import os
import signal
from pathlib import Path

from constructed_pmus import CPUS, TRACEPOINT, Machine, syscall, tour
from harness import KNOWN, finish, kscope_json, running, wait_until


def test_a_kprobe_and_a_tracepoint_agree_in_one_group():
    events = "kprobe:__x64_sys_getsid//alias=probe/,syscalls:sys_enter_getsid//alias=tp/"
    with running("hrcount", "--format", "json", "-e", events, "--period", "100ms") as tool:
        for _ in range(500):
            os.getsid(0)
        tool.send_signal(signal.SIGINT)
        assert finish(tool).clean().totals("event", "count") == {"probe": 500, "tp": 500}


def test_a_group_follows_a_command_over_every_cpu(tmp_path):
    machine = Machine(tmp_path)
    machine.unit("cpu", TRACEPOINT,
                 {"cpu-cycles": syscall("getppid"), "instructions": syscall("getsid")})
    assert machine.json("hwstat", "--", *tour(5, 1)).clean().totals("cpu", "cycles") == {
        cpu: 5 * times for times, cpu in enumerate(CPUS, 1)}


def test_event_care_follows_new_tasks_or_says_how_to():
    words = ["-e", "syscalls:sys_enter_getppid", "--", KNOWN, "syscalls", "300"]
    result = kscope_json("event-care", *words)
    if os.uname().release.startswith("6.1."):
        assert result.status == 1 and "--ptrace" in result.stderr
        result = kscope_json("event-care", "--ptrace", *words)
    assert result.clean().objects("row")[0]["values"] == {
        "samples": 300, "lost": 0, "out_of_order": 0}


def test_the_process_that_makes_split_locks_runs_and_dies_with_kscope(tmp_path):
    machine = Machine(tmp_path)
    machine.unit("cpu", TRACEPOINT, {"split-lock": syscall("getppid")})
    with machine.start("split-lock", "--test", "--format", "json", "-i", "100") as tool:
        assert '"split_locks"' in tool.stdout.readline()
        child, = Path(f"/proc/{tool.pid}/task/{tool.pid}/children").read_text().split()
        tool.kill()

    def ended():
        try:
            return "Z" in Path(f"/proc/{child}/stat").read_text().rpartition(")")[2]
        except OSError:
            return True

    wait_until(ended, "the process to end")
