# SPDX-License-Identifier: GPL-2.0-only
"""Two kscopes watch one real program. One has BPF take the stacks, and the other perf's copy."""

import subprocess
from collections import defaultdict

import pytest

from gated import status_of
from harness import ROOT, finish, started, wait_until
from nested import TAKEN, TRUNCATED, difference, user_frames, watching, x86_only

pytestmark = x86_only

# Page faults come at any instruction. The filter leaves as many as the rings have room for.
EVENTS = "exceptions:page_fault_user/address & 0x1000 && address & 0x2000 && address & 0x4000/," \
    "syscalls:sys_enter_read,syscalls:sys_enter_openat,syscalls:sys_enter_mmap"
SOURCE = ROOT / "tests/workloads/frames.c"
SCRIPT = """import decimal, json, re, threading
def nest(depth): return json.loads("1", parse_int=lambda _: nest(depth - 1) if depth else "x" * 99)
def work(): re.compile("(a|b)*c" * 20), [bytearray(20000) for _ in map(nest, range(30))]
threads = [threading.Thread(target=work) for _ in range(3)]
[each.start() for each in threads], [each.join() for each in threads]"""


def by_thread(result):
    assert result.summary["lost"] == 0, result.stderr
    threads = defaultdict(list)
    for event in result.objects("event"):
        threads[event["tid"]].append(event)
    return threads


@pytest.mark.parametrize("command", [
    ["gcc", "-O2", "-c", SOURCE, "-o", "/dev/null"],
    ["/usr/bin/python3", "-I", "-c", SCRIPT],
    ["bash", "-c", f"for i in 1 2 3; do cat {SOURCE} | tr a-z A-Z | sort | gzip | wc -c; done"],
    pytest.param(["clang", "-O2", "-c", SOURCE, "-o", "/dev/null"], marks=pytest.mark.wide),
], ids=["gcc", "python", "pipeline", "clang"])
def test_each_hit_has_the_stack_that_perfs_copy_gives(command, tmp_path):
    with started("sh", "-c", 'echo ready; read go; exec "$@"', "sh", *command,
                 stdin=subprocess.PIPE) as target:
        assert target.stdout.readline() == "ready\n"
        # It then makes no call until it is released.
        wait_until(lambda: status_of(target.pid, "State") == ["S"], "the shell to read")
        words = "trace", "-e", EVENTS, "-g", "--no-kernel-callchain", "-p", target.pid
        with watching(tmp_path / "taken", *words, "-m", 8192) as taker, \
                watching(tmp_path / "copied", *words, "-m", 32768,
                         "--user-callchain=dwarf,65528") as copier:
            assert finish(target, "go\n").status == 0
            taken, copied = taker.ended(), copier.ended()

    ours, theirs = by_thread(taken), by_thread(copied)
    assert {tid: [event["fields"] for event in events] for tid, events in ours.items()} == \
        {tid: [event["fields"] for event in events] for tid, events in theirs.items()}
    pairs = [(user_frames(one), user_frames(other))
             for tid in ours for one, other in zip(ours[tid], theirs[tid])]
    whole = 0
    for found, wanted in pairs:
        # perf gives nothing where the fault is in the stack's innermost page.
        if not wanted or wanted[-1].name == TRUNCATED:
            wanted = wanted[:-1]
            found = found[:len(wanted)]
        else:
            whole += 1
        assert not difference(found, wanted)
    assert whole >= max(100, 0.8 * len(pairs))
    assert taken.summary["cut_stacks"] <= len(pairs) / 200
    assert TAKEN in taken.stderr and TAKEN not in copied.stderr
