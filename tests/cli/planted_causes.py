# SPDX-License-Identifier: GPL-2.0-only
"""Runs tests/workloads/causes.c under `why`, and compares the two accounts of its time."""

import os
import re
from pathlib import Path

import pytest

from harness import WORKLOADS, kscope_json

CAUSES = WORKLOADS / "causes"

# The workload's mode, its cause, the call and function that it waits in, and who ends the waits.
BLOCKED = [
    ("sleep", "sleep", "clock_nanosleep", "nap", "[interrupt]"),
    ("mutex", "lock", "futex", "contend", "culprit"),
    ("pipe", "pipe", "read", "receive", "culprit"),
    ("poll-pipe", "pipe", "poll", "poll_first", "culprit"),
    ("server", "network", "read", "receive", "culprit"),
    ("poll-server", "network", "poll", "poll_first", "culprit"),
    ("epoll-server", "network", "epoll_", "epoll_first", "culprit"),
    ("fsync", "disk", "fsync", "commit", None),
    ("faults", "page-fault", None, "touch", None),
]


def table(result, name, **key):
    return [row for row in result.objects("row")
            if row["table"] == name and key.items() <= row["key"].items()]


def times(rows):
    return {row["key"]["cause"]: row["values"]["total_ns"] for row in rows}


def stolen_ns():
    """What the hypervisor took is in no thread's CPU time, so it looks blocked to the workload."""
    return int(Path("/proc/stat").read_text().split()[8]) * 10**9 // os.sysconf("SC_CLK_TCK")


class Planted:
    def __init__(self, mode, ms, *words, wrapper=()):
        before_ns = stolen_ns()
        self.result = kscope_json("why", "--", *wrapper, CAUSES, mode, ms, *words)
        self.stolen_ns = stolen_ns() - before_ns
        assert self.result.status == 0 and not self.result.summary["lost"], self.result.stderr
        tid, *own = map(int, re.search(r"^causes: (.*)", self.result.stderr, re.M)[1].split())
        self.own = dict(zip(["running", "runnable", "blocked"], own))
        self.seen = times(table(self.result, "threads", tid=tid))
        # Before main() and after it, the thread is watched but cannot measure.
        self.unmeasured_ns = sum(self.seen.values()) - sum(own)
        assert self.unmeasured_ns > -1e6

    def check(self, seen_ns, kind):
        planted_ns = self.own[kind]
        assert (0.9 * planted_ns - self.stolen_ns <= seen_ns
                <= 1.1 * planted_ns + self.stolen_ns + self.unmeasured_ns), (self.seen, self.own)

    def check_first(self, cause, kind):
        """On a busy machine or a fast disk, the thread itself may find that something else led."""
        self.check(self.seen[cause], kind)
        rows = table(self.result, "why")
        assert sum(row["values"]["share"] for row in rows) == pytest.approx(1, abs=1e-6)
        rivals_ns = sum(self.own.values()) - self.own[kind] + self.unmeasured_ns + self.stolen_ns
        if self.own[kind] > 3 * rivals_ns:
            assert rows[0]["key"]["cause"] == cause

    def functions(self, cause):
        place = table(self.result, "places", cause=cause)[0]
        return place["labels"]["syscall"], [frame["symbol"] for frame in place["stack"]]


def check_blocked(directory, ms, mode, cause, call, function, waker):
    run = Planted(mode, ms, directory / "file")
    # Writing the file, to have something to fault on, waits for the disk.
    if mode == "faults":
        run.own["blocked"] -= run.seen.get("disk", 0)
        run.unmeasured_ns += run.seen.get("disk", 0)
    run.check_first(cause, "blocked")
    places = [(row["labels"]["syscall"], [frame["symbol"] for frame in row.get("stack", [])])
              for row in table(run.result, "places", cause=cause)]
    seen_call, functions = next(place for place in places if function in place[1])
    assert functions[0] == "__schedule" and "main" in functions
    assert call in seen_call if call else seen_call is None
    if waker:
        (row,) = table(run.result, "wakers", cause=cause, comm=waker)
        assert row["values"]["total_ns"] > run.seen[cause] / 2
