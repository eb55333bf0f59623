# SPDX-License-Identifier: GPL-2.0-only
"""Runs kscope and the workloads as a user would."""

import contextlib
import json
import os
import platform
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
KSCOPE = os.environ.get("KSCOPE", str(ROOT / "kscope"))
SANITIZED = "sanitize" in KSCOPE
WORKLOADS = ROOT / "build" / "workloads"
KNOWN = str(WORKLOADS / "known")
ENGINES = ["ring", "bpf"]
GETPPID = {"x86_64": 110, "aarch64": 173}[platform.machine()]
IN_GUEST = bool(os.environ.get("KSCOPE_GUEST"))
TIMEOUT = 480 if IN_GUEST else 120


class Result:
    """A finished run. `stderr` leaves out the line that the `known` workload prints."""

    def __init__(self, status, stdout, stderr):
        self.status = status
        self.stdout = stdout
        self.stderr = "".join(
            line for line in stderr.splitlines(True) if not line.startswith("known: "))

    def objects(self, kind=None):
        parsed = [json.loads(line) for line in self.stdout.split("\n") if line]
        return [item for item in parsed if kind in (None, item["type"])]

    @property
    def summary(self):
        last = json.loads(self.stdout.rstrip("\n").rsplit("\n", 1)[-1])
        assert last["type"] == "summary"
        return last

    def totals(self, key, value):
        """One column, summed over all intervals, by one key."""
        totals = Counter()
        for row in self.objects("row"):
            totals[row["key"][key]] += row["values"][value]
        return totals

    def clean(self):
        """Checks that the run succeeded and had nothing to complain of."""
        assert (self.status, self.stderr) == (0, "")
        return self


@contextlib.contextmanager
def started(*command, **options):
    """A child process that does not outlive the block."""
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
               "encoding": "utf-8", **options}
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process, stdin=None):
    stdout, stderr = process.communicate(stdin, timeout=TIMEOUT)
    return Result(process.returncode, stdout or "", stderr or "")


def kscope(*words, **options):
    with started(KSCOPE, *words, **options) as process:
        return finish(process)


def kscope_json(profiler, *words, **options):
    return kscope(profiler, "--format", "json", *words, **options)


def wait_until(condition, what="the condition"):
    deadline = time.monotonic() + TIMEOUT / 4
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return value


def in_epoll(function):
    return "ep_poll" in function or "epoll_wait" in function


@contextlib.contextmanager
def running(*words, **options):
    """kscope in the background, once its events are enabled and it waits in its loop.

    Under a flood of events it may never wait.
    """
    with started(KSCOPE, *words, **options) as process:
        wchan = Path(f"/proc/{process.pid}/wchan")
        wait_until(lambda: process.poll() is not None or in_epoll(wchan.read_text()),
                   "kscope to start")
        yield process


def interrupt(process):
    process.send_signal(signal.SIGINT)
    return finish(process)


def stop(child):
    child.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, child.pid, os.WSTOPPED)
