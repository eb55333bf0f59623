# SPDX-License-Identifier: GPL-2.0-only
"""What counting one process's events adds to each of them."""

import json
import platform
import re
import signal
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from measure import (FLOOR, KNOWN, KSCOPE, SEEDED, Command, Figure, Invalid, Settings, interleave,
                     ratio, run)

GETPPID = {"x86_64": 110, "aarch64": 173}[platform.machine()]


@dataclass(frozen=True)
class Job:
    """Count `event` by `field`. The workload makes as many hits as it is told, all with `key`."""

    event: str
    field: str
    key: int
    workload: Callable[[int], Command]


# Runs a job with this many hits, and returns the CPU seconds of tool and workload together.
Tool = Callable[[Job, int], float]


def check(tool: str, counted: int, hits: int) -> None:
    if counted != hits:
        raise Invalid(f"{tool} counted {counted} of {hits}")


def number_after(pattern: str, text: str) -> int:
    match = re.search(rf"^{pattern} (\d+)$", text, re.MULTILINE)
    return int(match[1]) if match else 0


def bare(job: Job, hits: int) -> float:
    return run(job.workload(hits)).cpu_s


def kscope(job: Job, hits: int) -> float:
    result = run([KSCOPE, "top", "--format", "json", "-e", f"{job.event}//key={job.field}/", "--",
                  *job.workload(hits)])
    rows = [row for row in map(json.loads, result.stdout.splitlines()) if row["type"] == "row"]
    check("kscope", sum(sum(row["values"].values()) for row in rows
                        if row["key"][job.field] == job.key), hits)
    return result.cpu_s


def bpftrace(job: Job, hits: int) -> float:
    script = f"tracepoint:{job.event} /pid == cpid/ {{ @[args->{job.field}] = count(); }}"
    result = run(["bpftrace", "-e", script, "-c", " ".join(job.workload(hits))])
    check("bpftrace", number_after(rf"@\[{job.key}\]:", result.stdout), hits)
    return result.cpu_s


def floor(job: Job, hits: int) -> float:
    result = run([FLOOR, f"{FLOOR}.bpf.o", *job.workload(hits)])
    check("the floor", number_after(str(job.key), result.stdout), hits)
    return result.cpu_s


def added_ns(settings: Settings, job: Job, hits: int, tools: list[Tool]) -> list[float]:
    """For each tool: (CPU time with it - its start-up - the bare workload's) / hits."""
    def per_hit_ns(tool: Tool) -> float:
        return (tool(job, hits) - tool(job, 0)) / hits * 1e9

    costs = interleave(settings.rounds,
                       {tool.__name__: partial(per_hit_ns, tool) for tool in [bare, *tools]})
    return [costs[tool.__name__] - costs["bare"] for tool in tools]


def per_system_call(settings: Settings, label: str, calls: int, tools: list[Tool]) -> list[Figure]:
    """The tools are kscope, bpftrace and the floor, in that order."""
    job = Job("raw_syscalls:sys_enter", "id", GETPPID, lambda n: [KNOWN, "syscalls", str(n)])
    ours, theirs, least = added_ns(settings, job, settings.scaled(calls), tools)
    return [
        Figure(f"{label}: added cost / bpftrace's", ratio(ours, theirs), 0.5, "x",
               f"{ours:.0f} ns, bpftrace {theirs:.0f} ns"),
        Figure(f"{label}: added cost / the floor's", ratio(ours, least), 1.25, "x",
               f"{ours:.0f} ns, floor {least:.0f} ns"),
    ]


def raw_path(settings: Settings) -> list[Figure]:
    return per_system_call(settings, "top by system call", 10_000_000, [kscope, bpftrace, floor])


def ordinary_path(settings: Settings) -> list[Figure]:
    job = Job("signal:signal_generate", "sig", signal.SIGURG,
              lambda n: [SEEDED, "signals", str(n), "0"])
    ours, theirs = added_ns(settings, job, settings.scaled(1_000_000), [kscope, bpftrace])
    return [Figure("top with no raw path: added cost / bpftrace's", ratio(ours, theirs), 1, "x",
                   f"{ours:.0f} ns, bpftrace {theirs:.0f} ns")]
