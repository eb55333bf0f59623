# SPDX-License-Identifier: GPL-2.0-only
"""`why` tells causes apart on this kernel too, and sees a CPU quota."""

import subprocess

import pytest

from harness import kscope_json, started, wait_until
from planted_causes import BLOCKED, Planted, check_blocked, table


@pytest.fixture
def mount(tmp_path):
    def run(*words):
        subprocess.run(["mount", *words, tmp_path], check=True)
        return tmp_path

    yield run
    subprocess.run(["umount", tmp_path], check=True)


@pytest.mark.parametrize("case", [case for case in BLOCKED if case[0] in ("mutex", "epoll-server")],
                         ids=lambda case: case[0])
def test_a_planted_wait_is_named(case, tmp_path):
    check_blocked(tmp_path, 1000, *case)


def test_a_cpu_quota_of_an_ancestor_is_throttling(mount):
    root = mount("-t", "cgroup2", "none")
    (root / "cgroup.subtree_control").write_text("+cpu")
    (root / "quota/inner").mkdir(parents=True)
    (root / "quota/cgroup.subtree_control").write_text("+cpu")
    (root / "quota/cpu.max").write_text("15000 100000")
    enter = f'echo 0 >{root}/quota/inner/cgroup.procs; "$@"'
    run = Planted("cpu", 225, wrapper=["sh", "-c", enter, "sh"])
    stat = dict(line.split() for line in (root / "quota/cpu.stat").read_text().splitlines())
    assert table(run.result, "why")[0]["key"]["cause"] == "throttled"
    assert run.seen["throttled"] <= 1.1e3 * int(stat["throttled_usec"])
    # Whether the scheduler counts it as a wait in the queue depends on the kernel.
    run.check("throttled", "runnable", "blocked")


def test_a_memory_limit_is_named(mount):
    root = mount("-t", "cgroup2", "none")
    (root / "cgroup.subtree_control").write_text("+memory")
    (root / "small").mkdir()
    (root / "small/memory.max").write_text("4M")
    result = kscope_json("why", "--no-user-callchain", "--", "sh", "-c",
                         f"echo 0 >{root}/small/cgroup.procs; exec tail /dev/zero")
    events = dict(line.split() for line in (root / "small/memory.events").read_text().splitlines())
    (note,) = table(result, "notes", note="memory-limit")
    assert 0 < note["values"]["count"] <= int(events["max"])


def test_a_thread_that_sleeps_throughout_is_found():
    with started("cat", stdin=subprocess.PIPE) as process:
        wait_until(lambda: "pipe_read" in open(f"/proc/{process.pid}/wchan").read())
        result = kscope_json("why", "-p", process.pid, "--duration", "100ms")
    (place,) = table(result, "places")
    assert (place["key"]["cause"], place["labels"]["syscall"]) == ("pipe", "read")
    assert "__libc_start_main" in str(place["stack"])
