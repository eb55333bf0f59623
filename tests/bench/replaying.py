# SPDX-License-Identifier: GPL-2.0-only
"""The size of recordings beside perf's files, and what it costs to read them."""

import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from measure import KNOWN, KSCOPE, Command, Figure, Invalid, Settings, interleave, ratio, run
from recording import HZ, perf_record

CALLS = ["syscalls", "--format", "json", "-i", "0"]


def summary(stdout: str) -> dict[str, Any]:
    return dict(json.loads(stdout.splitlines()[-1]))


def size_beside(name: str, directory: str, limit: float) -> Figure:
    ours, theirs = (Path(directory, file).stat().st_size for file in ("run.ks", "perf.data"))
    return Figure(name, 100 * ours / theirs, limit, "%",
                  f"{ours / 1e3:,.0f} KB, perf {theirs / 1e3:,.0f} KB")


def sizes(settings: Settings) -> list[Figure]:
    burn = [KNOWN, "burn", str(settings.scaled(3000)), "40"]
    pingpong = [KNOWN, "pingpong", str(settings.scaled(100_000))]
    with tempfile.TemporaryDirectory() as directory:
        saving = ["--format", "json", "--export", f"{directory}/run.ks", "--"]
        run([KSCOPE, "record", "-F", HZ, *saving, *burn])
        run(perf_record(directory, burn))
        figures = [size_beside("recording of known burn: bytes / perf's", directory, 2)]
        run(["perf", "sched", "record", "--no-buildid-cache", "-o", f"{directory}/perf.data", "--",
             *pingpong])
        for profiler in "why", "rundelay":
            lost = summary(run([KSCOPE, profiler, *saving, *pingpong]).stdout)["lost"]
            figures += [
                size_beside(f"{profiler} of pingpong: bytes / perf sched's", directory, 10),
                Figure(f"{profiler} of pingpong: events lost", lost, 0, "")]
    return figures


def ns_for_each_event(command: Command) -> float:
    result = run(command)
    told = summary(result.stdout)
    if told["lost"]:
        raise Invalid(f"{' '.join(command)} lost {told['lost']} events")
    return 1e9 * result.own_cpu_s / int(told["events"])


def peak_mb(command: Command, directory: str) -> float:
    run(["time", "-f", "%M", "-o", f"{directory}/peak", *command])
    return int(Path(directory, "peak").read_text()) * 1024 / 1e6


def replay(settings: Settings) -> list[Figure]:
    def live(count: int, *options: str) -> Command:
        return [KSCOPE, *CALLS, "--engine", "ring", "-m", "8192", *options, "--", KNOWN,
                "syscalls", str(settings.scaled(count))]

    with tempfile.TemporaryDirectory() as directory:
        short, long = ([KSCOPE, *CALLS, "--input", f"{directory}/{name}.ks"]
                       for name in ("short", "long"))
        run(live(500_000, "--export", short[-1]))
        run(live(5_000_000, "--export", long[-1]))
        trials: dict[str, Callable[[], float]] = {
            "live": partial(ns_for_each_event, live(5_000_000)),
            "replay": partial(ns_for_each_event, long)}
        cost = interleave(settings.rounds, trials)
        short_mb, long_mb = peak_mb(short, directory), peak_mb(long, directory)
    return [
        Figure("replay: CPU for each call / ring engine's", ratio(cost["replay"], cost["live"]), 1,
               "x", f"{cost['replay']:.0f} ns, live {cost['live']:.0f} ns"),
        Figure("replay: memory, ten times as long", long_mb / short_mb, 1.05, "x",
               f"{long_mb:.1f} MB, against {short_mb:.1f}"),
    ]
