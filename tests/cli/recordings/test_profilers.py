# SPDX-License-Identifier: GPL-2.0-only
"""Each profiler says the same of its own recording as it did live, and asks this machine nothing.

Those that watch whole CPUs, kprobes and KVM are in tests/guest/inside/test_replays.py.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from constructed_pmus import CPUS, SOFTWARE, TRACEPOINT, Machine, syscall
from harness import KNOWN, KSCOPE, ROOT, SANITIZED, WORKLOADS, kscope
from recorded import replay
from replayed import FORMATS, check_replay, questions

PYTHON = "/usr/bin/python3"
MARKED = WORKLOADS / "marked"
CALL = "syscalls:sys_enter_getppid"
SYSCALLS, SLEEPS = [KNOWN, "syscalls", 20], [KNOWN, "sleeps", 10, 3000]
CALLS, LEAKS, WRITES = [KNOWN, "calls", 20], [KNOWN, "leaks", 20], [KNOWN, "writes", 20]
ENTRY, RETURN = f"uprobe:probed@{KNOWN}", f"uretprobe:probed@{KNOWN}"
HOPS = [sys.executable, "-IS", "-c",
        f"import os\nfor cpu in {CPUS} * 3: os.sched_setaffinity(0, [cpu])"]
LOADS_BPF = [KSCOPE, "top", "--engine", "bpf", "-e", "signal:signal_generate", "-o", "/dev/null",
             "--", "true"]

# The options, the command, and something that the output must have.
RUNS = {
    "trace": (["trace", "-e", "sched:sched_switch,raw_syscalls:*,syscalls:sys_enter_write"],
              SLEEPS, "sys_enter_write"),
    "trace-stacks": (["trace", "-e", CALL, "-g"], SYSCALLS, "libc.so"),
    "trace-symbols": (["trace", "-e", "timer:hrtimer_start,rcu:rcu_utilization"], SLEEPS,
                      "hrtimer"),
    "kernel-filter": (["trace", "-e", 'syscalls:sys_enter_openat/filename.ustring~"*libc*"/'],
                      ["sh", "-c", "cat /etc/libc 2>/dev/null; true"], "openat"),
    "top": (["top", "-e", "timer:hrtimer_start", "-k", "ksymbol(function)", "-i", 10], SLEEPS,
            "hrtimer_wakeup"),
    "stat": (["stat", "-e", "raw_syscalls:sys_enter", "--perins", "-i", 10, "--period", "5ms"],
             SLEEPS, "sys_enter"),
    "num-dist": (["num-dist", "-e", "raw_syscalls:sys_exit//num=ret/"], SLEEPS, "sys_exit"),
    "expr": (["expr", "-e", "raw_syscalls:sys_enter", "syscall_name(id)"], SYSCALLS, "openat"),
    "misc": (["misc"], LOADS_BPF, "bpf_prog_"),
    "sql": (["sql", "-e", "timer:hrtimer_start", "--query",
             "select ksymbol(function), count(*), max(_time) from hrtimer_start group by 1"],
            SLEEPS, "hrtimer_wakeup"),
    "uprobes": (["trace", "-e", f"{ENTRY}/arg1>3/,{RETURN}", "-g"], CALLS, "uretprobe:probed"),
    "framed-calls": (["multi-trace", "-e", ENTRY, "-e", RETURN], CALLS, "probed"),
    "usdt": (["trace", "-e", f"usdt:marked:request(string,int)@{MARKED}/arg2>=3/"], [MARKED, 5],
             "usdt:marked:request"),
    "calls": (["calls", "--func", "probed,malloc", "-v"], CALLS, "probed"),
    "calls-timed": (["calls", "--func", "probed", "--latency", "--args", "--each", "-g"],
                    CALLS, "probed"),
    "kmemleak": (["kmemleak", "-g", "-v"], LEAKS, "leaky"),
    "kmemleak-kernel": (["kmemleak", "--alloc", "kmem:kmalloc", "--free", "kmem:kfree", "-v"],
                        SYSCALLS, "frees"),
    "breakpoint": (["breakpoint", "watched/8:w", "-g", "--filter", "data>5"], WRITES, "mov"),
    "page-faults": (["page-faults", "-g"], SYSCALLS, "_start"),
    "event-care": (["event-care", "-e", CALL, "--no-inherit"], SYSCALLS, "getppid"),
    "sched-migrate": (["sched-migrate", "--detail"], HOPS, "migrations"),
}


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("name", RUNS)
def test_a_replay_says_what_the_live_run_did(tmp_path, name, form):
    words, command, expected = RUNS[name]
    check_replay(tmp_path / "run.ks", form, words, ["--", *command], expected)
    if form == "text" and not SANITIZED:
        assert questions(tmp_path / "run.ks", *words) == []


def record(tmp_path, *words):
    result = kscope(words[0], "--export", tmp_path / "run.ks", *words[1:])
    assert result.status == 0, result.stderr
    return tmp_path / "run.ks"


@pytest.mark.parametrize("words, command", [
    (["profile", "-F", 997], [KNOWN, "burn", 50]), (["calls", "--func", "probed"], CALLS),
    (["kmemleak"], LEAKS), (["breakpoint", "watched"], WRITES), (["page-faults"], SYSCALLS),
], ids=lambda words: str(words[0]).split("/")[-1])
def test_a_replay_exports_what_the_live_run_did(tmp_path, words, command):
    live, again = tmp_path / "live.folded", tmp_path / "again.folded"
    file = record(tmp_path, *words, "--export", live, "--", *command)
    assert kscope(*words, "--export", again, "--input", file).status == 0
    assert "main" in live.read_text() and again.read_text() == live.read_text()


def test_a_script_sees_the_same_events(tmp_path):
    script = os.memfd_create("script")
    os.write(script, b"def __sample__(event):\n    print(sorted(dict(event).items()))\n")
    os.fchmod(script, 0o644)
    words = ["python", "-e", f"{ENTRY},{CALL}", f"/proc/self/fd/{script}"]
    live = kscope(*words, "--export", tmp_path / "run.ks", "--", *CALLS, pass_fds=[script])
    again = kscope(*words, "--input", tmp_path / "run.ks", pass_fds=[script])
    os.close(script)
    assert live.stdout.count("('arg1', ") == 20 and again.stdout == live.stdout.split("wrote ")[0]


@pytest.mark.skipif(b"function__entry" not in Path(PYTHON).read_bytes(),
                    reason=f"{PYTHON} was built without --with-dtrace")
def test_python_frames_are_in_the_recorded_stacks(tmp_path):
    check_replay(tmp_path / "run.ks", "json", ["trace", "-e", CALL, "--python-callchain"],
                 ["--", PYTHON, "-S", "-c", "import os\ndef leaf(): os.getppid()\nleaf()"],
                 '"leaf"')


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("words, unit, expected", [
    (["ldlat-loads", "-T", 1, "-v"], (SOFTWARE, {"mem-loads": "event=2,ldlat=3"}), "known"),
    (["split-lock", "-T", 1, "-v"], (TRACEPOINT, {"split-lock": syscall("getppid")}), "host "),
], ids=["ldlat", "split-lock"])
def test_hardware_samples_replay_without_the_hardware(tmp_path, words, unit, expected, form):
    machine = Machine(tmp_path)
    machine.unit("cpu", *unit)
    check_replay(tmp_path / "run.ks", form, words, ["--", *SYSCALLS], expected, machine.run)


def test_an_allocator_that_comes_late_is_replayed(tmp_path):
    subprocess.run(["g++", "-std=c++17", "-O0", "-fno-builtin", "-o", tmp_path / "leaker",
                    ROOT / "tests/workloads/allocators.cc"], check=True)
    check_replay(tmp_path / "run.ks", "json", ["kmemleak", "-g"],
                 ["--", "env", "LD_PRELOAD=libtcmalloc_minimal.so.4", tmp_path / "leaker"],
                 "by_calloc")


def test_a_probe_needs_no_program_and_has_all_its_registers(tmp_path):
    (tmp_path / "gone").mkdir()
    program = shutil.copy(KNOWN, tmp_path / "gone")
    typed = f"uprobe:probed@{program}"
    file = record(tmp_path, "top", "-e", typed, "--", program, "calls", 20)
    shutil.rmtree(tmp_path / "gone")

    def count(*words):
        return len(replay(file, "trace", "--format", "json", *words).clean().objects("event"))

    assert count() == count("-e", "uprobe:*") == count("-e", f'uprobe:probed@"{program}"') == 20
    assert count("-e", f"{typed}/arg1<5/") == count("-e", "uprobe:probed/arg1<5/") == 5
    assert "lacks uprobe:probed@/bin/sh" in replay(
        file, "trace", "-e", 'uprobe:probed@"/bin/sh"').stderr


def test_another_profiler_finds_the_kernels_names(tmp_path):
    file = record(tmp_path, "top", "-e", "timer:hrtimer_start,rcu:rcu_utilization", "--", *SLEEPS)
    text = replay(file, "trace").clean().stdout
    assert "function=hrtimer_wakeup" in text and "Start context switch" in text
    unasked = replay(file, "expr", "-e", "timer:hrtimer_start", "ksymbol(hrtimer)")
    assert "has no names for some kernel addresses" in unasked.stderr


def test_only_the_recorded_filter_may_need_a_kernel(tmp_path):
    words, command, _ = RUNS["kernel-filter"]
    file = record(tmp_path, *words, "--", *command)
    result = replay(file, "trace", "-e", words[2].replace("libc", "other"))
    assert result.status == 2 and "only a kernel can run" in result.stderr


def test_calls_says_what_its_recording_lacks(tmp_path):
    file = record(tmp_path, "calls", "--func", "probed", "--", *CALLS)
    rows = replay(file, "calls", "--format", "json").clean().objects("row")
    assert rows[0]["values"]["hits"] == 20
    assert "without --latency" in replay(file, "calls", "--latency").stderr
    assert "with --func probed" in replay(file, "calls", "--func", "main").stderr
    result = replay(file, "calls", "-g")
    assert "no whole stacks; record with -g" in result.stderr and "Stacks" not in result.stdout


def test_the_listing_tells_a_profilers_own_probes_apart(tmp_path):
    def listed(*words):
        rows = replay(record(tmp_path, *words), "--format", "json").objects("row")
        return [(row["key"]["event"], row["labels"]["probes"], row["values"]["samples"])
                for row in rows if row["table"] == "events" and row["labels"].get("probes")]

    assert listed("calls", "--func", "probed", "--latency", "--", *CALLS) == [
        ("uprobe:known", "calls of probed", 20), ("uprobe:known", "returns from probed", 20)]
    events = listed("kmemleak", "--", "env", "LD_PRELOAD=libtcmalloc_minimal.so.4", *LEAKS)
    assert len({name for name, _, _ in events}) == len(events) >= 3
    assert events[0][2] == replay(tmp_path / "run.ks", "top", "-e", events[0][0], "--format",
                                  "json").summary["events"] >= 20


@pytest.mark.parametrize("name, listed, unlisted", [
    ("trace", {"top", "sql", "expr"}, {"event-care", "hrcount", "calls", "kmemleak", "breakpoint"}),
    ("event-care", {"event-care", "trace"}, {"hrtimer", "irq-off", "page-faults"}),
    ("breakpoint", {"breakpoint"}, {"trace", "page-faults", "watchdog"}),
    ("calls", {"calls", "trace"}, {"kmemleak"}),
    ("kmemleak", {"kmemleak", "trace"}, {"calls"}),
])
def test_the_listed_profilers_are_those_that_it_can_feed(tmp_path, name, listed, unlisted):
    words, command, _ = RUNS[name]
    file = record(tmp_path, *words, "--", *command)
    needs = {row["key"]["profiler"]: row["labels"].get("needs")
             for row in replay(file, "--format", "json").objects("row")
             if row["table"] == "profilers"}
    assert listed <= set(needs) and not unlisted & set(needs)
    for profiler in (each for each in needs if not needs[each]):
        assert kscope(profiler, "--input", file, cwd=tmp_path).status == 0, profiler
    assert SANITIZED or questions(file) == []


def test_perf_data_without_stacks_has_the_kernels_names(tmp_path):
    subprocess.run(["perf", "record", "-q", "-N", "-o", tmp_path / "perf.data", "-e",
                    "timer:hrtimer_start,rcu:rcu_utilization", *map(str, SLEEPS)], check=True)
    text = kscope("trace", "--input", tmp_path / "perf.data").stdout
    assert "function=hrtimer_wakeup" in text and "Start context switch" in text


def test_an_export_may_not_replace_the_database(tmp_path):
    file = record(tmp_path, "top", "-e", CALL, "--", *SYSCALLS)
    result = kscope("sql", "--input", file, "--output2", "n.ks", "--export", "./n.ks", cwd=tmp_path)
    assert result.status == 2 and "would replace what --output2 writes" in result.stderr
    assert os.listdir(tmp_path) == ["run.ks"]
