# SPDX-License-Identifier: GPL-2.0-only
"""--kvmclock on a real KVM guest, which a stand-in for virsh names."""

import subprocess

import pytest

from harness import KSCOPE, WORKLOADS, finish, started
from streams import mock_virsh
from test_propagation import CALL, await_line
from test_stamps import test_tsc_stamps_are_cycles_or_the_run_says_why_not  # noqa: F401

SLACK_NS = 1_000_000


def test_stamps_follow_the_guests_clock_until_it_exits(tmp_path):
    subprocess.run(["modprobe", "kvm_amd"], check=True)
    with started(WORKLOADS / "clocks", "guest", stdin=subprocess.PIPE, bufsize=1) as vm:
        assert vm.stdout.readline() == "ready\n"
        with started(KSCOPE, "trace", "-v", "--format", "json", "--kvmclock", "vm1", "-e",
                     f"{CALL}/common_pid=={vm.pid}/",
                     env=mock_virsh(tmp_path, [(vm.pid, "0")])) as tool:
            if await_line(tool, "waiting for KVM|are ignored")[0] == "are ignored":
                pytest.skip("this kernel does not trust the emulated TSC")
            vm.stdin.write(f"{10**15}\n")
            await_line(tool, "all events are enabled")
            before, after = map(int, vm.communicate("\n")[0].split())
            result = finish(tool)
    [seen] = result.objects("event")
    assert 10**15 < before and before - SLACK_NS < seen["time_ns"] < after + SLACK_NS
    assert result.summary["stop"] == "exited"
