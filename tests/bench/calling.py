# SPDX-License-Identifier: GPL-2.0-only
"""What `calls` adds to each call, in the process that it watches and in one that it does not."""

import json
import time
from pathlib import Path

from added_cost import Job, added_ns, check
from measure import KNOWN, KSCOPE, Figure, Invalid, Settings, background, interleave, ratio, run

JOB = Job("probed", "", 0, lambda n: [KNOWN, "calls", str(n)])


def kscope(job: Job, hits: int) -> float:
    result = run([KSCOPE, "calls", "--format", "json", "--func", job.event, "--",
                  *job.workload(hits)])
    rows = [row for row in map(json.loads, result.stdout.splitlines())
            if row.get("table") == "callers" and row["key"]["caller"] in ("often", "seldom")]
    check("kscope", sum(row["values"]["hits"] for row in rows), hits)
    return result.cpu_s


def bpftrace(job: Job, hits: int) -> float:
    script = f"uprobe:{KNOWN}:{job.event} {{ @[ustack(2)] = count(); }}"
    result = run(["bpftrace", "-e", script, "-c", " ".join(job.workload(hits))])
    check("bpftrace", sum(int(line[3:]) for line in result.stdout.splitlines()
                          if line.startswith("]: ")), hits)
    return result.cpu_s


def per_hit(settings: Settings) -> list[Figure]:
    ours, theirs = added_ns(settings, JOB, settings.scaled(300_000), [kscope, bpftrace])
    return [Figure("calls: added cost / bpftrace's", ratio(ours, theirs), 1, "x",
                   f"{ours:.0f} ns, bpftrace {theirs:.0f} ns")]


def changed_bytes(pid: int) -> int:
    """How many bytes of the workload's code differ between a process's memory and the file."""
    maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
    span, _, offset = next(line for line in maps if " r-xp " in line and KNOWN in line).split()[:3]
    start, end = (int(address, 16) for address in span.split("-"))
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(start)
        code = memory.read(end - start)
    return sum(a != b for a, b in zip(code, Path(KNOWN).read_bytes()[int(offset, 16):]))


def await_breakpoint(pid: int) -> None:
    deadline = time.monotonic() + 10
    while not changed_bytes(pid):
        if time.monotonic() > deadline:
            raise Invalid("the watched process got no breakpoint")
        time.sleep(0.01)


def bystander(settings: Settings) -> list[Figure]:
    hits = settings.scaled(2_000_000)
    idle = [KNOWN, "sleeps", "1000", "100000"]
    changed: list[int] = []

    def alone() -> float:
        return run(JOB.workload(hits)).cpu_s / hits * 1e9

    def beside() -> float:
        with background([KSCOPE, "calls", "--func", "probed", "-p", str(watched.pid)]):
            await_breakpoint(watched.pid)
            changed.append(changed_bytes(other.pid))
            return alone()

    with background(idle) as watched, background(idle) as other:
        costs = interleave(settings.rounds, {"alone": alone, "beside": beside})
    return [
        Figure("calls: code changed in an unwatched process", max(changed), 0, " B"),
        Figure("calls: added to each of its calls", costs["beside"] - costs["alone"], 2, " ns",
               f"{costs['beside']:.2f} ns, alone {costs['alone']:.2f} ns"),
    ]
