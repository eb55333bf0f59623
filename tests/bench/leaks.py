# SPDX-License-Identifier: GPL-2.0-only
"""What kmemleak adds to each allocation, beside bcc's memleak, and what its memory follows."""

import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from measure import (KNOWN, KSCOPE, Command, Figure, Invalid, Settings, cpu_s, interleave,
                     memory_mb, ratio, run)

HEAP = str(Path(KNOWN).with_name("heap"))
ALLOCATIONS_PER_LEAK = 11
LEAK_BYTES = 1000
REPORTS_TO_WAIT = 10
# memleak compiles its program anew in each, which takes seconds.
MAX_ROUNDS = 3


@contextlib.contextmanager
def spawned(command: Command) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def gated(*command: str) -> Command:
    return ["sh", "-c", 'read -r go; exec "$@"', "sh", *command]


def let_run(target: "subprocess.Popen[str]") -> float:
    """Opens the gate, and returns the target's CPU seconds."""
    assert target.stdin
    target.stdin.close()
    os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
    return cpu_s(target.pid)


@contextlib.contextmanager
def kmemleak(pid: int) -> Iterator["subprocess.Popen[str]"]:
    # Until its shell waits at the gate, the target may not have loaded libc.
    while "pipe" not in Path(f"/proc/{pid}/wchan").read_text():
        time.sleep(0.01)
    with spawned([KSCOPE, "kmemleak", "-g", "--format", "json", "-p", str(pid)]) as tool:
        while "poll" not in Path(f"/proc/{tool.pid}/wchan").read_text():
            if tool.poll() is not None:
                raise Invalid(f"kmemleak ended early, with status {tool.returncode}")
            time.sleep(0.01)
        yield tool


def kscope_cpu_s(leaks: int) -> float:
    with spawned(gated(KNOWN, "leaks", str(leaks))) as target, kmemleak(target.pid) as tool:
        assert tool.stdout
        before_s = cpu_s(tool.pid)
        target_s = let_run(target)
        *rows, summary = map(json.loads, tool.stdout)
        os.waitid(os.P_PID, tool.pid, os.WEXITED | os.WNOWAIT)
        found = sum(row["values"]["bytes"] for row in rows
                    if row["table"] == "kmemleak" and row["stack"][1].get("symbol") == "leaky")
        if found != leaks * LEAK_BYTES:
            raise Invalid(f"kmemleak found {found} bytes, and lost {summary['lost']} events")
        return target_s + cpu_s(tool.pid) - before_s


@contextlib.contextmanager
def kernel_headers() -> Iterator[str]:
    """Debian's, as one tree. memleak needs only struct pt_regs, so any version will do."""
    halves = sorted(Path("/usr/src").glob("linux-headers-*-a*64"))
    if not halves:
        raise Invalid("bcc needs kernel headers; run scripts/setup bench")
    with tempfile.TemporaryDirectory() as tree:
        for half in (halves[-1], Path(re.sub(r"-a..64$", "-common", str(halves[-1])))):
            for entry in [*half.glob("include/*"), *half.glob("arch/*/include/*")]:
                link = tree / entry.relative_to(half)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(entry)
        yield tree


def memleak_cpu_s(leaks: int, headers: str) -> float:
    """Only the target's time counts, so memleak's reports are free."""
    with spawned(gated(KNOWN, "leaks", str(leaks))) as target, \
            spawned(["env", f"BCC_KERNEL_SOURCE={headers}", "PYTHONUNBUFFERED=1",
                     "/usr/sbin/memleak-bpfcc", "-o", "0", "-p", str(target.pid), "1"]) as tool:
        assert tool.stdout
        if not any("Top 10 stacks" in line for line in tool.stdout):
            raise Invalid("bcc's memleak does not run here")
        target_s = let_run(target)
        found = reports = 0
        for line in tool.stdout:
            if "Top 10 stacks" in line:
                found, reports = 0, reports + 1
            elif match := re.search(r"(\d+) bytes in \d+ allocations", line):
                found += int(match[1])
            if found >= leaks * LEAK_BYTES:
                return target_s
            if reports > REPORTS_TO_WAIT + target_s:
                break
        raise Invalid("bcc's memleak did not find the leaks")


def added_cost(settings: Settings) -> list[Figure]:
    leaks = settings.scaled(5000)
    ending_s = kscope_cpu_s(0)
    with kernel_headers() as headers:
        costs_s = interleave(min(settings.rounds, MAX_ROUNDS), {
            "bare": lambda: run(gated(KNOWN, "leaks", str(leaks))).cpu_s,
            "kscope": lambda: kscope_cpu_s(leaks) - ending_s,
            "memleak": lambda: memleak_cpu_s(leaks, headers),
        })
    ours, theirs = ((costs_s[tool] - costs_s["bare"]) / leaks / ALLOCATIONS_PER_LEAK * 1e9
                    for tool in ("kscope", "memleak"))
    return [Figure("kmemleak -g: added cost / bcc memleak's", ratio(ours, theirs), 1, "x",
                   f"{ours:.0f} ns an allocation, memleak {theirs:.0f} ns")]


def heap_mb(rounds: int) -> float:
    """kscope's own memory, without the rings, after a workload that keeps at most 64 blocks."""
    with spawned(gated("sh", "-c", f"{HEAP} threads {rounds} </dev/null; read -r end")) as target, \
            kmemleak(target.pid) as tool:
        assert target.stdin and target.stdout
        print(file=target.stdin, flush=True)
        if target.stdout.readline() != "ready\n" or not target.stdout.readline():
            raise Invalid("the workload failed")
        time.sleep(0.3)
        return memory_mb(tool.pid, "RssAnon")


def memory(settings: Settings) -> list[Figure]:
    few, many = (heap_mb(settings.scaled(rounds)) for rounds in (300, 30_000))
    return [Figure("kmemleak: heap after 100x the allocations", many / few, 1.1, "x",
                   f"{many:.1f} MB, {few:.1f} MB before")]
