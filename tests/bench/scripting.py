# SPDX-License-Identifier: GPL-2.0-only
"""What `sql` and `python` cost for each event."""

import json
import math
import sys
import tempfile
from pathlib import Path

from measure import KNOWN, KSCOPE, Figure, Invalid, Settings, interleave, ratio, run

EVENT = "syscalls:sys_enter_getppid"
HANDLER = """
count = 0

def syscalls__sys_enter_getppid(event):
    global count
    count += 1

def __exit__():
    print(count)
"""
LOOP = """
import sys, time

def loop(calls, handler):
    for _ in range(calls):
        handler(None)

start = time.process_time()
loop(int(sys.argv[1]), syscalls__sys_enter_getppid)
print(time.process_time() - start)
"""
PERF_HANDLER = """
count = 0

def syscalls__sys_enter_getppid(*fields):
    global count
    count += 1

def trace_end():
    print(count)
"""


def workload(events: int) -> list[str]:
    return ["--", KNOWN, "syscalls", str(events)]


def sql(settings: Settings) -> list[Figure]:
    """kscope's whole CPU time, with its start-up and the query."""
    events = settings.scaled(3_000_000)

    def cost_ns(*words: str) -> float:
        result = run([KSCOPE, "sql", "-e", EVENT, "--format", "json", *words, *workload(events)])
        rows = [line for line in map(json.loads, result.stdout.splitlines()) if "values" in line]
        taken: int = sum(row["values"]["inserts"] for row in rows)
        if not events / 2 < taken <= events:
            raise Invalid(f"sql took in {taken} of {events} events")
        return result.own_cpu_s * 1e9 / taken

    def to_file() -> float:
        with tempfile.TemporaryDirectory() as directory:
            return cost_ns("--output2", f"{directory}/events.db")

    def query(tail: str) -> float:
        return cost_ns("-i", "1000", "--query",
                       f"select count(*) inserts, max(_time) from sys_enter_getppid {tail}")

    costs = interleave(settings.rounds, {
        "count and max": lambda: query(""),
        "group by": lambda: query("group by _cpu"),
        "--output2": to_file,
    })
    return [Figure(f"sql: CPU per event, {name}", cost, math.inf if name == "--output2" else 500,
                   " ns", f"{1e3 / cost:.1f} million events per CPU second")
            for name, cost in costs.items()]


def python(settings: Settings) -> list[Figure]:
    """Each tool's start-up, as measured on one event, is left out."""
    events = settings.scaled(2_000_000)

    def cost_ns(many: list[str], one: list[str]) -> float:
        result = run(many)
        handled = int(result.stdout)
        if not 0 < handled <= events:
            raise Invalid(f"{many[0]} handled {handled} of {events} events")
        return (result.own_cpu_s - run(one).own_cpu_s) * 1e9 / handled

    with tempfile.TemporaryDirectory() as directory:
        ours, theirs = Path(directory, "ours.py"), Path(directory, "theirs.py")
        ours.write_text(HANDLER)
        theirs.write_text(PERF_HANDLER)
        kscope = [KSCOPE, "python", "-e", EVENT, str(ours)]
        perf: list[list[str]] = []
        for count in max(events // 10, 1), 1:
            data = f"{directory}/{len(perf)}.data"
            run(["perf", "record", "--no-buildid", "--no-buildid-cache", "-m", "64M", "-e", EVENT,
                 "-o", data, *workload(count)])
            perf.append(["perf", "script", "-s", str(theirs), "-i", data])
        costs = interleave(settings.rounds, {
            "kscope": lambda: cost_ns(kscope + workload(events), kscope + workload(1)),
            "loop": lambda: float(run([sys.executable, "-c", HANDLER + LOOP, str(events)]).stdout)
            * 1e9 / events,
            "perf": lambda: cost_ns(*perf),
        })
    return [
        Figure("python: CPU per event / a plain loop's", ratio(costs["kscope"], costs["loop"]), 3,
               "x", f"{costs['kscope']:.0f} ns, loop {costs['loop']:.0f} ns"),
        Figure("python: CPU per event / perf script -s's", ratio(costs["kscope"], costs["perf"]),
               math.inf, "x", f"perf script {costs['perf']:.0f} ns"),
    ]
