# SPDX-License-Identifier: GPL-2.0-only
"""Runs tests/workloads/causes.c under `why`, and compares the two accounts of its time."""

import os
import re
import time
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
        before_ns, start_ns = stolen_ns(), time.monotonic_ns()
        self.result = kscope_json("why", "--", *wrapper, CAUSES, mode, ms, *words)
        elapsed_ns = time.monotonic_ns() - start_ns
        self.stolen_ns = stolen_ns() - before_ns
        assert self.result.status == 0 and not self.result.summary["lost"], self.result.stderr
        tid, *own = map(int, re.search(r"^causes: (.*)", self.result.stderr, re.M)[1].split())
        self.own = dict(zip(["running", "runnable", "blocked"], own))
        self.tid = tid
        self.seen = times(table(self.result, "threads", tid=tid))
        # Before main() and after it, the thread is watched but cannot measure.
        self.unmeasured_ns = sum(self.seen.values()) - sum(own)
        assert -1e6 < self.unmeasured_ns < elapsed_ns - sum(own)

    def check(self, seen_ns, kind, only_in_main=False):
        planted_ns = self.own[kind]
        most_ns = 1.1 * planted_ns + self.stolen_ns + (0 if only_in_main else self.unmeasured_ns)
        assert 0.9 * planted_ns - self.stolen_ns <= seen_ns <= most_ns, (self.seen, self.own)

    def check_first(self, cause, kind):
        """On a busy machine or a fast disk, only what the thread itself found larger may lead."""
        self.check(self.seen[cause], kind, cause in ("sleep", "lock", "pipe", "network"))
        rows = table(self.result, "why")
        assert sum(row["values"]["share"] for row in rows) == pytest.approx(1, abs=1e-6)
        ranking = [row["key"]["cause"] for row in rows]
        # A culprit that is kept from its CPU for long is no longer idle.
        queued_ns = sum(row["values"]["total_ns"]
                        for row in table(self.result, "threads", cause="runnable")
                        if row["labels"]["role"] == "active" and row["key"]["tid"] != self.tid)
        rivals = {"running": self.own["running"], "runnable": self.own["runnable"] + queued_ns}
        for rival in ranking[:ranking.index(cause)]:
            most_ns = 1.1 * rivals.get(rival, 0) + self.unmeasured_ns + self.stolen_ns
            assert most_ns >= self.seen[cause], (ranking, self.seen, self.own)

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
