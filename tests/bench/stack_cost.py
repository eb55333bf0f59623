# SPDX-License-Identifier: GPL-2.0-only
"""How much whole stacks slow a target down, by its own clock."""

import contextlib
import ctypes
import math
import os
import re
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from leaks import gated, spawned
from measure import (KNOWN, KSCOPE, Command, Figure, Invalid, Run, Settings, cpu_s, interleave,
                     ratio, run)
from pairing import await_start_up, objects, pingpong, watching
from recording import HZ, perf_record, samply_record, why_not_samply

TALL = str(Path(KNOWN).with_name("tall"))
COPY = "--user-callchain=dwarf,32000"
DEFAULT_HZ = 1000
SWITCHING_LIMIT = 1.4
BPF_STATS_RUN_TIME = 0


def op_ns(errors: str) -> float:
    match = re.search(r"([\d.]+) ns/op", errors)
    if not match:
        raise Invalid(f"the workload gave no time: {errors}")
    return float(match[1])


def timed(command: Command) -> float:
    return op_ns(run(command).stderr)


@dataclass(frozen=True)
class Profile:
    result: Run
    summary: dict[str, Any]
    stacks: list[tuple[str, int]]

    @property
    def op_ns(self) -> float:
        return op_ns(self.result.stderr)

    def weight(self, pattern: str = "") -> int:
        return sum(weight for stack, weight in self.stacks if re.search(pattern, stack))


def profile(workload: Command, *arguments: str, export: bool = True) -> Profile:
    with tempfile.NamedTemporaryFile(suffix=".folded") as folded:
        result = run([KSCOPE, *arguments, "--format", "json",
                      *(["--export", folded.name] if export else []), "--", *workload])
        lines = [line.rsplit(" ", 1) for line in Path(folded.name).read_text().splitlines()]
    summary, = objects(result.stdout, "summary")
    return Profile(result, summary, [(stack, int(weight)) for stack, weight in lines])


def check_threads(name: str, taken: Profile, life: float) -> None:
    """Each of pingpong's two threads spends about half of its `life` waiting for the other."""
    for whole in ";__libc_start_call_main;main;pingpong;", ";start_thread;echo;":
        if not 0.25 * life < taken.weight(whole) < 1.25 * life:
            raise Invalid(f"{name} has {taken.weight(whole)} below {whole} in a life of {life:.0f}")
    if taken.weight(r"\[truncated\]") > taken.weight() / 100:
        raise Invalid(f"{name} has cut stacks: {taken.summary['gaps']}")


def offcputime(trips: int) -> float:
    output: list[str] = []
    with subprocess.Popen(gated(*pingpong(trips)), stdin=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True) as target:
        with watching(["/usr/sbin/offcputime", "-p", str(target.pid)], output) as tool:
            await_start_up(tool.pid)
            trip_ns = op_ns(target.communicate()[1])
    # It rounds each wait down to a microsecond.
    waited_us = sum(map(int, re.findall(r"known \(\d+\)\n +(\d+)", output[0])))
    if waited_us < 0.25 * trips * trip_ns / 1000:
        raise Invalid(f"offcputime saw {waited_us} us of waits in {trips} round trips")
    return trip_ns


def switching(settings: Settings) -> list[Figure]:
    trips = settings.scaled(100_000)
    lost: list[int] = []

    def record() -> float:
        taken = profile(pingpong(trips), "record")
        lost.append(taken.summary["lost"])
        if not lost[-1]:
            check_threads("record", taken, trips * taken.op_ns / 1e9 * DEFAULT_HZ)
        return taken.op_ns

    def task_state(export: bool) -> float:
        taken = profile(pingpong(trips), "task-state", "-g", export=export)
        lost.append(taken.summary["lost"])
        runs = sum(row["values"]["calls"] for row in objects(taken.result.stdout, "row")
                   if row["key"].get("state") == "R")
        if not lost[-1] and runs < 0.99 * 2 * trips:
            raise Invalid(f"task-state saw {runs} runs in {trips} round trips")
        if not lost[-1] and export:
            check_threads("task-state", taken, trips * taken.op_ns)
        return taken.op_ns

    ours: dict[str, Callable[[], float]] = {
        "record": record,
        "task-state -g": partial(task_state, False),
        "task-state -g --export": partial(task_state, True),
    }
    took = interleave(settings.rounds, {"bare": partial(timed, pingpong(trips)),
                                        "offcputime": partial(offcputime, trips), **ours})
    return [
        *(Figure(f"{name}: pingpong's time", took[name] / took["bare"], SWITCHING_LIMIT, "x",
                 f"{took[name]:.0f} ns a round trip, bare {took['bare']:.0f} ns; "
                 f"offcputime {took['offcputime'] / took['bare']:.2f}x") for name in ours),
        Figure("those three: events lost", max(lost), 0, "", f"the worst of {len(lost)} runs"),
    ]


def sampled(workload: Command, *options: str) -> Profile:
    taken = profile(workload, "record", "-F", HZ, *options)
    due = int(workload[-2]) * taken.op_ns / 1e9 * int(HZ)
    if taken.summary["lost"] or taken.weight() < 0.8 * due:
        raise Invalid(f"record {' '.join(options)} took {taken.weight()} samples of {due:.0f}, "
                      f"and lost {taken.summary['lost']}")
    return taken


def percent_not_whole(taken: Profile, depth: int) -> float:
    """Of the samples in descend(). A few are on the way down or up, and have fewer frames."""
    whole = taken.weight(r";__libc_start_call_main;main;(work;)?descend")
    deepest = taken.weight(rf";main;(work;)?(descend;){{{depth - 1}}}descend(?!;descend)")
    if whole > taken.weight() / 2 and deepest < 0.8 * whole:
        raise Invalid(f"only {deepest} of {whole} whole stacks have their {depth} frames")
    return 100 * (1 - whole / max(1, taken.weight("descend")))


def slower(took: dict[str, float], name: str) -> float:
    return 100 * (took[name] / took["bare"] - 1)


@contextlib.contextmanager
def timing_of_bpf() -> Iterator[None]:
    """The kernel times its BPF programs for as long as this descriptor is open."""
    fd = ctypes.CDLL("libbpf.so.1").bpf_enable_stats(BPF_STATS_RUN_TIME)
    if fd < 0:
        raise Invalid("the kernel does not time BPF programs")
    try:
        yield
    finally:
        os.close(fd)


def bpf_time_ns(pid: int) -> int:
    text = "".join(path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    programs = dict(re.findall(r"prog_id:\s+(\d+)\nrun_time_ns:\s+(\d+)", text))
    return sum(map(int, programs.values()))


def tool_ns(rounds: int) -> tuple[float, float]:
    """For each sample, the time in BPF and kscope's own, without those of starting and ending."""
    output: list[str] = []
    with tempfile.TemporaryDirectory() as directory, timing_of_bpf(), spawned(
            gated("sh", "-c", f"{KNOWN} work {rounds} 40; echo; read -r end")) as target:
        assert target.stdin and target.stdout
        with watching([KSCOPE, "record", "-F", HZ, "--format", "json", "--export",
                       f"{directory}/p.folded", "-p", str(target.pid)], output) as tool:
            await_start_up(tool.pid)
            bpf_before_ns, own_before_s = bpf_time_ns(tool.pid), cpu_s(tool.pid)
            print(file=target.stdin, flush=True)
            target.stdout.readline()
            await_start_up(tool.pid)
            bpf_ns, own_s = bpf_time_ns(tool.pid) - bpf_before_ns, cpu_s(tool.pid) - own_before_s
    summary, = objects(output[0], "summary")
    if summary["lost"] or not summary["events"] or not bpf_ns:
        raise Invalid(f"record did not take its samples in BPF: {summary}")
    return bpf_ns / summary["events"], own_s * 1e9 / summary["events"]


def sampling(settings: Settings) -> list[Figure]:
    """The costs are a few percent, and the machine's speed drifts, hence many short runs."""
    rounds = settings.scaled(300)
    workload = [KNOWN, "work", str(rounds), "40"]

    def whole(*options: str) -> float:
        taken = sampled(workload, *options)
        if percent_not_whole(taken, 40) > 1:
            raise Invalid(f"record {' '.join(options)} cut stacks: {taken.summary['gaps']}")
        return taken.op_ns

    with tempfile.TemporaryDirectory() as directory:
        trials: dict[str, Callable[[], float]] = {
            "bare": partial(timed, workload),
            "interrupt": lambda: sampled(workload, "--no-user-callchain").op_ns,
            "fp": lambda: sampled(workload, "--user-callchain=fp").op_ns,
            "kscope": whole,
            "copy": partial(whole, COPY),
            "perf": partial(timed, perf_record(directory, workload)),
        }
        if reason := why_not_samply():
            print(f"samply is skipped: {reason}")
        else:
            trials["samply"] = partial(timed, samply_record(directory, workload))
        took = interleave(3 * settings.rounds, trials)

    peers = {"copy": "a copy of 32,000 bytes", "perf": "perf record", "samply": "samply"}
    parts = [tool_ns(10 * rounds) for _ in range(min(settings.rounds, 3))]
    bpf_ns, own_ns = (statistics.median(part[index] for part in parts) for index in (0, 1))
    interrupt_ns, all_ns = ((1 - took["bare"] / took[name]) * 1e9 / int(HZ)
                            for name in ("interrupt", "kscope"))
    return [
        Figure("record: slowdown of known work", slower(took, "kscope"), math.inf, "%",
               ", ".join(f"{peers[name]} {slower(took, name):.1f}%"
                         for name in peers if name in took)),
        Figure("record: that / the slowdown with frame pointers",
               ratio(slower(took, "kscope"), slower(took, "fp")), 1.5, "x",
               f"frame pointers {slower(took, 'fp'):.1f}%"),
        Figure("a sample: the interrupt", round(interrupt_ns), math.inf, " ns",
               f"with no user stack; the target loses {all_ns:.0f} ns in all"),
        Figure("a sample: BPF", round(bpf_ns), math.inf, " ns", "by the kernel's own count"),
        Figure("a sample: user space", round(own_ns), math.inf, " ns", "kscope's own CPU"),
    ]


def deep_stack(settings: Settings, name: str, program: Command, depth: int) -> list[Figure]:
    workload = [*program, str(settings.scaled(300)), str(depth)]
    cut: dict[str, list[float]] = {"kscope": [], "copy": []}

    def trial(tool: str, *options: str) -> float:
        taken = sampled(workload, *options)
        cut[tool].append(percent_not_whole(taken, depth) if tool == "kscope" else
                         100 * taken.weight(r"\[truncated\]") / taken.weight())
        return taken.op_ns

    took = interleave(settings.rounds, {"bare": partial(timed, workload),
                                        "kscope": partial(trial, "kscope"),
                                        "copy": partial(trial, "copy", COPY)})
    return [
        Figure(f"{name}: stacks that are not whole", max(cut["kscope"]), 0, "%",
               f"a copy of 32,000 bytes {max(cut['copy']):.1f}%"),
        Figure(f"{name}: slowdown", slower(took, "kscope"), math.inf, "%",
               f"that copy {slower(took, 'copy'):.1f}%"),
    ]


def deep(settings: Settings) -> list[Figure]:
    return [*deep_stack(settings, "400 KB of stack", [TALL], 100),
            *deep_stack(settings, "1,000 frames", [KNOWN, "work"], 1000)]
