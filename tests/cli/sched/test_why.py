# SPDX-License-Identifier: GPL-2.0-only
"""`why` on programs with a planted cause, and on threads that do nothing while it watches."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from harness import (KNOWN, ROOT, WORKLOADS, finish, kscope, kscope_json, running, started,
                     wait_until)
from planted_causes import BLOCKED, CAUSES, Planted, check_blocked, table, times

MS = 250
# Over twice as long as a busy machine keeps a thread from its CPU.
LONG_MS = 1000


@pytest.fixture
def on_disk():
    """The temporary directory may be in memory."""
    directory = ROOT / "build" / f"why-{os.getpid()}"
    directory.mkdir()
    yield directory
    (directory / "file").unlink(missing_ok=True)
    directory.rmdir()


@pytest.mark.parametrize("case", BLOCKED, ids=lambda case: case[0])
def test_a_planted_wait_is_named_with_its_time_place_and_waker(case, on_disk):
    check_blocked(on_disk, MS, *case)


SENDER = """import socket
here, there = socket.socket(type=socket.SOCK_DGRAM), socket.socket(type=socket.SOCK_DGRAM)
there.bind(("127.0.0.1", 0))
here.connect(there.getsockname())
print(flush=True)
while True: here.send(bytes(60000))
"""


def test_a_timer_that_interrupts_a_sender_on_loopback_is_not_taken_for_it():
    on_one_cpu = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    with started(*on_one_cpu, sys.executable, "-c", SENDER) as sender:
        sender.stdout.readline()
        result = kscope_json("why", "--", *on_one_cpu, KNOWN, "sleeps", 200, 1000)
    wakers = {row["key"]["comm"] for row in table(result, "wakers", cause="sleep")}
    assert wakers - {"[unknown]"} == {"[interrupt]"}


def test_a_busy_loop_is_running_in_user_code():
    run = Planted("cpu", MS)
    run.check("running", "running")
    assert "spin" in run.places("running")[0][1]
    assert table(run.result, "modes", mode="user")[0]["values"]["share"] > 0.5


def test_noisy_neighbours_are_named():
    run = Planted("neighbour", LONG_MS)
    run.check("runnable", "runnable")
    assert table(run.result, "why")[0]["key"]["cause"] == "runnable"
    assert table(run.result, "wakers", cause="runnable", comm="culprit")


def test_spare_threads_keep_their_rows_and_their_cpu_time_counts():
    result = Planted("pipe", LONG_MS).result
    threads = [row for row in table(result, "threads") if row["labels"]["role"] != "waker"]
    shares, ranked = Counter(), Counter()
    for row in threads:
        shares[row["key"]["tid"]] += row["values"]["share"]
        ranked[row["key"]["cause"]] += row["values"]["total_ns"] - row["values"]["left_out_ns"]
    assert list(shares.values()) == pytest.approx([1] * len(shares), abs=1e-6)
    assert +ranked == times(table(result, "why"))
    assert not any(row["values"]["left_out_ns"]
                   for row in table(result, "threads", cause="running"))
    pool = [row for row in threads if row["key"]["comm"] == "pool"]
    assert len({row["key"]["tid"] for row in pool}) == 12
    assert {row["labels"]["role"] for row in pool} == {"idle"}
    assert table(result, "left_out", reason="untold", place="futex() on a semaphore from idle")


def test_a_parent_that_waits_does_not_hide_its_child():
    # The shell may get its CPU back late, so the child starts only once that waits.
    child = ("until read -r _ _ state _ </proc/$PPID/stat; [ $state = S ]; do :; done; "
             f"exec {CAUSES} sleep {MS}")
    result = kscope_json("why", "--", "sh", "-c", 'sh -c "$0"; true', child)
    shell = table(result, "threads", comm="sh", cause="child")[0]
    assert shell["values"]["left_out_ns"] > 0.5e6 * MS
    assert "sleep" in times(table(result, "why"))
    assert not table(result, "threads", cause="stopped"), "the shell's vfork() is no stop"


@pytest.mark.alone
def test_fast_waits_under_one_wrapper_go_to_their_own_callers():
    result = kscope_json("why", "--", WORKLOADS / "callers", 2000)
    words = re.search(r"^callers: (.*)", result.stderr, re.M)[1].split()
    blocked = dict(zip(words[::2], map(int, words[1::2])))
    seen = Counter()
    for row in table(result, "places", cause="sleep", place="clock_nanosleep() from wrapper"):
        seen[row["key"]["callers"].removesuffix(" < main")] += row["values"]["count"]
    for caller in blocked.keys() & seen.keys():
        assert seen[caller] <= blocked[caller]
    assert 0.98 * blocked["often"] < seen["often"]
    assert seen.total() <= sum(blocked.values())


@contextlib.contextmanager
def python_asleep(code, **options):
    """An interpreter, once all its threads have gone to sleep after the code's first print."""
    with started(sys.executable, "-uc", "import os, select, socket, threading, time\n" + code,
                 stdin=subprocess.PIPE, **options) as process:
        process.stdout.readline()
        tasks = Path(f"/proc/{process.pid}/task")

        def switches():
            states = [path.read_text() for path in sorted(tasks.glob("*/status"))]
            return all("S (sleeping)" in state for state in states) and [
                re.findall(r"ctxt_switches.*", state) for state in states]

        wait_until(lambda: (first := switches()) and first == switches(), "it to sleep")
        yield process


@pytest.mark.parametrize("call, cause", [
    ("time.sleep(1000)", "sleep"),
    ("os.read(0, 1)", "pipe"),
    ("pair[0].recv(1)", "network"),
    ("select.select([pair[0]], [], [])", "network"),
    ("poll.poll()", "pipe"),
    ("select.epoll().poll()", "poll"),
    ("epoll = select.epoll(); epoll.register(0); epoll.poll()", "pipe"),
    ("epoll = select.epoll(); epoll.register(pair[0], select.EPOLLIN); epoll.poll(1000)", "poll"),
    ("threading.Event().wait(1000)", "sleep"),
    ("lock = threading.Lock(); lock.acquire(); lock.acquire()", "lock"),
])
def test_a_thread_that_sleeps_throughout_has_all_the_time_and_a_stack(call, cause):
    with python_asleep("pair = socket.socketpair(); poll = select.poll(); poll.register(0)\n"
                       f"print(); {call}") as process:
        result = kscope_json("why", "-p", process.pid, "--duration", "50ms")
    (row,) = table(result, "why")
    assert (row["key"]["cause"], row["values"]["share"], row["values"]["count"]) == (cause, 1, 1)
    stack = table(result, "places")[0]["stack"]
    symbols = [frame["symbol"] for frame in stack]
    assert "Py_BytesMain" in symbols and int(stack[0]["address"], 16) >> 63


def test_a_stopped_process_is_stopped():
    with python_asleep("print(); time.sleep(1000)") as process:
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        result = kscope_json("why", "-p", process.pid, "--duration", "50ms")
    assert table(result, "why")[0]["key"]["cause"] == "stopped"


@pytest.mark.parametrize("wait", [
    "os.wait()", "select.select([socket.create_server(('127.0.0.1', 0))], [], [])"])
def test_a_resting_parent_points_to_the_children_that_it_had_already(wait):
    with python_asleep("r, w = os.pipe()\n"
                       "if not os.fork(): os.close(w); os.read(r, 1); os._exit(0)\n"
                       f"print(); {wait}") as process:
        child = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().strip()
        advice = kscope("why", "-p", process.pid, "--duration", "50ms").stdout.splitlines()[-1]
    assert shlex.split(advice) == [
        "kscope", "why", "--duration", "10s", "-p", f"{process.pid},{child}"]


@pytest.mark.parametrize("family, address", [("AF_INET", ("127.0.0.1", 0)), ("AF_UNIX", "")])
def test_a_server_waits_for_clients_and_a_client_for_its_server(family, address):
    with python_asleep(f"listener, client = (socket.socket(socket.{family}) for _ in 'lc')\n"
                       f"listener.bind({address!r}); listener.listen()\n"
                       "client.connect(listener.getsockname())\n"
                       "served = listener.accept()[0]\n"
                       "epoll = select.epoll(); epoll.register(listener); epoll.register(0)\n"
                       "for wait in listener.accept, epoll.poll, lambda: served.recv(1):\n"
                       "    threading.Thread(target=wait).start()\n"
                       "print(); client.recv(1)") as process:
        result = kscope_json("why", "-p", process.pid, "--duration", "50ms")
    rows = table(result, "threads", cause="network")
    assert len(rows) == 4
    assert [row["key"]["tid"] for row in rows if not row["values"]["left_out_ns"]] == [process.pid]
    assert table(result, "rests", reason="clients")[0]["values"]["threads"] == 3


def test_a_join_that_has_not_ended_is_a_wait_for_a_child():
    with python_asleep("import ctypes; libc = ctypes.CDLL(None); thread = ctypes.c_ulong()\n"
                       "libc.pthread_create(ctypes.byref(thread), None, libc.pause, None)\n"
                       "print(); libc.pthread_join(thread, None)") as process:
        result = kscope_json("why", "--no-user-callchain", "-p", process.pid, "--duration", "50ms")
    assert list(times(table(result, "threads", tid=process.pid))) == ["child"]


def test_pythons_gil_is_a_lock():
    """A call through PyDLL keeps the GIL, for which the other thread then waits throughout."""
    code = ("import ctypes, threading, time\n"
            "threading.Thread(target=lambda: [time.sleep(0.001) for _ in iter(int, 1)],\n"
            "                 daemon=True).start()\n"
            "for _ in range(10): ctypes.PyDLL(None).usleep(30000)")
    result = kscope_json("why", "--", sys.executable, "-c", code)
    assert any("on Python's GIL" in row["key"]["place"]
               for row in table(result, "places", cause="lock"))
    assert not any("condition" in row["key"]["place"]
                   for row in table(result, "places", cause="sleep"))


def test_one_thread_can_be_chosen():
    with python_asleep("threading.Thread(target=os.read, args=(0, 1)).start()\n"
                       "print(); time.sleep(1000)") as process:
        (tid,) = {int(name) for name in os.listdir(f"/proc/{process.pid}/task")} - {process.pid}
        result = kscope_json("why", "-t", tid, "--duration", "50ms")
    assert [row["key"] for row in table(result, "threads")] == [
        {"tid": tid, "comm": Path(sys.executable).name, "cause": "pipe"}]


@pytest.mark.alone
def test_wakers_outside_the_target_are_followed_back():
    """The target reads from a relay, which reads from a source that sleeps between lines."""
    def stage(name, loop, **options):
        return started(sys.executable, "-uc", f"import os, time\n"
                       f"open('/proc/self/comm', 'w').write('{name}')\n"
                       f"while True: {loop}", **options)

    copy = "os.write(1, os.read(0, 1))"
    with (stage("source", "time.sleep(0.15); os.write(1, b'x')") as source,
          stage("relay", copy, stdin=source.stdout) as relay,
          stage("target", copy, stdin=relay.stdout) as target):
        os.read(target.stdout.fileno(), 4096)
        with running("why", "-p", target.pid) as tool:
            os.read(target.stdout.fileno(), 4096)
            for _ in range(7):
                os.read(target.stdout.fileno(), 4096)
            tool.send_signal(signal.SIGINT)
            text = finish(tool).stdout
    assert re.search(rf"woken by relay \({relay.pid}\)\n"
                     rf" +which was waiting on a pipe .* woken by source \({source.pid}\)\n"
                     r" +which was sleeping .* woken by a timer\n", text), text


def test_the_text_fits_a_screen_and_its_advice_runs(tmp_path, on_disk):
    script = "&".join(f"{CAUSES} {mode} 100 {on_disk}/file"
                      for mode in ("cpu", "mutex", "pipe", "server", "fsync", "sleep")) + "; wait"
    lines = kscope("why", "--", "sh", "-c", script).stdout.splitlines()
    assert len(lines) <= 24
    shares = [float(match[1]) for line in lines if (match := re.match(r" *(\d+\.\d)% ", line))]
    assert sum(shares) == pytest.approx(100, abs=0.35)
    assert shlex.split(lines[-1])[-3:] == ["sh", "-c", script]
    assert kscope(*shlex.split(lines[-1])[1:], cwd=tmp_path).status == 0


def test_threads_beyond_the_limit_are_summed_by_name():
    limit, threads = 4096, 4200
    code = (f"import threading, time\nfor _ in range({threads}):\n"
            "    thread = threading.Thread(target=time.sleep, args=(1e-5,))\n"
            "    thread.start(); thread.join()")
    # The ring holds the whole run, however late kscope reads it.
    result = kscope_json("why", "--no-user-callchain", "-m", 4096, "--", sys.executable, "-c", code)
    assert result.status == 0 and not result.summary["lost"]
    # Wakers outside the target take places too.
    assert len({row["key"]["tid"] for row in table(result, "threads")} - {0}) <= limit
    own = {row["key"]["tid"] for row in table(result, "threads", cause="running")
           if row["labels"]["role"] != "waker"} - {0}
    shared = table(result, "threads", tid=0, cause="running")
    assert limit - 200 < len(own) <= limit
    assert sum(row["values"]["count"] for row in shared) >= threads + 1 - len(own)


def test_it_says_that_it_runs_in_bpf():
    for words in [], ["--engine", "bpf"]:
        assert kscope_json("why", *words, "--", "true").summary["engine"] == "bpf"


def test_the_advice_for_every_cause_is_a_valid_command(tmp_path):
    source = "".join((ROOT / "profilers/why" / name).read_text()
                     for name in ("causes.c", "advice.c"))
    commands = set(re.findall(r'"((?:[a-z-]+) -[^"]*)"', source))
    assert len(commands) >= 8
    for command in commands:
        result = kscope(*command.split(), "--", "true", cwd=tmp_path)
        assert result.status == 0, (command, result.stderr)


def test_a_name_cannot_drive_the_terminal(tmp_path):
    program = tmp_path / "a\x1b[2Jb"
    program.symlink_to(CAUSES)
    text = kscope("why", "--", program, "pipe", 50).stdout
    assert "\x1b" not in text and "a\\x1b[2Jb (" in text


def test_time_that_a_full_ring_hid_is_called_lost():
    code = "print(); input()\nfor _ in range(1000): time.sleep(1e-4)\n"
    with (python_asleep(code * 2) as process,
          running("why", "--format", "json", "--no-user-callchain", "-m", 1, "-p",
                  process.pid) as tool):
        tool.send_signal(signal.SIGSTOP)
        process.stdin.write("\n")
        process.stdin.flush()
        process.stdout.readline()
        tool.send_signal(signal.SIGCONT)
        process.communicate("\n")
        result = finish(tool)
    assert result.summary["lost"] and "raise -m" in result.stderr
    assert times(table(result, "threads", tid=process.pid))["lost"] > 0


@pytest.mark.parametrize("words, remedy", [
    ([], "-p PID"), (["-C", "0"], "-p PID"), (["-i", "100", "--", "true"], "--duration"),
    (["--engine", "ring", "--", "true"], "task-state"),
    (["--listen", "0", "--", "true"], "can be scraped")])
def test_misuse_names_the_remedy(words, remedy):
    result = kscope("why", *words)
    assert result.status == 2 and remedy in result.stderr


def test_help_leaves_out_the_options_that_it_refuses():
    listed = kscope("why", "-h").stdout
    assert "--duration" in listed
    assert not [name for name in ("--cpus", "--interval", "--listen") if name in listed]


def test_the_signal_that_ends_the_command_is_no_wake_up():
    result = kscope("why", "--duration", "300ms", "--", "sleep", 100)
    assert result.status == 0 and "sleep" in result.stdout
    assert "woken by kscope" not in result.stdout
