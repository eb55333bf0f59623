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
    """`own` is what the thread measured of its loop, and `life` what its parent measured of it."""

    def __init__(self, mode, ms, *words, wrapper=()):
        before_ns = stolen_ns()
        self.result = kscope_json("why", "--", *wrapper, CAUSES, "timed", mode, ms, *words)
        # /proc/stat counts in ticks.
        self.slack_ns = stolen_ns() - before_ns + 10**9 // os.sysconf("SC_CLK_TCK")
        assert self.result.status == 0 and not self.result.summary["lost"], self.result.stderr
        self.tid, self.own = self.printed("causes")
        self.life = self.printed("life")[1]
        self.seen = times(table(self.result, "threads", tid=self.tid))
        assert sum(self.own.values()) <= sum(self.seen.values()) + 1e6
        assert sum(self.seen.values()) <= sum(self.life.values()) + 1e6

    def printed(self, label):
        tid, *ns = map(int, re.search(rf"^{label}: (.*)", self.result.stderr, re.M)[1].split())
        return tid, dict(zip(["running", "runnable", "blocked"], ns))

    def least_ns(self, *kinds):
        return 0.9 * sum(self.own[kind] for kind in kinds) - self.slack_ns

    def check(self, cause, *kinds):
        """The thread's time is that of the workload, and none of it is left out of the ranking."""
        most_ns = 1.1 * sum(self.life[kind] for kind in kinds) + self.slack_ns
        assert self.least_ns(*kinds) <= self.seen[cause] <= most_ns, (self.seen, self.own)
        rows = table(self.result, "why")
        assert times(rows)[cause] >= self.least_ns(*kinds)
        shares = [row["values"]["share"] for row in rows]
        assert shares == sorted(shares, reverse=True) and sum(shares) == pytest.approx(1, abs=1e-6)

    def places(self, cause):
        return [(row["labels"]["syscall"], [frame["symbol"] for frame in row.get("stack", [])])
                for row in table(self.result, "places", cause=cause)]


def check_blocked(directory, ms, mode, cause, call, function, waker):
    run = Planted(mode, ms, directory / "file")
    run.check(cause, "blocked")
    seen_call, functions = next(place for place in run.places(cause) if function in place[1])
    assert functions[0] == "__schedule" and "main" in functions
    assert call in seen_call if call else seen_call is None
    if waker:
        wakers = {row["key"]["comm"]: row["values"]["total_ns"]
                  for row in table(run.result, "wakers", cause=cause)}
        # A busy kernel leaves packets to its own threads.
        deferred_ns = sum(ns for comm, ns in wakers.items() if comm.startswith("ksoftirqd"))
        assert wakers.get(waker, 0) + deferred_ns >= run.least_ns("blocked") / 2, wakers
