# SPDX-License-Identifier: GPL-2.0-only
"""The KVM profilers, on a virtual machine whose exits and pages are known."""

import contextlib
import json
import subprocess

import pytest

from harness import ENGINES, WORKLOADS, finish, kscope_json, running, started

TINY_VM = WORKLOADS / "tiny-vm"
MS = 1000000


@pytest.fixture(scope="module", autouse=True)
def kvm():
    subprocess.run(["modprobe", "kvm_amd"], check=True)


def rows(result, table):
    return [row for row in result.objects("row") if row["table"] == table]


def known_exits(result):
    """Interrupts and nested page faults come as they please."""
    calls = result.totals("exit_reason", "calls")
    return [calls[reason] for reason in ("cpuid", "io", "hlt")]


@contextlib.contextmanager
def gated_vm(*words):
    with started(TINY_VM, "-g", *words, stdin=subprocess.PIPE) as vm:
        assert vm.stdout.readline() == "ready\n"
        yield vm


def run_guest(vm):
    print(file=vm.stdin, flush=True)
    assert vm.stdout.readline() == "done\n"


def stop(tool):
    tool.terminate()
    return finish(tool).clean()


@pytest.mark.parametrize("engine", ENGINES)
def test_exits_are_exact_and_a_halt_is_no_outlier(engine):
    result = kscope_json("kvm-exit", "--engine", engine, "--than", "1ms", "--",
                         TINY_VM, "-s", 2, 100).clean()
    assert known_exits(result) == [100, 100, 100]
    # The 101st out ends the guest, so no entry follows it.
    assert {why: count for why, count in result.summary["unpaired"].items() if count} == {
        "thread_exited": 1}
    assert result.totals("exit_reason", "min_ns")["hlt"] >= 2 * MS
    assert result.totals("exit_reason", "than")["hlt"] == 0
    assert not any(result.totals("exit_reason", "guest_kernel_ns").values())


def test_a_filter_chooses_exits():
    result = kscope_json("kvm-exit", "--filter", "exit_reason==0x72", "--", TINY_VM, 30).clean()
    assert result.totals("exit_reason", "calls") == {"cpuid": 30}


def test_slow_exits_are_split_by_process_in_the_kernel():
    with (gated_vm("-s", 2, 7) as one, gated_vm("-s", 2, 9) as other,
          running("bpf:kvm_exit", "--perins", "--format", "json") as tool):
        run_guest(one)
        run_guest(other)
        result = stop(tool)
    found = rows(result, "bpf:kvm_exit")
    assert result.summary["engine"] == "bpf"
    assert {row["key"]["pid"]: row["values"]["calls"] for row in found
            if row["key"]["exit_reason"] == "hlt"} == {one.pid: 7, other.pid: 9}
    assert all(row["values"]["min_ns"] > MS for row in found)


def test_a_sleeping_halt_is_wait_and_not_rundelay(tmp_path):
    result = kscope_json("bpf:kvm_exit", "--threshold", 0, "--sched", "--perins", "--than", 1,
                         "--output2", tmp_path / "worst", "--", TINY_VM, "-s", 20, 5).clean()
    assert known_exits(result) == [5, 5, 5]
    [halt] = [row for row in rows(result, "bpf:kvm_exit") if row["key"]["exit_reason"] == "hlt"]
    values = halt["values"]
    # The sleep is timed from a little before the thread leaves its CPU.
    assert 20 * MS < values["wait_ns"] <= values["total_ns"] - values["rundelay_ns"]
    exits = [event["fields"] for event in result.objects("event")]
    halts = [each for each in exits if each["exit_reason"] == "hlt"]
    assert sum(each["rundelay_ns"] for each in halts) == values["rundelay_ns"] > 0
    worst = max(each["rundelay_ns" if each in halts else "latency_ns"] for each in exits)
    assert (tmp_path / "worst").read_text().split()[2:] == [str(halt["key"]["pid"]),
                                                            f"{worst / 1000:.3f}"]


def test_each_machine_has_its_own_tree_until_it_exits():
    with (gated_vm("-m", 1) as one, gated_vm(1) as other,
          running("kvmmmu", "--spte", "--mmio", "--detail", "--format", "json",
                  stdin=subprocess.PIPE) as tool):
        run_guest(one)
        run_guest(other)
        print("both live", file=tool.stdin, flush=True)
        pages = []
        while (row := json.loads(tool.stdout.readline()))["type"] != "marker":
            pages += [row] if row["table"] == "pages" else []
        assert finish(one, "\n").status == 0
        tool.terminate()
        last = [json.loads(line) for line in tool.stdout]
    for vm, mmio in (one, "3"), (other, ""):
        tree = [page for page in pages if page["key"]["pid"] == vm.pid]
        assert [page["key"]["level"] for page in tree][-4:] == [4, 3, 2, 1]
        assert all("direct" in page["key"]["role"] for page in tree)
        assert (tree[-1]["labels"]["set"], tree[-1]["labels"]["mmio"]) == ("1", mmio)
    leaves = {row["key"]["pid"]: row["values"]["level1_pages"] for row in last
              if row.get("table") == "kvmmmu"}
    assert (leaves[one.pid], leaves[other.pid]) == (0, 1)
