# SPDX-License-Identifier: GPL-2.0-only
"""Uprobes on thousands of threads take few descriptors, miss nothing, and spare other processes."""

import contextlib
import os
import resource
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from gated import release
from harness import WORKLOADS, finish, running, started
from test_python_stacks import OPTIONS, PYTHON, stacks

CROWD = WORKLOADS / "crowd"
LEAK_BYTES = 4242
FEW = 4
THREADS, LIMIT = (60, 160) if os.environ.get("KSCOPE_GUEST") else (5000, 1024)
# With an event and the task records on each, these are too many to watch one by one.
ENOUGH = LIMIT // 3


@contextlib.contextmanager
def crowd(*words):
    with started(CROWD, *words, stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def attached(target, profiler, *words):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (LIMIT, LIMIT))

    return running(profiler, "--format", "json", "-i", 0, *words, "-p", target.pid,
                   preexec_fn=limit)


def observe(*words, mode=(), threads=THREADS):
    """Runs kscope on a crowd. Returns its result, and how many calls the crowd made."""
    with crowd(threads, *mode) as target, attached(target, *words) as process:
        made = release(target)
        process.send_signal(signal.SIGINT)
        return finish(process), made


def rows(result, table):
    return [row for row in result.objects("row") if row["table"] == table]


@pytest.mark.parametrize("words", [["--latency"], pytest.param([], marks=pytest.mark.wide)],
                         ids=["latency", "counts"])
def test_calls_counts_every_thread_and_child(words):
    result, made = observe("calls", "--func", "step", *words)
    assert result.summary["gaps"] == []
    assert [row["values"]["hits"] for row in rows(result, "calls")] == [made]
    assert [row["values"]["calls"] for row in rows(result, "latency")] == [made] * len(words)


def test_kmemleak_finds_the_block_of_every_thread():
    result, _ = observe("kmemleak", "-g")
    assert result.summary["gaps"] == []
    leaks = [row for row in result.objects("row") if "run_thread" in str(row)
             and "step" in str(row) and "run_child" not in str(row)]
    assert sum(row["values"]["bytes"] for row in leaks) == THREADS * LEAK_BYTES


def test_arguments_results_and_filters_work_after_the_first_thread_has_left():
    result, _ = observe("top", "--engine", "ring", "-e",
                        f'uprobe:step@"{CROWD}"/arg1<2/key=arg1/,'
                        f'uretprobe:step@"{CROWD}"/retval==20/key=retval/',
                        mode=["leaderless"], threads=ENOUGH)
    found = Counter()
    for row in result.objects("row"):
        found[next(iter(row["key"].values()))] += sum(row["values"].values())
    assert found == {-1: 2 * FEW, 0: 1, 1: 1, 20: 1}


def code_of(pid):
    """The program's own code, as the process has it in memory."""
    line = next(line for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                if line.endswith("/crowd") and "x" in line.split()[1])
    start, end = (int(number, 16) for number in line.split()[0].split("-"))
    with open(f"/proc/{pid}/mem", "rb") as memory:
        return os.pread(memory.fileno(), end - start, start)


def test_other_processes_of_the_same_program_get_no_breakpoint():
    with crowd(FEW) as earlier, crowd(ENOUGH) as target:
        original = code_of(target.pid)
        with attached(target, "calls", "--func", "step", "--latency"), crowd(FEW) as later:
            assert code_of(target.pid) != original
            assert code_of(earlier.pid) == code_of(later.pid) == original


@pytest.mark.skipif(b"function__entry" not in Path(PYTHON).read_bytes(),
                    reason=f"{PYTHON} was built without --with-dtrace")
def test_python_s_calls_are_followed_in_every_thread():
    script = f"""if True:
        import os, sys, threading
        gate = threading.Event()
        def leaf():
            os.getppid()
        def run():
            gate.wait()
            leaf()
        for _ in range({ENOUGH}):
            threading.Thread(target=run).start()
        print("ready", flush=True)
        sys.stdin.readline()
        gate.set()"""
    with started(PYTHON, "-S", "-c", script, stdin=subprocess.PIPE) as target:
        assert target.stdout.readline() == "ready\n"
        with attached(target, "trace", *OPTIONS) as process:
            finish(target, "\n")
            assert stacks(finish(process).clean()) == {("leaf",): ENOUGH}
