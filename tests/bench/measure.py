# SPDX-License-Identifier: GPL-2.0-only
"""Runs commands and measures them."""

import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
KSCOPE = str(ROOT / "kscope")
KNOWN = str(ROOT / "build/workloads/known")
SEEDED = str(ROOT / "build/workloads/seeded")
FLOOR = str(ROOT / "build/bench/floor")

Command = Sequence[str]


class Invalid(Exception):
    """A tool failed or gave a wrong answer, so its speed means nothing."""


@dataclass(frozen=True)
class Settings:
    rounds: int
    scale: float
    agent_s: float
    agent_cores: float | None

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))


@dataclass(frozen=True)
class Figure:
    """A measurement and its upper limit, maybe infinite. `beside` gives the numbers behind it."""

    name: str
    value: float
    limit: float
    unit: str
    beside: str = ""

    @property
    def met(self) -> bool:
        return self.value <= self.limit


@dataclass(frozen=True)
class Run:
    wall_s: float
    cpu_s: float  # with that of the children that it waited for
    own_cpu_s: float
    stdout: str
    stderr: str


def cpu_s(pid: int) -> float:
    """The CPU time of all threads of a process, by the clock that clock_getcpuclockid() gives."""
    return time.clock_gettime(~pid << 3 | 2)


def memory_mb(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split(f"\n{field}:")[1].split()[0]) * 1024 / 1e6


def run(command: Command, stdout: int | None = None) -> Run:
    """Runs to the end. Output goes to files, so that nothing here competes for a CPU."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start = time.monotonic()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=errors,
                                   stdout=out if stdout is None else stdout)
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        wall_s = time.monotonic() - start
        own_cpu_s = cpu_s(process.pid)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        errors.seek(0)
        if process.returncode:
            raise Invalid(f"{' '.join(command)}: status {process.returncode}\n{errors.read()}")
        return Run(wall_s, usage.ru_utime + usage.ru_stime, own_cpu_s, out.read(), errors.read())


def run_into_wc(command: Command) -> tuple[Run, int]:
    """Also returns the number of lines that it printed."""
    with subprocess.Popen(["wc", "-l"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as wc:
        assert wc.stdin
        result = run(command, wc.stdin.fileno())
        return result, int(wc.communicate()[0])


@contextlib.contextmanager
def background(command: Command) -> Iterator["subprocess.Popen[bytes]"]:
    """A process whose stdin is a pipe at its end, and which has to last as long as the block."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        assert process.stdin
        process.stdin.close()
        try:
            yield process
            if process.poll() is not None:
                raise Invalid(f"{' '.join(command)}: ended early, with status {process.returncode}")
        finally:
            process.terminate()


def interleave(rounds: int, trials: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    """The median of each trial. They take turns, each round starting with the next one."""
    names = list(trials)
    results: dict[str, list[float]] = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(trials[name]())
    return {name: statistics.median(values) for name, values in results.items()}


def ratio(ours: float, theirs: float) -> float:
    if ours <= 0 or theirs <= 0:
        raise Invalid(f"noise hides the costs ({ours:.3g} and {theirs:.3g}); use a quiet machine")
    return ours / theirs
