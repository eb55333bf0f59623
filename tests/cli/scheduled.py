# SPDX-License-Identifier: GPL-2.0-only
"""A made-up schedule, as a recording of intervals or of the scheduler's tracepoints."""

import random
import struct
from collections import Counter, namedtuple

from recorded import MS, START_NS, STATES, US, Recording, padded, varint
from streams import EVENT, frame

INTERVALS = 15
RUNNING, RUNNABLE, BLOCKED = range(3)
UNSEEN, SWITCH, WAKEUP, BIRTH = range(4)
SEEN, EXITED, STOPPED, PENDING = 0, 1, 4, 5
BY_INTERRUPT, NO_CALL = -1, -1
ASLEEP, UNINTERRUPTIBLE, IO = 1, 2, 3
ON_PIPE = 5

Interval = namedtuple(
    "Interval",
    "tid state begin end began ended cpu other sleep blocked call object throttled depth",
    defaults=(SWITCH, SEEN, 0, 0, "S", ASLEEP, NO_CALL, 0, 0, 0))


def zigzag(number):
    return number << 1 if number >= 0 else ~(number << 1)


class Intervals(Recording):
    """As `why --export` writes it. All threads are of the first process unless announced."""

    def __init__(self, *pids, **about):
        super().__init__(pids=pids, **about)
        self.head.append(frame(EVENT, data=b"thread:interval\n\0kernel-stack: 1\0"))
        self.formats["thread:interval"] = None
        self.first = pids[0]

    def add(self, *intervals, settled=None):
        times, rows, last = b"", b"", 0
        for each in intervals:
            if each.tid not in self.pids:
                self.task(each.tid, f"task{each.tid}", self.first)
            times += varint(zigzag(each.begin - last)) + varint(each.end - each.begin)
            times += varint(each.throttled) if each.throttled else b""
            last = each.end
            sleep = 1 << STATES.index(each.sleep) if each.state == BLOCKED else 0
            rows += struct.pack("<2iQiIHh8BI", self.pids[each.tid], each.tid,
                                self.cgroups.get(each.tid, 0), each.other, 0, each.cpu, each.call,
                                each.state, each.began, each.ended, each.depth, sleep,
                                each.blocked, each.object, 0, 2 * bool(each.throttled))
            self.newest = max(self.newest, each.end)
        head = struct.pack("<2Q4I", START_NS, 0 if settled is None else START_NS + settled,
                           len(intervals), len(padded(times)), 40, 0)
        self.body.append(frame(INTERVALS, head, padded(times) + rows))
        return self


class Schedule:
    """Threads 11 and up of process 11 are born, and then share two CPUs at random."""

    END = 400 * MS
    TIDS = range(11, 17)

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.intervals, self.hits, self.now = [], [], {}
        on_cpu, time = [0, 0], 0
        for tid in self.TIDS:
            time += US
            self.hits.append(("wake", time, 0, tid, "sched:sched_wakeup_new"))
            self.now[tid] = Interval(tid, RUNNABLE, time, 0, BIRTH)
        # Odd times, so that none is on the edge of a report.
        time += 1
        while (time := time + 2 * self.random.randint(1, 500 * US)) < self.END:
            self.step(time, on_cpu)
        self.intervals += [each._replace(end=self.END, ended=STOPPED) for each in self.now.values()]

    def change(self, tid, time, state, began, finish=(), **how):
        self.intervals.append(self.now[tid]._replace(end=time, **dict(finish)))
        self.now[tid] = Interval(tid, state, time, 0, began, **how)

    def step(self, time, on_cpu):
        cpu, tid = self.random.randrange(2), self.random.choice(self.TIDS)
        # The last one sleeps through many reports.
        if self.now[tid].state == BLOCKED and (tid != self.TIDS[-1] or self.random.random() < 0.03):
            self.hits.append(("wake", time, cpu, tid))
            self.change(tid, time, RUNNABLE, WAKEUP, {"other": on_cpu[cpu] or BY_INTERRUPT},
                        cpu=cpu)
            return
        tid = tid if self.now[tid].state == RUNNABLE else 0
        if not tid and not on_cpu[cpu]:
            return
        letter = self.random.choice("SSDR")
        self.hits.append(("switch", time, cpu, tid, letter))
        if on_cpu[cpu]:
            self.change(on_cpu[cpu], time, RUNNABLE if letter == "R" else BLOCKED, SWITCH, cpu=cpu,
                        sleep=letter)
        if tid:
            self.change(tid, time, RUNNING, SWITCH, {"cpu": cpu}, cpu=cpu)
        on_cpu[cpu] = tid

    def as_tracepoints(self, wakeup="sched:sched_wakeup"):
        """Of the whole machine."""
        recording = Recording()
        for tid in self.TIDS:
            recording.task(tid, f"task{tid}", self.TIDS[0])
        for kind, *words in self.hits:
            getattr(recording, kind)(*words, *[wakeup] * (kind == "wake" and len(words) == 3))
        return recording

    def as_intervals(self):
        """Each thread's come in batches, and up to 70 ms late."""
        recording, given = Intervals(self.TIDS[0]), 0
        for settled in [*range(70 * MS, self.END, 70 * MS), self.END]:
            for tid in self.random.sample(self.TIDS, len(self.TIDS)):
                own = [each for each in self.intervals if each.tid == tid]
                recording.add(*[each for each in own if given < each.end <= settled])
                recording.add(*[each._replace(end=settled, ended=PENDING) for each in own
                                if given <= each.begin < settled < each.end])
            recording.add(settled=settled)
            given = settled
        return recording

    def pairs(self, key, begin=0, end=END, period=END):
        """Count and time of the whole intervals, by the report that each ends in and by `key`."""
        totals = Counter()
        for each in self.intervals:
            if each.begin >= begin and each.end <= end and each.ended == SEEN and key(each):
                name = (each.end - begin) // period, key(each)
                totals[name, "calls"] += 1
                totals[name, "total_ns"] += each.end - each.begin
        return totals

    def time(self, key, begin=0, end=END):
        totals = Counter()
        for each in self.intervals:
            if key(each):
                totals[key(each)] += max(0, min(each.end, end) - max(each.begin, begin))
        return +totals
