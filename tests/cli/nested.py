# SPDX-License-Identifier: GPL-2.0-only
"""Drives tests/workloads/nested, and compares kscope's stacks with those that it logs."""

import bisect
import contextlib
import os
import platform
import signal
import subprocess
from collections import Counter, defaultdict, namedtuple

import pytest

from harness import KSCOPE, WORKLOADS, Result, finish, in_epoll, started, stop, wait_until

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="the workload has x86 code")

ENTER, EXIT = "syscalls:sys_enter_readahead", "syscalls:sys_exit_readahead"
TAKEN = "user stacks are taken in BPF"
COPIED = "perf copies user stacks"
TRUNCATED = "[truncated]"

# kscope shows a frame at its address in the first process, so only its low bits count.
Frame = namedtuple("Frame", "in_page file name")
Stack = namedtuple("Stack", "label path frames addresses")
Hit = namedtuple("Hit", "id time_ns turn")


class Target:
    def __init__(self, process, log, spin):
        self.process, self.pid, self.log, self.spin = process, process.pid, log, spin
        self.await_answer()

    def await_answer(self):
        assert self.process.stdout.readline() == "done\n", self.process.stderr.read()

    def run(self, label, paths, rounds=1):
        print(label, rounds, *paths, file=self.process.stdin, flush=True)
        self.await_answer()

    def run_all(self, scenarios, rounds=1):
        for label, paths in scenarios.items():
            self.run(label, paths, rounds)


def environment(log, spin=0):
    return {**os.environ, "NESTED_LOG": str(log), "NESTED_SPIN": str(spin)}


@contextlib.contextmanager
def nested(folder, program="nested", spin=0):
    log = folder / "log"
    with started(WORKLOADS / program, stdin=subprocess.PIPE, env=environment(log, spin)) as process:
        yield Target(process, log, spin)


class Watcher:
    def __init__(self, process, output):
        self.process, self.output, self.markers = process, output, 0

    @contextlib.contextmanager
    def stopped(self):
        """Meanwhile the kernel learns nothing from user space."""
        stop(self.process)
        yield
        self.process.send_signal(signal.SIGCONT)

    def catch_up(self):
        """Waits until kscope has dealt with every hit so far."""
        self.markers += 1
        marker = f"caught up {self.markers}"
        with open(self.output, "rb") as output:
            output.seek(0, os.SEEK_END)
            print(marker, file=self.process.stdin, flush=True)
            text = bytearray()
            wait_until(lambda: text.extend(output.read()) or marker.encode() in text
                       or self.process.poll() is not None, "kscope to catch up")

    def finish(self):
        self.process.send_signal(signal.SIGINT)
        return self.ended()

    def ended(self):
        ended = finish(self.process)
        assert ended.status == 0, ended.stderr
        return Result(ended.status, self.output.read_text(), ended.stderr)


@contextlib.contextmanager
def watching(output, profiler, *words, launcher=(), **options):
    """The output goes to a file, so that kscope never waits for the test."""
    with open(output, "w") as file, \
            started(*launcher, KSCOPE, profiler, "--format", "json", "-v", *words, stdout=file,
                    stdin=subprocess.PIPE, **options) as process:
        with open(f"/proc/{process.pid}/wchan") as wchan:
            wait_until(lambda: process.poll() is not None or wchan.seek(0)
                       or in_epoll(wchan.read()), "kscope to start")
        assert process.poll() is None, process.stderr.read()
        yield Watcher(process, output)


def user_frames(item):
    return [Frame(address % 4096, frame["module"].rpartition("/")[2], frame["symbol"])
            for frame in item.get("stack", []) if (address := int(frame["address"], 16)) < 1 << 63]


def functions_of(path):
    """Those that a path must have on its stack, innermost first."""
    names = []
    for step in path.split(","):
        name, _, number = step.partition(":")
        names.append(name)
        if name in ("threads", "coroutine", "opaque"):
            names.clear()
        if name == "library":
            names.append(f"twin_{number}")
    return names[::-1]


class Truth:
    """The workload's log. What libunwind found there must agree with the paths."""

    def __init__(self, log):
        self.stacks, self.hits = {}, defaultdict(list)
        for line in log.read_text().splitlines():
            kind, number, *words = line.split()
            if kind == "hit":
                self.hits[int(words[0])].append(Hit(int(number), int(words[1]), int(words[2])))
                continue
            label, path, *frames = words
            parts = [each.split(":") for each in frames]
            frames = tuple(Frame(int(at, 16) % 4096, file, name) for at, file, name in parts)
            known = functions_of(path)
            names = set(known)
            assert [frame.name for frame in frames if frame.name in names] == known, line
            self.stacks[int(number)] = Stack(label, path, frames, tuple(at for at, *_ in parts))
        assert self.stacks

    def has_twins(self, label):
        """Whether two of its stacks have the same addresses, and different names."""
        stacks = {stack for stack in self.stacks.values() if stack.label == label}
        return len({stack.addresses for stack in stacks}) < len({stack.frames for stack in stacks})

    def in_order(self, events, keep=lambda hit: True):
        """Pairs the events of each thread with its hits."""
        found = defaultdict(list)
        for event in events:
            found[event["tid"]].append(event)
        wanted = {tid: kept for tid, hits in self.hits.items()
                  if (kept := list(filter(keep, hits)))}
        assert {tid: len(each) for tid, each in found.items()} == \
            {tid: len(each) for tid, each in wanted.items()}
        return [(hit.id, event) for tid in found for hit, event in zip(wanted[tid], found[tid])]

    def by_time(self, samples):
        """Pairs the samples inside mark() with their hits, and drops the frames below it.

        Those in walk() come at any instruction of libunwind, just before a hit is logged. Those in
        spin() come just after.
        """
        pairs = []
        for sample in samples:
            names = [frame["symbol"] for frame in sample.get("stack", [])]
            hits = self.hits.get(sample["tid"])
            if hits and "mark" in names and {"walk", "spin"} & set(names):
                at = bisect.bisect(hits, sample["time_ns"], key=lambda hit: hit.time_ns)
                pairs.append((hits[at - ("spin" in names)].id,
                              {"stack": sample["stack"][names.index("mark"):]}))
            else:
                assert not hits or "spin" not in names, names
        return pairs

    def by_key(self, rows):
        """Pairs the rows of `top` with their keys, each of which must have its exact count."""
        pairs, counts = [], Counter()
        for row in rows:
            [number] = row["key"].values()
            pairs.append((number, row))
            counts[number] += sum(row["values"].values())
        assert counts == Counter(hit.id for hits in self.hits.values() for hit in hits)
        return pairs

    def check_so_far(self, pairs):
        """Each stack is whole, or right as far as it goes and marked as cut."""
        for number, item in pairs:
            found, wanted = user_frames(item), self.stacks[number].frames
            if found and found[-1].name == TRUNCATED:
                found = found[2:-1]
                assert not difference(found, wanted[:len(found)])
            else:
                self.check([(number, item)])

    def check(self, pairs, leaf="readahead"):
        """Each stack is the leaf, if there is one, then mark(), then just what was logged."""
        inner = [leaf, "mark"] if leaf else ["mark"]
        wrong, examples = Counter(), {}
        for number, item in pairs:
            stack, found = self.stacks[number], user_frames(item)
            names = [frame.name.lstrip("_") for frame in found[:len(inner)]]
            if problem := (f"begins with {names}" if names != inner
                           else difference(found[len(inner):], stack.frames)):
                wrong[stack.label] += 1
                examples.setdefault(stack.label, f"{abridged(stack.path)}: {problem}")
        assert pairs
        assert not wrong, "".join(
            f"\n{label}: {count} wrong, as {examples[label]}" for label, count in wrong.items())


def abridged(path):
    return path if len(path) < 120 else f"{path[:60]}...{path[-60:]}"


def difference(found, wanted):
    """The first, in words. A wanted frame that has no name may have any."""
    def shown(frames):
        return " ".join("{:03x}:{}:{}".format(*frame) for frame in frames[:3]) or "the end"

    same = 0
    for one, other in zip(found, wanted):
        if one[:2] != other[:2] or other.name not in ("", one.name):
            break
        same += 1
    if same == len(found) == len(wanted):
        return None
    return f"after {same} frames comes {shown(found[same:])}, not {shown(wanted[same:])}"
