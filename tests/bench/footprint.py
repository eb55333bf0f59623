# SPDX-License-Identifier: GPL-2.0-only
"""What kscope costs apart from the events: starting and stopping, memory, and waiting."""

import shutil
import time

from measure import (KNOWN, KSCOPE, Figure, Settings, background, cpu_s, interleave, memory_mb,
                     ratio, run)

SETTLE_S = 1.5


def whole_run(settings: Settings) -> list[Figure]:
    true = shutil.which("true") or "true"
    script = "tracepoint:sched:sched_switch /pid == cpid/ { @[tid, comm] = count(); }"
    wall = interleave(settings.rounds, {
        "kscope": lambda: run([KSCOPE, "top", "-e", "sched:sched_switch", "--", true]).wall_s,
        "bpftrace": lambda: run(["bpftrace", "-e", script, "-c", true]).wall_s,
    })
    return [Figure("a whole run of top: time / bpftrace's",
                   ratio(wall["kscope"], wall["bpftrace"]), 0.5, "x",
                   f"{wall['kscope'] * 1000:.0f} ms, bpftrace {wall['bpftrace'] * 1000:.0f} ms")]


def memory(settings: Settings) -> list[Figure]:
    """Threads come and go all the while, so that every interval has new keys."""
    short_s = max(3 * settings.scale, SETTLE_S)
    with background([KNOWN, "churn", "1000", str(10**12)]) as workload:
        script = f"tracepoint:raw_syscalls:sys_enter /pid == {workload.pid}/ {{ @[tid] = count() }}"
        with background(["bpftrace", "-e", script]) as peer:
            time.sleep(short_s)
            theirs = memory_mb(peer.pid, "VmHWM")
        with background([KSCOPE, "top", "--engine", "bpf", "-e", "raw_syscalls:sys_enter",
                         "-p", str(workload.pid)]) as top:
            time.sleep(short_s)
            early = memory_mb(top.pid, "VmRSS")
            time.sleep(9 * short_s)
            late, peak = memory_mb(top.pid, "VmRSS"), memory_mb(top.pid, "VmHWM")
    return [
        Figure("top on BPF: peak resident memory", peak, 25, " MB", f"bpftrace {theirs:.0f} MB"),
        Figure("top on BPF: memory after ten times as long", late / early, 1.05, "x",
               f"{early:.1f} MB at {short_s:g} s, {late:.1f} MB at {10 * short_s:g} s"),
    ]


def idle(settings: Settings) -> list[Figure]:
    """Timers still tick, so "no CPU" is taken to be a thousandth of one."""
    span_s = max(5 * settings.scale, 1)
    figures = []
    for profiler in "top", "trace":
        with background(["sleep", "1000"]) as target, background(
                [KSCOPE, profiler, "-e", "raw_syscalls:sys_enter", "-p", str(target.pid)]) as tool:
            time.sleep(SETTLE_S)
            before = cpu_s(tool.pid)
            time.sleep(span_s)
            used_s = cpu_s(tool.pid) - before
        figures.append(Figure(f"idle {profiler}, stdin at its end: CPU", 100 * used_s / span_s, 0.1,
                              "%", f"{used_s * 1000:.1f} ms in {span_s:g} s"))
    return figures
