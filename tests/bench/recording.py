# SPDX-License-Identifier: GPL-2.0-only
"""What `record` costs, beside perf and samply."""

import contextlib
import json
import math
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from measure import (KNOWN, KSCOPE, ROOT, Command, Figure, Invalid, Settings, interleave, memory_mb,
                     ratio, run)

HZ = "4999"
# A stack is whole if it reaches the C library's start of the process or thread.
OUTERMOST = re.compile(r"__libc_start_main|start_thread|_dl_start|\b_start\b")


def kscope_record(directory: str, workload: Command, *options: str) -> Command:
    return [KSCOPE, "record", "-F", HZ, "--format", "json", *options, "--export",
            f"{directory}/profile.json.gz", "--", *workload]


def perf_record(directory: str, workload: Command) -> Command:
    return ["perf", "record", "--no-buildid-cache", "-F", HZ, "--call-graph", "dwarf", "-o",
            f"{directory}/perf.data", "--", *workload]


def perf_script(directory: str) -> Command:
    return ["perf", "script", "--no-inline", "-i", f"{directory}/perf.data"]


def samply_record(directory: str, workload: Command) -> Command:
    return ["samply", "record", "--save-only", "--rate", HZ, "-o", f"{directory}/samply.json.gz",
            "--", *workload]


def why_not_samply() -> str | None:
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    if paranoid > 1:
        return f"it refuses to start at kernel.perf_event_paranoid={paranoid}"
    return None if shutil.which("samply") else "it is not on PATH (conda-forge has it)"


def own_cost(settings: Settings) -> list[Figure]:
    workload = [KNOWN, "burn", str(settings.scaled(3000)), "40"]
    lost: list[int] = []
    strays: list[int] = []

    def kscope() -> float:
        with tempfile.TemporaryDirectory() as own:
            result = run(["env", "-C", own, f"TMPDIR={own}", *kscope_record(own, workload)])
            strays.append(len(list(Path(own).iterdir())) - 1)
        summary = json.loads(result.stdout.splitlines()[-1])
        if summary["events"] < 0.9 * int(workload[2]) * int(HZ) / 1000:
            raise Invalid(f"kscope took only {summary['events']} samples")
        lost.append(summary["lost"])
        return result.own_cpu_s

    with tempfile.TemporaryDirectory() as directory:
        trials: dict[str, Callable[[], float]] = {
            "kscope": kscope,
            "perf": lambda: (run(perf_record(directory, workload)).own_cpu_s
                             + run(perf_script(directory)).own_cpu_s),
        }
        if reason := why_not_samply():
            print(f"samply is skipped: {reason}")
        else:
            trials["samply"] = lambda: run(samply_record(directory, workload)).own_cpu_s
        cpu = interleave(min(settings.rounds, 5), trials)
        perf_mb = Path(directory, "perf.data").stat().st_size / 1e6

    figures = [
        Figure("record: own CPU / perf record and script's", ratio(cpu["kscope"], cpu["perf"]), 0.1,
               "x", f"{cpu['kscope']:.2f} s, perf {cpu['perf']:.2f} s"),
        Figure("record: samples lost", max(lost), 0, "", f"the worst of {len(lost)} runs"),
        Figure("record: files beside the export", max(strays), 0, "",
               f"perf writes {perf_mb:.0f} MB"),
    ]
    if "samply" in cpu:
        figures.append(Figure("record: own CPU / samply's", ratio(cpu["kscope"], cpu["samply"]), 1,
                              "x", f"samply {cpu['samply']:.2f} s"))
    return figures


def peak_mb(command: Command) -> float:
    """Polled, since rusage would give the compiler's instead."""
    peak = 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(IndexError):
                peak = memory_mb(process.pid, "VmHWM")
            time.sleep(0.005)
    return peak


def clang_workload(directory: str, settings: Settings) -> Command:
    """clang, optimising kscope's expression compiler."""
    sources = sorted(map(str, (ROOT / "lib/expr").glob("*.c")))[:settings.scaled(12)]
    includes = [f"-I{ROOT / folder}" for folder in ("include", "lib", ".", "build/libperf/include")]
    return ["env", "-C", directory, "clang", "-c", "-O2", "-g", "-std=gnu11", "-D_GNU_SOURCE",
            *includes, *sources]


def large_program(settings: Settings) -> list[Figure]:
    with tempfile.TemporaryDirectory() as directory:
        workload = clang_workload(directory, settings)
        folded = Path(directory, "p.folded")
        ours = kscope_record(directory, workload, "--no-off-cpu", "--export", str(folded))
        our_cpu_s, our_mb = run(ours).own_cpu_s, peak_mb(ours)
        stacks = [line.rsplit(" ", 1) for line in folded.read_text().splitlines()]

        their_mb = peak_mb(perf_record(directory, workload))
        their_cpu_s = run(perf_record(directory, workload)).own_cpu_s
        script = run(perf_script(directory))
        their_mb = max(their_mb, peak_mb(perf_script(directory)))

    our_share = (sum(int(count) for frames, count in stacks if OUTERMOST.search(frames))
                 / sum(int(count) for _, count in stacks))
    samples = script.stdout.strip().split("\n\n")
    their_share = sum(bool(OUTERMOST.search(sample)) for sample in samples) / len(samples)
    return [
        Figure("record clang: stacks that are not whole", 100 * (1 - our_share), 0.5, "%",
               f"perf {100 * (1 - their_share):.1f}%, of {len(samples):,} samples"),
        Figure("record clang: own CPU", our_cpu_s, math.inf, " s",
               f"perf {their_cpu_s + script.own_cpu_s:.2f} s"),
        Figure("record clang: peak resident memory", our_mb, math.inf, " MB",
               f"perf {their_mb:.0f} MB"),
    ]
