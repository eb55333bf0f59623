# SPDX-License-Identifier: GPL-2.0-only
"""Names of kernel modules and the vDSO, and what kptr_restrict leaves of the kernel's."""

import contextlib
import subprocess
from pathlib import Path

import pytest

from harness import KSCOPE, finish, kscope_json, started

WITHOUT_BPF = ["setpriv", "--bounding-set=-bpf,-sys_admin"]
READ_DISK = ["dd", "if=/dev/nullb0", "of=/dev/null", "count=1", "iflag=direct", "status=none"]


@pytest.fixture
def null_blk():
    yield ["modprobe", "null_blk", "irqmode=0"]
    subprocess.run(["modprobe", "-r", "null_blk"], check=True)


@contextlib.contextmanager
def sysctl(name, value):
    path = Path("/proc/sys/kernel", name)
    before = path.read_text()
    path.write_text(str(value))
    try:
        yield
    finally:
        path.write_text(before)


@pytest.fixture(autouse=True)
def perfmon_suffices():
    """At Debian's default of 3, perf events take CAP_SYS_ADMIN, which allows BPF as well."""
    with sysctl("perf_event_paranoid", 2):
        yield


def trace(prefix, events, *command):
    with started(*prefix, KSCOPE, "trace", "--format", "json", "-g", "--no-user-callchain", "-e",
                 events, "--", *command) as tool:
        return finish(tool)


def frames(result):
    return {(frame.get("symbol"), frame.get("module"))
            for event in result.objects("event") for frame in event["stack"]}


def test_a_module_that_is_loaded_during_the_run(null_blk):
    result = trace([], "sched:sched_process_exec,block:block_rq_issue", "sh", "-c",
                   " ".join([*null_blk, "&&", *READ_DISK]))
    assert ("null_queue_rq", "[null_blk]") in frames(result)


@pytest.mark.parametrize("prefix, level", [(WITHOUT_BPF, 0), ([], 2)], ids=["file", "bpf"])
def test_either_source_names_the_kernel_and_its_modules(null_blk, prefix, level):
    subprocess.run(null_blk, check=True)
    with sysctl("kptr_restrict", level):
        result = trace(prefix, "block:block_rq_issue", *READ_DISK).clean()
    assert {("null_queue_rq", "[null_blk]"), ("vfs_read", "[kernel.kallsyms]")} <= frames(result)


def test_hidden_addresses_are_explained():
    with sysctl("kptr_restrict", 2):
        result = trace(WITHOUT_BPF, "sched:sched_process_exec", "true")
    assert frames(result) == {("Unknown", "[kernel.kallsyms]")}
    assert "sysctl kernel.kptr_restrict=1" in result.stderr
    with sysctl("kptr_restrict", 1):
        assert ("bprm_execve", "[kernel.kallsyms]") in frames(
            trace(WITHOUT_BPF, "sched:sched_process_exec", "true"))


def test_the_vdso_has_names():
    # The vDSO leaves this clock to the kernel.
    result = kscope_json("trace", "-g", "--no-kernel-callchain", "-e",
                         "syscalls:sys_enter_clock_gettime/which_clock==2/", "--",
                         "/usr/bin/python3", "-Sc", "import time; time.process_time()")
    assert ("clock_gettime", "[vdso]") in frames(result)
