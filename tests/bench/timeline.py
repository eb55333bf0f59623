# SPDX-License-Identifier: GPL-2.0-only
"""timeline beside perf sched record, on two threads that do nothing but wake each other."""

import statistics
import tempfile
from functools import partial
from pathlib import Path

from measure import KSCOPE, Command, Figure, Invalid, Settings, interleave, ratio, run
from pairing import objects, pingpong


def beside_perf(settings: Settings) -> list[Figure]:
    trips = settings.scaled(200_000)
    sizes: dict[str, list[int]] = {"kscope": [], "perf": []}
    lost: list[int] = []

    def ours(path: Path, workload: Command, least: int) -> float:
        result = run([KSCOPE, "timeline", "--format", "json", "--export", str(path), "--",
                      *workload])
        summary, = objects(result.stdout, "summary")
        lost.append(summary["lost"])
        switches = sum(row["values"]["count"] for row in objects(result.stdout, "row")
                       if row["key"]["event"] == "sched:sched_switch")
        if switches + summary["lost"] < least:
            raise Invalid(f"timeline saw {switches} switches of at least {least}")
        return result.cpu_s

    def theirs(path: Path, workload: Command, least: int) -> float:
        return run(["perf", "sched", "record", "-N", "-o", str(path), "--", *workload]).cpu_s

    def cost_s(tool: str) -> float:
        """Less that of a run with nothing to record."""
        record = ours if tool == "kscope" else theirs
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "full.pftrace")
            used_s = record(path, pingpong(trips), 2 * trips)
            sizes[tool].append(path.stat().st_size)
            return used_s - record(path.with_stem("empty"), pingpong(1), 0)

    cpu = interleave(settings.rounds, {
        "bare": lambda: run(pingpong(trips)).cpu_s,
        "kscope": partial(cost_s, "kscope"),
        "perf": partial(cost_s, "perf"),
    })
    our_ns, their_ns = ((cpu[tool] - cpu["bare"]) / trips * 1e9 for tool in sizes)
    our_bytes, their_bytes = (statistics.median(sizes[tool]) / trips for tool in sizes)
    return [
        Figure("timeline: events lost", sum(lost), 0, ""),
        Figure("timeline: added cost / perf sched record's", ratio(our_ns, their_ns), 1, "x",
               f"{our_ns:.0f} ns a round trip, perf {their_ns:.0f} ns"),
        Figure("timeline: bytes / perf sched record's", ratio(our_bytes, their_bytes), 0.5, "x",
               f"{our_bytes:.0f} a round trip, perf {their_bytes:.0f}"),
        growth(trips),
    ]


def growth(trips: int) -> Figure:
    """The command reads its parent's peak. Even the short run goes all the way round its ring."""
    def peak_mb(count: int) -> float:
        with tempfile.TemporaryDirectory() as directory:
            output = run([KSCOPE, "timeline", "-q", "-m", "1024", "--export",
                          f"{directory}/t.pftrace", "--", "sh", "-c",
                          '"$@"; grep VmHWM /proc/$PPID/status', "sh", *pingpong(count)]).stdout
        return int(output.split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    short_mb, long_mb = peak_mb(trips // 4), peak_mb(trips * 2)
    return Figure("timeline: peak memory, 8 times as long a run", long_mb / short_mb, 1.1, "x",
                  f"{long_mb:.1f} MB, against {short_mb:.1f} MB")
