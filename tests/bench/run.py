# SPDX-License-Identifier: GPL-2.0-only
"""Measures kscope beside bpftrace and perf, and fails if a target is missed. Run it as root."""

import argparse
import math
import os
import platform
import sys
from collections.abc import Callable

import added_cost
import agent
import calling
import footprint
import leaks
import pairing
import perf_data
import printing
import propagation
import recording
import replaying
import scripting
import slices
import stack_cost
import timeline
import why_cost
from measure import Figure, Invalid, Settings

BENCHMARKS: dict[str, Callable[[Settings], list[Figure]]] = {
    "raw": added_cost.raw_path,
    "ordinary": added_cost.ordinary_path,
    "trace": printing.trace,
    "push": propagation.loopback,
    "start": footprint.whole_run,
    "memory": footprint.memory,
    "idle": footprint.idle,
    "syscalls": pairing.syscalls,
    "rundelay": pairing.rundelay,
    "merge": pairing.ring_engine,
    "pending": pairing.memory,
    "calls": calling.per_hit,
    "bystander": calling.bystander,
    "record": recording.own_cost,
    "slowdown": stack_cost.sampling,
    "switching": stack_cost.switching,
    "deep": stack_cost.deep,
    "clang": recording.large_program,
    "sizes": replaying.sizes,
    "replay": replaying.replay,
    "perf-data": perf_data.conversion,
    "perf-data-clang": perf_data.large_program,
    "slices": slices.own_cost,
    "timeline": timeline.beside_perf,
    "sql": scripting.sql,
    "python": scripting.python,
    "why": why_cost.loaded_redis,
    "leaks": leaks.added_cost,
    "live": leaks.memory,
    "agent": agent.crowded_machine,
}


def show(figure: Figure) -> None:
    value = f"{figure.value:,}" if isinstance(figure.value, int) else f"{figure.value:.2f}"
    target = f"at most {figure.limit:g}{figure.unit}" if math.isfinite(figure.limit) else ""
    verdict = ("met" if figure.met else "MISSED") if target else ""
    print(f"{figure.name:<47}{value + figure.unit:>10}  {target:<15}{verdict:<8}{figure.beside}",
          flush=True)


def passes(name: str, settings: Settings) -> bool:
    try:
        figures = BENCHMARKS[name](settings)
    except (Invalid, OSError) as error:
        print(f"{name}: MISSED, with no figure: {error}", flush=True)
        return False
    for figure in figures:
        show(figure)
    return all(figure.met for figure in figures)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME",
                        help=f"any of {', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=5, help="runs behind each median (default 5)")
    parser.add_argument("--scale", type=float, default=1,
                        help="multiplies the sizes; the targets are meant for 1")
    parser.add_argument("--agent-seconds", type=float, default=60,
                        help="how long the agent runs (default 60)")
    parser.add_argument("--agent-cores", type=float,
                        help="limits the processes that it watches (default: all that is idle)")
    options = parser.parse_args()
    for name in options.names:
        if name not in BENCHMARKS:
            parser.error(f"no benchmark '{name}'; there are {', '.join(BENCHMARKS)}")
    if min(options.rounds, options.scale, options.agent_seconds, options.agent_cores or 1) <= 0:
        parser.error("every number must be positive")

    print(f"Linux {platform.release()}, {os.cpu_count()} CPUs, load {os.getloadavg()[0]:.1f}; "
          f"medians of {options.rounds} interleaved runs at scale {options.scale:g}", flush=True)
    settings = Settings(options.rounds, options.scale, options.agent_seconds, options.agent_cores)
    results = [passes(name, settings) for name in options.names or BENCHMARKS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
