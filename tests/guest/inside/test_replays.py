# SPDX-License-Identifier: GPL-2.0-only
"""Replays of the profilers that watch whole CPUs, or need kprobes or KVM."""

import subprocess

import pytest

from harness import KNOWN, WORKLOADS
from recorded import replay
from replayed import check_replay

SLEEPS = ["--", KNOWN, "sleeps", 20, 10000]
BRIEFLY = ["--duration", "600ms"]
SWITCHES = ["-e", "sched:sched_switch/prev_pid>0/"]
TINY_VM = ["--", WORKLOADS / "tiny-vm", "-s", 2, 10]

RUNS = {
    "kprobes": (["trace", "-e", "kprobe:hrtimer_nanosleep,kretprobe:hrtimer_nanosleep/retval==0/"],
                SLEEPS, "kretprobe:hrtimer_nanosleep"),
    "kprobe-arguments": (["top", "-e", "kprobe:hrtimer_nanosleep", "-k", "arg1"], SLEEPS,
                         "10000000"),
    "hrcount": (["hrcount", *SWITCHES, "--period", "50ms", "-i", 200], BRIEFLY, "slices"),
    "hrtimer": (["hrtimer", *SWITCHES, "--period", "20ms", "-g", "period>0"], BRIEFLY, "period_ns"),
    "irq-off": (["irq-off", "--period", "5ms", "--than", "5001us", "-g"], BRIEFLY, "stalls"),
    "watchdog": (["watchdog", "-F", 20], BRIEFLY, "summary"),
    "kvm-exit": (["kvm-exit"], TINY_VM, "cpuid"),
    "bpf:kvm_exit": (["bpf:kvm_exit", "--sched", "--threshold", "1ms"], TINY_VM, "hlt"),
    "kvmmmu": (["kvmmmu", "--detail"], TINY_VM, "role"),
}


@pytest.mark.parametrize("name", RUNS)
def test_a_replay_says_what_the_live_run_did(tmp_path, name):
    if "kvm" in name:
        subprocess.run(["modprobe", "kvm_amd"], check=True)
    check_replay(tmp_path / "run.ks", "json", *RUNS[name])
    if name == "hrcount":
        assert "only counts" in replay(tmp_path / "run.ks", "trace").stderr
        assert "prev_pid>0" in replay(tmp_path / "run.ks", "hrcount", "-e", "sched:*").stderr
