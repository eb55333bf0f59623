# SPDX-License-Identifier: GPL-2.0-only
"""What it costs to count events in slices of a millisecond, beside perf stat."""

import json
from functools import partial

from measure import KSCOPE, Figure, Invalid, Settings, interleave, run

EVENTS = "sched:sched_switch,irq:softirq_entry"


def kscope(duration_ms: int) -> tuple[float, int]:
    result = run([KSCOPE, "hrcount", "--format", "json", "-e", EVENTS, "--period", "1ms",
                  "--duration", f"{duration_ms}ms"])
    rows = [row for row in map(json.loads, result.stdout.splitlines()) if row["type"] == "row"]
    return result.cpu_s, sum(len(row["slices"]) for row in rows) // 2


def perf(duration_ms: int) -> tuple[float, int]:
    result = run(["perf", "stat", "-a", "-x,", "-I", "1", "--log-fd", "1", "-e", EVENTS, "--",
                  "sleep", str(duration_ms / 1000)])
    return result.cpu_s, result.stdout.count("sched:sched_switch")


def own_cost(settings: Settings) -> list[Figure]:
    """The tools' own CPU time, less their start-up. It leaves out the timers' interrupts."""
    duration_ms = max(settings.scaled(2000), 500)

    def per_slice_us(name: str) -> float:
        tool = {"kscope": kscope, "perf": perf}[name]
        (long_s, many), (short_s, few) = tool(duration_ms), tool(10)
        if many <= few:
            raise Invalid(f"{name} gave {many} slices in {duration_ms} ms")
        return (long_s - short_s) / (many - few) * 1e6

    cost = interleave(settings.rounds,
                      {name: partial(per_slice_us, name) for name in ("kscope", "perf")})
    return [Figure("hrcount: own CPU a slice / perf stat's", max(cost["kscope"], 0) / cost["perf"],
                   0.5, "x", f"{cost['kscope']:.1f} us, perf stat {cost['perf']:.1f} us")]
