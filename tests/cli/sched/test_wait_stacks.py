# SPDX-License-Identifier: GPL-2.0-only
"""Each wait has its own stack in record, task-state and why, with BPF and without it."""

import os
import platform
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from folded import Folded
from harness import IN_GUEST, KNOWN, KSCOPE, WORKLOADS, finish, kscope_json, started, wait_until

NO_BPF = ["setpriv", "--bounding-set=-bpf,-sys_admin", "--inh-caps=-all"]
BPF = {"x86_64": 321, "aarch64": 280}[platform.machine()]
IN_BPF = "waits are timed in BPF"
EVERY_SLEEP = ["task-state", "-g", "-S", "--lower", "1000s"]
ways = pytest.mark.parametrize("prefix", [[], NO_BPF], ids=["bpf", "no-bpf"])


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(prefix, profiler, *words):
    with started(*prefix, KSCOPE, profiler, "-v", "--format", "json", *words) as tool:
        result = finish(tool)
    assert result.status == 0, result.stderr
    assert profiler == "why" or (IN_BPF in result.stderr) == (not prefix), result.stderr
    return result


def folded():
    return Folded(Path("p.folded").read_text()).stacks


def symbols(thing):
    return [frame["symbol"] or "" for frame in thing.get("stack", [])]


def sleeps(result):
    return [symbols(event) for event in result.objects("event")
            if event["event"] == "sched:sched_switch"]


def told(result, name):
    words = re.search(rf"^{name}: (.*)", result.stderr, re.M)[1].split()
    return dict(zip(words[::2], map(int, words[1::2])))


def assert_counts(seen, blocked):
    """Some kernels keep a few of the scheduler's events from their tracers; the guests' do not."""
    assert min(blocked.values()) > 0
    for name, count in blocked.items():
        assert (1 if IN_GUEST else 0.85) * count <= seen[name] <= count, (seen, blocked)


@pytest.mark.parametrize("words", [[], ["--no-kernel-callchain"]], ids=["both", "user"])
def test_callers_at_one_depth_keep_their_own_sleeps(words):
    result = run([], *EVERY_SLEEP, *words, "--", WORKLOADS / "callers", 200)
    seen = Counter(stack[stack.index("wrapper") + 1] for stack in sleeps(result)
                   if "wrapper" in stack and stack[-1] == "_start")
    assert_counts(seen, told(result, "callers"))


def test_one_call_that_sleeps_in_two_places_of_the_kernel_has_both():
    result = run([], *EVERY_SLEEP, "--", WORKLOADS / "naps", "kinds", 60)
    stacks = [stack for stack in sleeps(result) if "block_on" in stack]
    assert {stack[0] for stack in stacks} == {"__schedule"}
    assert_counts({"timerfd": sum(any("timerfd_read" in name for name in each) for each in stacks),
                   "socket": sum("sock_read_iter" in each for each in stacks)},
                  told(result, "naps"))


@ways
def test_an_outlier_has_the_same_events_either_way(prefix):
    result = run(prefix, "task-state", "-g", "-S", "--than", "4ms", "--", KNOWN, "sleeps", 40, 5000)
    events = result.objects("event")
    naps = [(pair, left, woken) for pair, left, woken in
            zip(result.objects("pair"), events[::2], events[1::2]) if "nap" in symbols(left)]
    # Some kernels keep a few wake-ups from their tracers.
    assert 30 <= len(naps) <= 40
    for pair, left, woken in naps:
        assert (left["event"], woken["event"]) == ("sched:sched_switch", "sched:sched_wakeup")
        assert left["fields"]["prev_pid"] == woken["fields"]["pid"] == left["tid"]
        assert left["fields"]["prev_comm"] == woken["fields"]["comm"] == left["comm"] == "known"
        assert left["fields"]["prev_prio"] == woken["fields"]["prio"] == 120 + os.nice(0)
        assert left["fields"]["prev_state"] == 1 and left["fields"]["next_comm"]
        assert woken["time_ns"] - left["time_ns"] == pair["delay_ns"] > 4e6
        # While the tracepoint has other users, perf's stack begins with the loop over them.
        assert "__schedule" in symbols(left)[:2 if prefix else 1] and symbols(left)[-1] == "_start"
        assert {"try_to_wake_up", "sched_ttwu_pending"} & set(symbols(woken))
    assert result.totals("state", "than")["S"] == len(result.objects("pair"))


def test_every_wait_that_is_counted_is_printed():
    result = run([], "task-state", "-g", "--lower", "1000s", "--", KNOWN, "churn", 10, 5)
    calls = result.totals("state", "calls")
    starts = Counter(event["event"] for event in result.objects("event")[::2])
    assert starts["sched:sched_wakeup_new"] == 5
    assert calls.total() - calls["R"] - 2 <= starts.total() <= calls.total() - calls["R"]


def test_a_preempted_thread_has_the_stack_that_it_was_running_in():
    script = f"{KNOWN} burn 400 7 & {KNOWN} burn 400 7; wait"
    run([], "record", "--export", "p.folded", "--", "taskset", "-c", min(os.sched_getaffinity(0)),
        "sh", "-c", script)
    # In a guest, the loader waits for its files for about as long as the rest takes.
    waits = {frames: count for frames, count in folded().items()
             if frames[0] == "known" and frames[-1] == "[off-cpu]" and "_dl_start" not in frames}
    whole = sum(count for frames, count in waits.items()
                if frames[1] == "_start" and "burn" in frames)
    assert whole > 50 and whole > sum(waits.values()) / 2


def test_a_wait_goes_under_the_name_that_its_thread_had_then():
    run([], "record", "--export", "p.folded", "--", "sh", "-c",
        f"sleep 0.02; exec {KNOWN} sleeps 1 20000")
    assert {frames[0] for frames in folded() if any("wait4" in name for name in frames)} == {"sh"}


def test_a_thread_that_execs_goes_on_under_its_process():
    code = ("import os, threading, time\n"
            f"threading.Thread(target=os.execv, args=({KNOWN!r}, 'known sleeps 10 2000'.split()))"
            ".start(); time.sleep(100)")
    result = run([], *EVERY_SLEEP, "--perins", "--", sys.executable, "-c", code)
    (tid, ) = {event["tid"] for event in result.objects("event") if "nap" in symbols(event)}
    assert result.totals("tid", "calls")[tid] >= 8


@pytest.mark.parametrize("profiler", ["record", "task-state"])
def test_no_inherit_leaves_the_children_out(profiler):
    run([], profiler, "--no-inherit", "--export", "p.folded", "--", "sh", "-c",
        f"{KNOWN} burn 20 1; {KNOWN} sleeps 1 20000; exit")
    assert {frames[0] for frames in folded()} == {"sh"}


def test_the_rings_share_a_small_limit_of_locked_memory():
    limited = ["prlimit", "--memlock=2097152", "setpriv", "--bounding-set=-ipc_lock",
               "--inh-caps=-all"]
    with started(*limited, KSCOPE, "record", "-v", "--export", "p.folded", "--", KNOWN, "sleeps", 5,
                 10000) as tool:
        assert IN_BPF in finish(tool).stderr
    assert sum(count for frames, count in folded().items() if "nap" in frames) >= 45


@pytest.fixture
def deep():
    with started(WORKLOADS / "naps", "deep", 1000, stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        wait_until(lambda: "pipe_read" in Path(f"/proc/{process.pid}/wchan").read_text())
        yield process


def is_whole(frames):
    return frames.count("descend") == 1000 and {"untouched", "main", "_start"} <= set(frames)


@pytest.mark.parametrize("prefix, profiler, unit_ns", [
    ([], "record", 10**6), (NO_BPF, "record", 10**6), ([], "task-state", 1),
    (NO_BPF, "task-state", 1), ([], "why", 1)])
def test_a_thread_that_was_asleep_has_its_wait_and_its_whole_stack(prefix, profiler, unit_ns, deep):
    began_ns = time.monotonic_ns()
    run(prefix, profiler, "-p", deep.pid, "--duration", "200ms", "--export", "p.folded")
    (frames, weight), = folded().items()
    assert is_whole(frames)
    assert 100e6 < weight * unit_ns < time.monotonic_ns() - began_ns


@ways
def test_such_a_thread_is_overdue_with_its_stack(prefix, deep):
    (row, ) = run(prefix, "task-state", "-g", "-p", deep.pid, "--duration", "300ms").objects("row")
    assert row["table"] == "overdue" and is_whole(symbols(row))


def test_each_interval_has_its_part_of_a_long_wait(deep):
    rows = run([], "record", "-p", deep.pid, "-i", 50, "--duration", "300ms").objects("row")
    counts = [row["values"]["off_cpu"] for row in rows]
    assert len(counts) > 1 and min(counts[:-1]) > 0 and sum(counts) > 200


@pytest.mark.parametrize("words", [
    ["--user-callchain=dwarf,8192"], ["--engine", "ring"], ["--ptrace"], ["-N", 100000],
    ["--export", "run.ks"]], ids=lambda words: words[0])
def test_record_takes_switch_records_where_the_programs_do_not_fit(words):
    result = kscope_json("record", "-v", *words, "--export", "p.folded", "--", KNOWN, "sleeps", 5,
                         10000)
    assert "waits are timed by events" in result.stderr
    assert sum(count for frames, count in folded().items() if "nap" in frames) >= 45


@pytest.mark.parametrize("method", ["dwarf,8192", "fp"])
def test_why_has_stacks_by_the_other_methods(method):
    run([], "why", f"--user-callchain={method}", "--export", "p.folded", "--", KNOWN, "sleeps", 5,
        10000)
    wanted = {"do_nanosleep", "clock_nanosleep", *["nap", "main"] * (method != "fp")}
    assert sum(ns for frames, ns in folded().items() if wanted <= set(frames)) >= 45e6


def test_a_long_wait_keeps_its_stack_while_the_keys_of_others_come_and_go():
    """With perf's copy each wait has a key of its own, and 32,768 of them are a generation."""
    run([], "why", "--user-callchain=dwarf,256", "--export", "p.folded", "--", "taskset", "-c",
        min(os.sched_getaffinity(0)), "sh", "-c", f"{KNOWN} pingpong 80000; exit")
    waits = Counter({frames: ns for frames, ns in folded().items() if frames[0] == "sh"})
    assert "do_wait" in waits.most_common(1)[0][0]


# Has a Bloom filter hash a large value 15 times over, for 400 ms of CPU time.
IN_BPF_CALLS = f"""import ctypes, struct, time
call = lambda command, attr: ctypes.CDLL(None).syscall({BPF}, command, attr, len(attr))
value = ctypes.create_string_buffer(16384)
fd = call(0, struct.pack("4I48xQ", 30, 0, len(value), 1, 15))
attr = struct.pack("3Q", fd, 0, ctypes.addressof(value))
while time.process_time() < 0.4:
    assert call(2, attr) == 0
"""


@pytest.mark.parametrize("words, told_so", [
    (["record"], True), (["why", "-F", 1000], True),
    (["record", "--user-callchain=dwarf,32000"], False)])
def test_ticks_that_the_kernel_drops_are_a_gap(words, told_so):
    result = kscope_json(*words, "--", sys.executable, "-c", IN_BPF_CALLS)
    assert result.status == 0, result.stderr
    assert any("has no samples" in gap for gap in result.summary["gaps"]) == told_so
    assert told_so or result.objects("row")[0]["values"]["on_cpu"] > 340
