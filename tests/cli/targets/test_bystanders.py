# SPDX-License-Identifier: GPL-2.0-only
"""Where a task target is watched on whole CPUs, other tasks' hits never reach the rings."""

import contextlib
import os
import re
import resource
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from folded import Folded
from gated import gated, release, status_of
from harness import KNOWN, KSCOPE, finish, running, started, wait_until

# Rings on whole CPUs take the forks and exits of every process.
pytestmark = pytest.mark.alone

THREADS = 150
WHOLE_CPUS = "so whole CPUs are watched"
# Its other threads only rest. Each nap is one switch and one wake-up.
NAPPER = f"""import os, sys, threading, time
threading.stack_size(65536)
for _ in range({THREADS}): threading.Thread(target=time.sleep, args=[9999], daemon=True).start()
print("ready", flush=True)
sys.stdin.readline()
for _ in range(20): time.sleep(0.005)
os.execv("{KNOWN}", ["known", "burn", "50", "3"])
"""


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))


def watching(profiler, target, *words):
    return running(profiler, "--format", "json", "-v", "-m", 256, "-p", target.pid, *words,
                   preexec_fn=few_descriptors)


def disturb(tool, *workload):
    """Were the workload's hits written to the rings, these would overflow."""
    tool.send_signal(signal.SIGSTOP)
    wait_until(lambda: set(status_of(tool.pid, "State")) == {"T"}, "kscope to stop")
    subprocess.run([KNOWN, *map(str, workload)], check=True, capture_output=True)
    tool.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def napper():
    with started(sys.executable, "-IS", "-c", NAPPER, stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        wait_until(lambda: set(status_of(process.pid, "State")) == {"S"}, "its threads to rest")
        yield process


def nap(target, tool):
    target.communicate("go\n")
    result = finish(tool)
    assert result.status == 0, result.stderr
    assert result.summary["lost"] == 0
    assert "records on CPU" not in result.stderr
    return result


def test_record_copies_no_stack_of_a_bystander(tmp_path):
    with napper() as target, watching("record", target, "-F", 500, "--user-callchain=dwarf,4096",
                                      "--export", tmp_path / "p.folded") as tool:
        disturb(tool, "pingpong", 10000)
        result = nap(target, tool)
    stacks = Folded((tmp_path / "p.folded").read_text())
    assert WHOLE_CPUS in result.stderr
    assert stacks.under("clock_nanosleep") >= 40 and stacks.under("descend") >= 10
    assert not [frame for stack in stacks.stacks for frame in stack if "bpf_" in frame]


def test_oncpu_gets_the_switches_of_the_target_alone():
    with napper() as target, watching("oncpu", target, "-i", 0) as tool:
        disturb(tool, "pingpong", 10000)
        result = nap(target, tool)
    assert WHOLE_CPUS in result.stderr
    assert result.totals("tid", "runs")[target.pid] >= 20
    assert result.totals("tid", "total_ns")[target.pid] >= 45e6


def test_a_tracepoint_is_counted_exactly_and_for_the_target_alone():
    event = "syscalls:sys_enter_getppid"
    with gated("family", 10, THREADS) as target, \
            watching("top", target, "--engine", "ring", "-i", 0, "-e", event) as tool:
        disturb(tool, "syscalls", 50000)
        made = release(target)
        result = finish(tool)
    assert WHOLE_CPUS in result.stderr
    assert (result.summary["events"], result.summary["lost"]) == (made, 0)


def test_a_relayed_record_has_its_strings_and_passes_its_filter():
    with napper() as target, watching(
            "trace", target, "-e", 'sched:sched_process_exec/filename~"*known"/,'
            'sched:sched_process_exec/filename=="other"/') as tool:
        [event] = nap(target, tool).objects("event")
    assert (event["fields"]["filename"], event["tid"]) == (KNOWN, target.pid)


def test_wake_ups_with_stacks_are_those_of_the_target_alone():
    with napper() as target, running("trace", "--format", "json", "-m", 256, "-g", "-e",
                                     "sched:sched_waking", "-p", target.pid) as tool:
        disturb(tool, "pingpong", 10000)
        events = nap(target, tool).objects("event")
    own = [event for event in events if event["fields"]["pid"] == target.pid]
    assert len(own) >= 15 and own[0]["fields"]["prio"] == 120
    assert own[0]["fields"]["comm"] == Path(sys.executable).name
    [(top, _)] = Counter(event["stack"][0]["symbol"] for event in own).most_common(1)
    assert top == "try_to_wake_up"


@pytest.mark.parametrize("profiler", ["task-state", "rundelay"])
def test_the_schedulers_profilers_take_no_switch_of_a_bystander(profiler):
    with napper() as target, running(profiler, "--format", "json", "--engine", "ring", "-m", 256,
                                     "-i", 0, "-p", target.pid) as tool:
        disturb(tool, "pingpong", 10000)
        assert nap(target, tool).summary["events"] >= 40


def test_without_bpf_the_threads_are_watched_one_by_one():
    words = ["setpriv", "--bounding-set=-bpf,-sys_admin", "--inh-caps=-all", KSCOPE,
             "profile", "-v", "--duration", "1ms", "-p"]
    # Enough for two descriptors a thread and CPU, but not twice over.
    limit = 7 * 60 * os.cpu_count() // 2
    with gated("family", 1, 60) as target:
        with started(*words, target.pid, preexec_fn=lambda: resource.setrlimit(
                resource.RLIMIT_NOFILE, (limit, limit))) as tool:
            result = finish(tool)
    assert result.status == 0, result.stderr
    assert re.search("whole CPUs cannot be watched: .*CAP_BPF", result.stderr)
