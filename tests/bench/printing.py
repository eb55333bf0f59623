# SPDX-License-Identifier: GPL-2.0-only
"""Whether `trace` keeps up with back-to-back events, and at what cost."""

import tempfile

from measure import (KNOWN, KSCOPE, Figure, Invalid, Settings, interleave, ratio, run,
                     run_into_wc)

EVENT = "syscalls:sys_enter_getppid"


def trace(settings: Settings) -> list[Figure]:
    events = settings.scaled(2_000_000)
    workload = [KNOWN, "syscalls", str(events)]
    missing: list[int] = []

    def cpu_for_all(tool: str, command: list[str]) -> tuple[float, int]:
        """A tool is charged for every event at the rate of those that it printed."""
        result, lines = run_into_wc(command)
        if not 0 < lines <= events:
            raise Invalid(f"{tool} printed {lines} lines for {events} events")
        return result.own_cpu_s * events / lines, events - lines

    def kscope() -> float:
        cpu_s, lost = cpu_for_all("kscope", [KSCOPE, "trace", "-e", EVENT, "--", *workload])
        missing.append(lost)
        return cpu_s

    with tempfile.TemporaryDirectory() as directory:
        data = f"{directory}/perf.data"
        run(["perf", "record", "--no-buildid", "--no-buildid-cache", "-m", "64M", "-e", EVENT,
             "-o", data, "--", *workload])
        cpu = interleave(settings.rounds, {
            "kscope": kscope,
            "perf": lambda: cpu_for_all("perf", ["perf", "script", "-i", data])[0],
        })
    return [
        Figure(f"trace: events not printed, of {events:,}", max(missing), 0, "",
               f"the worst of {len(missing)} runs"),
        Figure("trace: CPU / perf script's", ratio(cpu["kscope"], cpu["perf"]), 0.2, "x",
               f"{cpu['kscope']:.2f} s, perf script {cpu['perf']:.2f} s"),
    ]
