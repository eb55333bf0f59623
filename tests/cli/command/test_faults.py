# SPDX-License-Identifier: GPL-2.0-only
"""Each fault gives a right result or a stated gap, and the target is not harmed."""

import contextlib
import fcntl
import os
import random
import re
import resource
import select
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gated import gated, release, status_of
from harness import (ENGINES, KNOWN, KSCOPE, SANITIZED, TIMEOUT, WORKLOADS, Result, finish,
                     kscope_json, running, started, wait_until)
from listening import CONFINED, confined

EVENT, COUNT = "syscalls:sys_enter_getppid", "sys_enter_getppid"
PROBE = f'uprobe:work@"{WORKLOADS / "gated"}"'
CONTAINER = ["unshare", "--pid", "--mount", "--net", "--fork", "--mount-proc", "--kill-child"]
engines = pytest.mark.parametrize("engine", ENGINES)


def counting(engine, *words):
    return ["top", "--format", "json", "--engine", engine, "-i", 0, "-e", EVENT, *words]


def total(result):
    return sum(result.totals("pid", COUNT).values())


def run(*command, **options):
    with started(*command, **options) as process:
        return finish(process)


def children(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


@pytest.mark.parametrize("engine, how", [("ring", []), ("ring", ["--ptrace"]), ("bpf", [])])
def test_a_storm_of_forks_and_orphans_is_counted_whole(engine, how):
    with gated("brood", 3, 8) as target, running(*counting(engine, *how, "-p", target.pid)) as tool:
        assert release(target) == 8 * 51 * 3
        assert list(finish(tool).clean().totals("pid", COUNT).values()) == [3] * 8 * 51


@engines
def test_5000_threads_are_counted_whole(engine):
    with gated("family", 2, 5000) as target, running(*counting(engine, "-p", target.pid)) as tool:
        made = release(target)
        assert total(finish(tool).clean()) == made == 2 * 5004


@engines
def test_a_target_in_a_container_is_watched_from_outside(engine):
    with started(*CONTAINER, WORKLOADS / "gated", "family", 10, 2, stdin=subprocess.PIPE) as box:
        assert box.stdout.readline() == "ready\n"
        with running(*counting(engine, "-p", *children(box.pid))) as tool:
            made = release(box)
            assert total(finish(tool).clean()) == made == 60


def test_kscope_in_a_container_counts_its_command_under_the_ids_there():
    result = run(*CONTAINER, KSCOPE, *counting("auto", "--", KNOWN, "churn", 10, 5)).clean()
    calls = result.totals("pid", COUNT)
    assert list(calls.values()) == [10] * 5
    assert max(calls) < 20


WAYS = {"ring": ["--engine", "ring"], "bpf": ["--engine", "bpf"], "ptrace": ["--ptrace"],
        "pause": ["--engine", "ring", "--pause"], "probe": ["--engine", "ring", "-e", PROBE]}


@contextlib.contextmanager
def interrupted(way, moment, ending):
    """A target that keeps making threads, and a kscope that gets a signal as it attaches."""
    with gated("storm", 5, 2) as target, \
            started(KSCOPE, *counting("auto", *WAYS[way], "-p", target.pid)) as tool:
        time.sleep(moment)
        tool.send_signal(ending)
        yield target, tool


def moments(seed, count):
    """Spread evenly, in order of magnitude, from before the attach to after it."""
    chance = random.Random(seed)
    return [0.002 * 100 ** ((index + chance.random()) / count) for index in range(count)]


def probes_of(pid):
    return [line for line in Path("/sys/kernel/tracing/dynamic_events").read_text().splitlines()
            if f"kscope_{pid}_" in line]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGPIPE], ids=lambda s: s.name)
def test_a_fatal_signal_at_any_moment_leaves_the_target_whole(way, ending):
    for moment in moments(f"{way} {ending}", 5):
        with interrupted(way, moment, ending) as (target, tool):
            assert tool.wait(30) == -ending
            assert release(target) % 5 == 0
            assert finish(target).status == 0
            wait_until(lambda: not probes_of(tool.pid), "the probes to go")


@pytest.mark.parametrize("way", WAYS)
def test_a_stopped_kscope_holds_only_a_target_that_it_was_told_to_hold(way):
    for moment in moments(way, 5):
        with interrupted(way, moment, signal.SIGSTOP) as (target, tool):
            wait_until(lambda: set(status_of(tool.pid, "State")) == {"T"}, "kscope to stop")
            if way in ("ptrace", "pause"):
                tool.send_signal(signal.SIGCONT)
            made = release(target)
            assert finish(target).status == 0
            tool.send_signal(signal.SIGCONT)
            result = finish(tool)
        if result.status:
            assert result.status == 1
            assert f"process {target.pid}" in result.stderr or "exited" in result.stderr
        else:
            assert result.summary["stop"] == "exited"
            assert sum(row["values"].get(COUNT, 0) for row in result.objects("row")) <= made


@pytest.mark.parametrize("first, second", [("ring", "ring"), ("ring", "bpf"), ("bpf", "bpf")])
def test_two_copies_at_once_each_count_everything(first, second):
    with gated("family", 100, 2) as target, \
            running(*counting(first, "-e", PROBE, "-p", target.pid)) as one, \
            running(*counting(second, "-e", PROBE, "-p", target.pid)) as other:
        assert release(target) == 600
        results = [finish(tool).clean() for tool in (one, other)]
    for result in results:
        assert (total(result), sum(result.totals("pid", "work").values())) == (600, 6)


@pytest.mark.alone
def test_its_own_output_does_not_feed_its_trace(tmp_path):
    output = tmp_path / "trace.json"
    with running("trace", "--format", "json", "-o", output, "-e",
                 "syscalls:sys_enter_write") as tool:
        for size in (7771, 7772, 7773):
            (tmp_path / "written").write_bytes(bytes(size))
            wait_until(lambda: f'"count":{size}' in output.read_text(), "the line")
        tool.terminate()
        finish(tool)
    writers = {event["pid"] for event in Result(0, output.read_text(), "").objects("event")}
    assert os.getpid() in writers
    assert tool.pid not in writers


@pytest.mark.alone
def test_its_own_waking_does_not_keep_it_awake(tmp_path):
    output = tmp_path / "trace.json"
    began = time.monotonic()
    with started(KSCOPE, "trace", "--format", "json", "-o", output, "-e", "sched:sched_switch",
                 "--watermark", 0, "--duration", "300ms") as tool:
        assert finish(tool).status == 0
    milliseconds = 1000 * (time.monotonic() - began)
    sleeps = [event for event in Result(0, output.read_text(), "").objects("event")
              if event["tid"] == tool.pid]
    # A round is a rest, a wait and a few preemptions. Without the rest it takes microseconds.
    assert 0 < len(sleeps) < 8 * milliseconds


def limited(kind, limit):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (limit, limit))}


@pytest.mark.skipif(SANITIZED, reason="the sanitizer needs descriptors of its own")
@pytest.mark.parametrize("words", [["top", "--engine", "ring"], ["top", "--engine", "bpf"], ["top"],
                                   ["trace", "-g"]], ids=" ".join)
def test_too_few_descriptors_give_the_answer_or_name_the_limit(words):
    for limit in range(4, 1000, 2):
        result = kscope_json(*words, "-e", EVENT, "--", KNOWN, "churn", 5, 2,
                             **limited(resource.RLIMIT_NOFILE, limit))
        if result.status == 0:
            assert result.summary["events"] == 10
        else:
            assert result.status == 1, result.stderr
        if not result.stderr:
            break
        assert "ulimit -n" in result.stderr, limit
    assert limit > 4
    result.clean()


def only(*capabilities):
    """As root, whose files tracefs is, but with no other capability."""
    return ["setpriv", "--bounding-set=-all" + "".join(f",+{name}" for name in capabilities)]


@engines
def test_perfmon_and_bpf_are_capability_enough(engine):
    result = run(*only("perfmon", "bpf"), KSCOPE, *counting(engine, "--", KNOWN, "churn", 10, 5))
    assert total(result.clean()) == 50


@pytest.mark.alone
@engines
def test_no_locked_memory_is_needed(engine):
    # Each user may lock a little for perf, and other runs may have used up root's share.
    result = run(*confined(["CAP_PERFMON", "CAP_BPF", "CAP_DAC_READ_SEARCH"]),
                 *counting(engine, "--", KNOWN, "churn", 10, 5), **CONFINED,
                 **limited(resource.RLIMIT_MEMLOCK, 0))
    assert total(result.clean()) == 50


def test_a_ring_beyond_the_locked_memory_limit_names_it():
    result = run(*only("perfmon"), KSCOPE, "trace", "-e", EVENT, "-m", 4096, "--", "true",
                 **limited(resource.RLIMIT_MEMLOCK, 0))
    assert (result.status, "ulimit -l" in result.stderr) == (1, True)


def without_btf(*words):
    return run("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"',
               "sh", KSCOPE, *words)


@pytest.mark.parametrize("profiler", [["top", "-e", EVENT],
                                      ["syscalls"], ["task-state"], ["rundelay"]],
                         ids=lambda words: words[0])
def test_a_kernel_without_btf_gives_the_same_answers(profiler):
    result = without_btf(*profiler, "--format", "json", "--", KNOWN, "churn", 10, 5).clean()
    assert result.objects("row")
    if profiler[0] == "syscalls":
        assert result.totals("syscall", "calls")["getppid"] == 50


@contextlib.contextmanager
def full_pipe():
    reading, writing = os.pipe()
    with open(reading, "rb"), open(writing, "wb", buffering=0) as pipe:
        pipe.write(bytes(fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)))
        yield pipe


def test_a_signal_ends_it_though_stderr_is_stalled_too():
    with gated("nervous", 5) as target, full_pipe() as pipe, \
            running("trace", "-e", EVENT, "-p", target.pid, stdout=pipe, stderr=pipe) as tool:
        release(target)
        tool.terminate()
        assert finish(tool).status == 1


@pytest.mark.parametrize("how", ["--pause", "--ptrace"])
def test_a_stalled_reader_does_not_hold_the_target(how):
    # -C gives it something to say at the start.
    with gated("family", 5) as target, full_pipe() as pipe, \
            running("trace", "-e", EVENT, how, "-C", 0, "-p", target.pid, stderr=pipe):
        wait_until(lambda: "t" not in status_of(target.pid, "State"), "the target to go free")
        assert release(target) == 20


def test_a_task_that_stops_late_is_let_go_though_the_reader_stalls():
    with started(WORKLOADS / "vforks", stdin=subprocess.PIPE) as target, full_pipe() as pipe:
        assert target.stdout.readline() == "ready\n"
        with running("trace", "--format", "json", "-e", EVENT, "--ptrace", "-N", 1,
                     "-p", target.pid, stdout=pipe) as tool:
            # The child makes the one call, and the parent cannot stop until that has exited.
            target.stdin.write("go\n")
            target.stdin.flush()
            wait_until(lambda: "futex" in Path(f"/proc/{tool.pid}/wchan").read_text(),
                       "kscope to wait for its reader")
            assert finish(target, "go\n").stdout == "done\n"


def test_two_copies_may_share_stdin():
    reading, writing = os.pipe()
    with contextlib.ExitStack() as stack:
        stack.enter_context(open(reading))
        lines = stack.enter_context(open(writing, "wb", buffering=0))
        tools = [stack.enter_context(running("trace", "--format", "json", "-e", EVENT, "-t",
                                             os.getpid(), stdin=reading)) for _ in range(2)]
        for cpu, tool in zip(os.sched_getaffinity(0), tools):
            os.sched_setaffinity(tool.pid, {cpu})
        for _ in range(50):
            lines.write(b"marker\n")
            wait_until(lambda: not select.select([reading], [], [], 0)[0], "the line to be read")
        for tool in tools:
            tool.terminate()
        assert sum(len(finish(tool).clean().objects("marker")) for tool in tools) == 50


@pytest.mark.parametrize("unshare, cause", [(["--pid"], "another PID namespace"),
                                            (["--time", "--monotonic", 5000], "time namespace")])
def test_a_namespace_that_would_falsify_the_result_is_refused(unshare, cause):
    with started("unshare", "--fork", *unshare, KSCOPE, "top", "-e", EVENT, "--", "true",
                 env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}) as tool:
        result = finish(tool)
    assert result.status == 1 and cause in result.stderr


def test_a_signal_ends_it_though_commands_are_waiting_to_run(tmp_path):
    gate, begun = tmp_path / "gate", tmp_path / "begun"
    os.mkfifo(gate)
    event = f'{EVENT}//exec=system("touch begun; read line <gate")/'
    with gated("nervous", 5) as target, \
            running("trace", "--format", "json", "-o", "out", "-e", event, "-p", target.pid,
                    cwd=tmp_path, stderr=subprocess.DEVNULL) as tool:
        release(target)
        wait_until(begun.exists, "the first command")
        tool.terminate()
        assert finish(tool).status == 0
    gate.write_text("\n")
    [gap] = Result(0, (tmp_path / "out").read_text(), "").summary["gaps"]
    assert "before 5 commands" in gap


def test_no_signal_is_lost_when_its_tracer_is_killed():
    script = """if True:
        import os, select, signal
        sent, taken = 0, []
        signal.signal(signal.SIGUSR1, lambda *_: taken.append(1))
        print(flush=True)
        while not select.select([0], [], [], 0)[0]:
            os.kill(os.getpid(), signal.SIGUSR1)
            sent += 1
        print(sent - len(taken))"""
    with started(sys.executable, "-c", script, stdin=subprocess.PIPE) as target:
        target.stdout.readline()
        for _ in range(60):
            with running("trace", "-e", EVENT, "--ptrace", "-m", 1, "-p", target.pid) as tool:
                time.sleep(0.005)  # Or it would always be killed in its sleep.
                assert tool.poll() is None
        assert finish(target, "\n").stdout == "0\n"


def test_a_command_that_asks_to_be_traced_runs_to_its_end():
    script = """if True:
        import ctypes, signal
        signal.signal(signal.SIGUSR1, lambda *_: print("taken"))
        ctypes.CDLL(None).ptrace(0, 0, 0, 0)
        signal.raise_signal(signal.SIGUSR1)
        raise SystemExit(7)"""
    result = kscope_json("trace", "-e", EVENT, "--", sys.executable, "-c", script)
    assert (result.status, result.stderr) == (7, "taken\n")


@pytest.mark.skipif(SANITIZED, reason="the sanitizer needs descriptors of its own")
@pytest.mark.parametrize("words", [["trace", "-e", f"{EVENT}//push=127.0.0.1:0/"],
                                   ["top", "-e", EVENT, "--listen", 0]], ids=["push", "listen"])
def test_a_listener_without_descriptors_rests_until_it_has_some(words):
    with gated("nervous", 1) as target, running(*words, "-p", target.pid) as tool:
        port = int(re.search(r"127.0.0.1:(\d+)", tool.stderr.readline())[1])
        limits = resource.prlimit(tool.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(tool.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        with socket.create_connection(("127.0.0.1", port), TIMEOUT) as client:
            client.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
            before = int(status_of(tool.pid, "voluntary_ctxt_switches")[0])
            wait_until(lambda: int(status_of(tool.pid, "voluntary_ctxt_switches")[0]) > before + 10,
                       "it to sleep between tries")
            resource.prlimit(tool.pid, resource.RLIMIT_NOFILE, limits)
            assert client.recv(1)
