# SPDX-License-Identifier: GPL-2.0-only
"""Whether push= to pull= over loopback keeps up with back-to-back events, and at what cost."""

import json
import math
import os
import re
import subprocess
import tempfile

from measure import KNOWN, KSCOPE, Figure, Invalid, Settings, cpu_s

EVENT = "syscalls:sys_enter_getppid"


def await_line(process: "subprocess.Popen[str]", pattern: str) -> "re.Match[str]":
    for line in process.stderr or ():
        if match := re.search(pattern, line):
            return match
    raise Invalid(f"the sender ended before it said '{pattern}'")


def own_cpu_s(process: "subprocess.Popen[str]") -> float:
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    return cpu_s(process.pid)


def carry(events: int) -> tuple[int, float, float]:
    """The events that went missing, and the CPU time of each end."""
    push = [KSCOPE, "trace", "-v", "-e", f'{EVENT}/comm=="known"/push=0/', "--",
            "sh", "-c", f"read go; exec {KNOWN} syscalls {events}"]
    with subprocess.Popen(push, stdin=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True) as sender, tempfile.TemporaryFile("w+") as out:
        port = await_line(sender, r"listening on .*:(\d+)")[1]
        pull = [KSCOPE, "top", "--format", "json", "--pull-only", "-e", f"{EVENT}//pull={port}/"]
        with subprocess.Popen(pull, stdin=subprocess.DEVNULL, stdout=out, text=True) as receiver:
            await_line(sender, "pushing to")
            print(file=sender.stdin, flush=True)
            costs = own_cpu_s(sender), own_cpu_s(receiver)
        out.seek(0)
        seen = json.loads(out.readlines()[-1])["events"]
    if not 0 < seen <= events:
        raise Invalid(f"{seen} events were pulled, of {events}")
    return events - seen, *costs


def loopback(settings: Settings) -> list[Figure]:
    events = settings.scaled(5_000_000)
    runs = [carry(events) for _ in range(settings.rounds)]
    push_ns, pull_ns = (sorted(run[end] for run in runs)[len(runs) // 2] / events * 1e9
                        for end in (1, 2))
    return [
        Figure(f"push to pull: events missing, of {events:,}", max(run[0] for run in runs), 0, "",
               f"the worst of {len(runs)} runs"),
        Figure("push to pull: CPU of both ends an event", push_ns + pull_ns, math.inf, " ns",
               f"push {push_ns:.0f} ns, pull {pull_ns:.0f} ns"),
    ]
