# SPDX-License-Identifier: GPL-2.0-only
"""What the latency profilers cost, in the kernel and on the ring engine."""

import contextlib
import json
import math
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from added_cost import Job, check, number_after, per_system_call
from measure import (FLOOR, KNOWN, KSCOPE, Command, Figure, Invalid, Settings, background, cpu_s,
                     interleave, memory_mb, ratio, run)

QUIET_S = 0.25

TIMED_CALLS = """
tracepoint:raw_syscalls:sys_enter /pid == cpid/ { @start[tid] = nsecs; }
tracepoint:raw_syscalls:sys_exit /@start[tid]/ {
    @ns[args->id] = hist(nsecs - @start[tid]);
    delete(@start[tid]);
}"""

RUN_QUEUE = """
tracepoint:sched:sched_wakeup, tracepoint:sched:sched_wakeup_new { @start[args->pid] = nsecs; }
tracepoint:sched:sched_switch {
    if ((args->prev_state & 0xff) == 0) { @start[args->prev_pid] = nsecs; }
    $start = @start[args->next_pid];
    if ($start) { @ns = hist(nsecs - $start); delete(@start[args->next_pid]); }
}"""


def objects(text: str, kind: str) -> list[Any]:
    return [item for item in map(json.loads, text.splitlines()) if item["type"] == kind]


def pairs(text: str, syscall: str | None = None) -> int:
    return sum(row["values"].get("calls", 0) for row in objects(text, "row")
               if row["key"].get("syscall") == syscall)


def bpftrace_total(text: str, name: str) -> int:
    histogram = text.partition(f"{name}:")[2].partition("\n\n")[0]
    return sum(map(int, re.findall(r"(\d+) \|", histogram)))


def kscope(job: Job, hits: int) -> float:
    result = run([KSCOPE, "syscalls", "--format", "json", "--", *job.workload(hits)])
    check("kscope", pairs(result.stdout, "getppid"), hits)
    return result.cpu_s


def bpftrace(job: Job, hits: int) -> float:
    result = run(["bpftrace", "-e", TIMED_CALLS, "-c", " ".join(job.workload(hits))])
    check("bpftrace", bpftrace_total(result.stdout, f"@ns[{job.key}]"), hits)
    return result.cpu_s


def floor(job: Job, hits: int) -> float:
    result = run([FLOOR, f"{FLOOR}_timed.bpf.o", *job.workload(hits)])
    check("the floor", number_after(str(job.key), result.stdout), hits)
    return result.cpu_s


def syscalls(settings: Settings) -> list[Figure]:
    return per_system_call(settings, "syscalls", 2_000_000, [kscope, bpftrace, floor])


@contextlib.contextmanager
def watching(command: Command, output: list[str]) -> Iterator["subprocess.Popen[bytes]"]:
    """A tool that runs until the end of the block, when Ctrl-C makes it fill `output`."""
    with tempfile.TemporaryFile("w+") as out, subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=out, stderr=subprocess.DEVNULL) as tool:
        try:
            yield tool
            if tool.poll() is not None:
                raise Invalid(f"{command[0]} ended early, with status {tool.returncode}")
        finally:
            tool.send_signal(signal.SIGINT)
            tool.wait()
        out.seek(0)
        output.append(out.read())


def await_start_up(pid: int) -> None:
    """Until the process all but stops using the CPU."""
    used_s = -math.inf
    while cpu_s(pid) - used_s > QUIET_S / 100:
        used_s = cpu_s(pid)
        time.sleep(QUIET_S)


def pingpong(trips: int) -> list[str]:
    """On one CPU each trip is two waits, and no time goes into waking an idle CPU."""
    return ["taskset", "-c", str(min(os.sched_getaffinity(0))), KNOWN, "pingpong", str(trips)]


def runqlat_loads() -> bool:
    try:
        run(["runqlat", "1", "1"])
    except (Invalid, OSError):
        return False
    return True


def rundelay(settings: Settings) -> list[Figure]:
    """Each tool watches the whole machine."""
    trips = settings.scaled(200_000)

    def cost_s(command: Command, count: Callable[[str], int]) -> float:
        output: list[str] = []
        with watching(command, output) as tool:
            await_start_up(tool.pid)
            before_s = cpu_s(tool.pid)
            used_s = run(pingpong(trips)).cpu_s + cpu_s(tool.pid) - before_s
        if count(output[0]) < 2 * trips:
            raise Invalid(f"{command[0]} timed {count(output[0])} waits in {trips} round trips")
        return used_s

    if runqlat_loads():
        peer, theirs = "runqlat", partial(
            cost_s, ["runqlat"], lambda text: sum(map(int, re.findall(r": (\d+) +\|", text))))
    else:
        peer, theirs = "bpftrace", partial(
            cost_s, ["bpftrace", "-e", RUN_QUEUE], lambda text: bpftrace_total(text, "@ns"))
    cpu = interleave(settings.rounds, {
        "bare": lambda: run(pingpong(trips)).cpu_s,
        "kscope": partial(cost_s, [KSCOPE, "rundelay", "--format", "json", "-i", "0"], pairs),
        peer: theirs,
    })
    our_ns, their_ns = ((cpu[name] - cpu["bare"]) / trips * 1e9 for name in ("kscope", peer))
    return [Figure(f"rundelay: added cost / {peer}'s", ratio(our_ns, their_ns), 1, "x",
                   f"{our_ns:.0f} ns a round trip, {peer} {their_ns:.0f} ns")]


def on_the_ring(settings: Settings, profiler: str, workload: Command) -> list[Figure]:
    lost: list[int] = []

    def pairs_per_s() -> float:
        result = run([KSCOPE, profiler, "--engine", "ring", "--order", "--format", "json", "--",
                      *workload])
        summary, = objects(result.stdout, "summary")
        lost.append(summary["lost"])
        return float(summary["events"] / result.own_cpu_s)

    millions = interleave(settings.rounds, {"kscope": pairs_per_s})["kscope"] / 1e6
    return [
        Figure(f"{profiler} on the ring: events lost", max(lost), 0, "",
               f"the worst of {len(lost)} runs"),
        Figure(f"{profiler} on the ring: pairs a CPU second", millions, math.inf, " M",
               "each from two events or more, merged by time"),
    ]


def ring_engine(settings: Settings) -> list[Figure]:
    calls = [KNOWN, "syscalls", str(settings.scaled(2_000_000))]
    trips = [KNOWN, "pingpong", str(settings.scaled(50_000))]
    return on_the_ring(settings, "syscalls", calls) + on_the_ring(settings, "rundelay", trips)


def growth(name: str, words: Command, short_s: float) -> Figure:
    """Threads come and go all the while, and one call begins early and never returns."""
    output: list[str] = []
    with background([KNOWN, "churn", "1000", str(10**12)]) as busy, background(
            ["sleep", "1000"]) as stuck, watching(
            [KSCOPE, "syscalls", "--format", "json", "-i", "200", *words,
             "-p", f"{busy.pid},{stuck.pid}"], output) as tool:
        while tool.poll() is None and "poll" not in Path(f"/proc/{tool.pid}/wchan").read_text():
            time.sleep(0.01)
        # The sleep began before the attach. This makes it begin again.
        stuck.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, stuck.pid, os.WSTOPPED)
        stuck.send_signal(signal.SIGCONT)
        time.sleep(short_s)
        early = memory_mb(tool.pid, "VmRSS")
        time.sleep(9 * short_s)
        late = memory_mb(tool.pid, "VmRSS")
    if stuck.pid not in [row["key"]["tid"] for row in objects(output[0], "row")
                         if row["table"] == "overdue"]:
        raise Invalid(f"{name}: the call that never returned is not listed as overdue; "
                      f"{objects(output[0], 'summary')[0]['lost']} events were lost")
    return Figure(f"{name}: memory after ten times as long", late / early, 1.05, "x",
                  f"{early:.1f} MB at {short_s:g} s, {late:.1f} MB at {10 * short_s:g} s")


def memory(settings: Settings) -> list[Figure]:
    short_s = max(1.7 * settings.scale, 1)
    return [growth(name, words, short_s) for name, words in {
        "pairs in BPF": ["--engine", "bpf"],
        "pairs on a ring": ["--engine", "ring"],
        "with --detail": ["--engine", "ring", "--than", "1s", "--detail"],
    }.items()]
