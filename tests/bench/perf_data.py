# SPDX-License-Identifier: GPL-2.0-only
"""What turning a perf.data with DWARF stacks into a pprof file costs, beside perf script."""

import json
import math
import subprocess
import tempfile
from pathlib import Path

from measure import KNOWN, KSCOPE, Command, Figure, Invalid, Settings, interleave, ratio, run
from recording import clang_workload, peak_mb, perf_record, perf_script


def convert(directory: str) -> Command:
    return [KSCOPE, "record", "--format", "json", "--input", f"{directory}/perf.data", "--export",
            f"{directory}/profile.pb.gz"]


def beside_perf(name: str, directory: str, limit: float, settings: Settings) -> Figure:
    samples = json.loads(run(convert(directory)).stdout.splitlines()[-1])["events"]
    expected = run([*perf_script(directory), "-G", "-F", "tid"]).stdout.count("\n")
    if samples != expected:
        raise Invalid(f"kscope read {samples} samples, and perf {expected}")
    cpu = interleave(min(settings.rounds, 3), {
        "kscope": lambda: run(convert(directory)).cpu_s,
        "perf": lambda: run(perf_script(directory), subprocess.DEVNULL).cpu_s})
    return Figure(f"{name}: CPU / perf script's", ratio(cpu["kscope"], cpu["perf"]), limit, "x",
                  f"{cpu['kscope']:.2f} s, perf {cpu['perf']:.2f} s, for {samples:,} samples")


def conversion(settings: Settings) -> list[Figure]:
    milliseconds, peaks = settings.scaled(600), []
    with tempfile.TemporaryDirectory() as directory:
        for times in (1, 10):
            run(perf_record(directory, [KNOWN, "burn", str(times * milliseconds), "40"]))
            peaks.append(peak_mb(convert(directory)))
        size_mb = Path(directory, "perf.data").stat().st_size / 1e6
        return [beside_perf("perf.data to pprof", directory, 0.2, settings),
                Figure("perf.data: memory, at ten times the length", ratio(peaks[1], peaks[0]), 1.2,
                       "x", f"{peaks[1]:.0f} MB, for a file of {size_mb:.0f} MB")]


def large_program(settings: Settings) -> list[Figure]:
    """Most addresses are met only once, so their unwind rules and names are most of the work."""
    with tempfile.TemporaryDirectory() as directory:
        run(perf_record(directory, clang_workload(directory, settings)))
        return [beside_perf("perf.data of clang", directory, math.inf, settings)]
