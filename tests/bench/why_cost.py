# SPDX-License-Identifier: GPL-2.0-only
"""What `why` costs a loaded redis, beside perf record with scheduler events and stacks."""

import contextlib
import json
import math
import signal
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from measure import KSCOPE, Command, Figure, Invalid, Settings, background, cpu_s, run


def wait_for(process: "subprocess.Popen[str] | subprocess.Popen[bytes]") -> None:
    """Each of these programs first polls when it is ready."""
    while "poll" not in Path(f"/proc/{process.pid}/wchan").read_text():
        if process.poll() is not None:
            raise Invalid(f"{process.args!r} ended early")
        time.sleep(0.01)


@contextlib.contextmanager
def redis(directory: str) -> Iterator[tuple[int, str]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    with background(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                     "--dir", directory]) as server:
        wait_for(server)
        yield server.pid, port


def requests_per_s(port: str, requests: int) -> float:
    """By the clock, since redis-benchmark rounds its own figure to a timer of 250 ms."""
    return requests / run(["redis-benchmark", "-h", "127.0.0.1", "-p", port, "-t", "get", "-q",
                           "-n", str(requests)]).wall_s


def watched(tool: Command, port: str, requests: int) -> tuple[float, float, str]:
    """The throughput, the share of a CPU that the tool itself used meanwhile, and its output."""
    with subprocess.Popen(tool, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL, text=True) as process:
        try:
            wait_for(process)
            before_s = cpu_s(process.pid)
            rate = requests_per_s(port, requests)
            own_share = (cpu_s(process.pid) - before_s) * rate / requests
        finally:
            process.send_signal(signal.SIGINT)
        return rate, own_share, process.communicate()[0]


def check(output: str, least_s: float) -> None:
    lines = [json.loads(line) for line in output.splitlines()]
    totals = {line["key"]["cause"]: line["values"]["total_ns"]
              for line in lines if line.get("table") == "why"}
    totals["left out"] = sum(line["values"]["left_out_ns"] for line in lines
                             if line.get("table") == "rests" and line["key"]["reason"] == "clients")
    if lines[-1]["lost"] or sum(totals.values()) < least_s * 1e9 or "running" not in totals:
        raise Invalid(f"why did not account for the run: {totals}, {lines[-1]}")


def loaded_redis(settings: Settings) -> list[Figure]:
    """Throughput drifts, so each watched run is compared with the bare runs on either side."""
    requests = settings.scaled(50_000)
    losses: dict[str, list[float]] = {"kscope": [], "perf": []}
    own_shares = []

    with tempfile.TemporaryDirectory() as directory, redis(directory) as (pid, port):
        why = [KSCOPE, "why", "--format", "json", "-p", str(pid)]
        perf = ["perf", "record", "--no-buildid", "--no-buildid-cache", "-e", "cpu-clock/freq=199/",
                "-e", "sched:sched_switch,sched:sched_waking", "--call-graph", "dwarf", "-p",
                str(pid), "-o", f"{directory}/perf.data"]
        before = requests_per_s(port, requests)
        for name in ("kscope", "kscope", "perf") * settings.rounds:
            rate, own_share, output = watched(why if name == "kscope" else perf, port, requests)
            if name == "kscope":
                check(output, requests / rate)
                own_shares.append(own_share)
            after = requests_per_s(port, requests)
            losses[name].append(100 * (1 - 2 * rate / (before + after)))
            before = after

    return [
        Figure("why: a loaded redis's lost throughput", statistics.median(losses["kscope"]), 5, "%",
               f"perf record {statistics.median(losses['perf']):.1f}%, of {before:,.0f} a second"),
        Figure("why: own CPU meanwhile", 100 * statistics.median(own_shares), math.inf, "%"),
    ]
