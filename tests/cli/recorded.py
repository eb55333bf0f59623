# SPDX-License-Identifier: GPL-2.0-only
"""Constructs recordings as Documentation/recording-format.md defines them, and replays them.

A test that uses one has an exact answer, needs no privilege, and does not mind a loaded machine.
"""

import os
import re
import struct
import tempfile
from pathlib import Path

from harness import KSCOPE, finish, started
from streams import END, EVENT, LOSS, SENDER, frame, numbers

BLOCK, HITS, TASK, FACT, STACKS, CLOCK, TICK, GAP = range(7, 15)
PRESENT, NAMED, FORK, EXIT, RENAME, EXEC = range(1, 7)
START, INTERVAL, DRAINED, BREAK, MARKER, STOP = range(1, 7)
PREAMBLE = b"\x89KSCOPE\n" + struct.pack("<II", 2, 0)
US, MS, SECOND = 10**3, 10**6, 10**9
# Times are given from the start, which is this long after boot and at 1970-01-02 00:00:00 UTC.
START_NS = 1000 * SECOND
WALL_NS = 86_400 * SECOND
NOBODY = 65534

CODES = {"unsigned short": "H", "unsigned char": "B", "short": "h", "int": "i", "pid_t": "i",
         "unsigned int": "I", "dev_t": "I", "long": "q", "unsigned long": "Q", "u64": "Q",
         "sector_t": "Q", "void *": "Q"}
COMMON = ("unsigned short common_type; unsigned char common_flags; "
          "unsigned char common_preempt_count; int common_pid; ")
STATES = "SDTtXZPI"
PREEMPTED = 1 << len(STATES)
STATE_FLAGS = ", ".join(f'{{ {1 << bit:#010x}, "{letter}" }}' for bit, letter in enumerate(STATES))
WAKEUP = "char comm[16]; pid_t pid; int prio; int target_cpu"
KNOWN_FORMATS = {
    "sched:sched_switch": (
        "char prev_comm[16]; pid_t prev_pid; int prev_prio; long prev_state; char next_comm[16]; "
        "pid_t next_pid; int next_prio",
        '"prev_pid=%d prev_state=%s ==> next_pid=%d", REC->prev_pid, (REC->prev_state & 0xff) ? '
        f'__print_flags(REC->prev_state & 0xff, "|", {STATE_FLAGS}) : "R", REC->next_pid'),
    "sched:sched_waking": (WAKEUP, None),
    "sched:sched_wakeup": (WAKEUP, None),
    "sched:sched_wakeup_new": (WAKEUP, None),
    "raw_syscalls:sys_enter": ("long id; unsigned long args[6]", None),
    "raw_syscalls:sys_exit": ("long id; long ret", None),
}


def varint(number):
    data = b""
    while number > 0x7f:
        data += bytes([number & 0x7f | 0x80])
        number >>= 7
    return data + bytes([number])


def padded(data):
    return data + bytes(-len(data) % 8)


class Format:
    """A tracepoint's format file and records, from declarations such as "int a; char b[16]"."""

    def __init__(self, name, number, declarations, printed):
        self.number, self.fields, lines, offset = number, [], [], 0
        for text in (COMMON + declarations).split("; "):
            kind, field, count = re.fullmatch(r"(.*?) ?(\w+)(?:\[(\d+)])?", text).groups()
            code = f"{count}s" if kind == "char" else f"{count or ''}{CODES[kind]}"
            size = struct.calcsize(code)
            offset += -offset % (size // int(count or 1))
            self.fields.append((field, code, offset))
            lines.append(f"\tfield:{text};\toffset:{offset};\tsize:{size};"
                         f"\tsigned:{int(code[-1] in 'hiq')};\n")
            offset += size
        self.size = offset
        shown = [(field, code) for field, code, _ in self.fields[4:] if len(code) == 1]
        printed = printed or ", ".join(
            ['"' + " ".join(f"{field}=%{'l' * (code in 'qQ')}{'ud'[code.islower()]}"
                            for field, code in shown) + '"',
             *(f"REC->{field}" for field, _ in shown)])
        self.text = (f"name: {name.split(':')[1]}\nID: {number + 1}\nformat:\n"
                     f"{''.join(lines[:4])}\n{''.join(lines[4:])}\nprint fmt: {printed}\n")

    def pack(self, values):
        record = bytearray(self.size)
        values = {"common_type": self.number + 1, **values}
        for field, code, offset in self.fields:
            if field in values:
                value = values.pop(field)
                parts = [value.encode()] if isinstance(value, str) else \
                    value if isinstance(value, (list, tuple)) else [value]
                struct.pack_into("<" + code, record, offset, *parts)
        assert not values, f"no such fields: {values}"
        return bytes(record)


class Recording:
    """Add things in time order. A thread that is not announced is a process named after its id."""

    def __init__(self, cpus="0-1", pids=(), **about):
        tasks = {"target": "tasks", "pids": ",".join(map(str, pids)), "follow": "yes"}
        self.about = {"kernel": "6.1.0", "machine": os.uname().machine, "cpus": cpus,
                      "cgroups": "yes", **(tasks if pids else {"target": "cpus"}), **about}
        self.head = [frame(CLOCK, struct.pack("<4Q2I", WALL_NS - START_NS, 0, 0, 0, 0, 0))]
        self.body, self.formats = [], {}
        self.pids, self.names, self.cgroups, self.on_cpu = {0: 0}, {0: "swapper"}, {}, {}
        self.nr_hits = self.newest = 0

    def event(self, name, declarations=None, printed=None, **keys):
        """`keys` are those of the manual, with _ for -."""
        if declarations is None:
            declarations, printed = KNOWN_FORMATS[name]
        self.formats[name] = layout = Format(name, len(self.formats), declarations, printed)
        lines = "".join(f"{key.replace('_', '-')}: {value}\0" for key, value in keys.items())
        self.head.append(frame(EVENT, data=f"{name}\n{layout.text}\0{lines}".encode()))
        return self

    def change(self, kind, time, tid, pid=None, parent=0, name=""):
        self.pids[tid] = pid or self.pids.get(tid, tid)
        self.names[tid] = name or self.names.get(parent if kind == FORK else tid, "")
        head = struct.pack("<Q4i2I", 0 if time is None else START_NS + time, self.pids[tid], tid,
                           self.pids.get(parent, 0), parent, kind, 0)
        (self.head if time is None else self.body).append(
            frame(TASK, head, name.encode() + b"\0"))

    def task(self, tid, name, pid=None, cgroup=None):
        """One that was there at the start."""
        self.change(PRESENT, None, tid, pid, name=name)
        if cgroup:
            self.cgroups[tid] = number = len(self.cgroups) + 2
            self.head.append(fact("cgroup", number, cgroup.encode(), lasting=True))
        return self

    def fork(self, time, parent, child, thread=False):
        self.change(FORK, time, child, self.pids[parent] if thread else child, parent)

    def exit(self, time, tid):
        self.change(EXIT, time, tid)

    def hit(self, time, name, tid, cpu=0, **fields):
        if name not in self.formats:
            self.event(name)
        if tid not in self.pids:
            self.task(tid, f"task{tid}")
        layout = self.formats[name]
        record = layout.pack({"common_pid": tid, **fields})
        row = struct.pack("<4H2iIH2B3Q", layout.number, len(record), cpu, 0, self.pids[tid], tid,
                          0, 0, 0, 0, 1, 0, self.cgroups.get(tid, 0))
        self.body.append(frame(HITS, struct.pack("<Q2I", START_NS + time, 1, 8),
                               padded(varint(0)) + row + record))
        self.nr_hits += 1
        self.newest = max(self.newest, time)

    def switch(self, time, cpu, to, state="S"):
        """The CPU's last thread, at first the idle one, leaves in `state`; "R" if preempted."""
        left = self.on_cpu.get(cpu, 0)
        if to not in self.pids:
            self.task(to, f"task{to}")
        self.hit(time, "sched:sched_switch", left, cpu, prev_comm=self.names[left], prev_pid=left,
                 prev_prio=120, next_comm=self.names[to], next_pid=to, next_prio=120,
                 prev_state=0 if not left else PREEMPTED if state == "R" else
                 1 << STATES.index(state))
        self.on_cpu[cpu] = to

    def wake(self, time, cpu, tid, event="sched:sched_wakeup"):
        """By whoever is on that CPU."""
        if tid not in self.pids:
            self.task(tid, f"task{tid}")
        self.hit(time, event, self.on_cpu.get(cpu, 0), cpu, comm=self.names[tid], pid=tid,
                 prio=120, target_cpu=cpu)

    def lose(self, begin, end, cpu, count):
        self.body.append(frame(LOSS, struct.pack("<3Q2IQ", START_NS + begin, START_NS + end, count,
                                                 cpu + 1, 0, count)))

    def tick(self, kind, time, number=0, text=""):
        self.body.append(tick(kind, time, number, text))

    def data(self, end=None):
        """The run ends at `end`, or else with its last hit."""
        about = "".join(f"{key}: {value}\n" for key, value in self.about.items())
        return b"".join([PREAMBLE, frame(SENDER, data=about.encode() + b"\0"), *self.head,
                         tick(START, 0), *self.body,
                         tick(STOP, end or self.newest, text="exited"), numbers(END, self.nr_hits)])

    def run(self, *words, end=None, **options):
        return replay(self.data(end), *words, **options)

    def json(self, profiler, *words, **options):
        return self.run(profiler, "--format", "json", *words, **options)


def fact(name, number, answer, lasting=False):
    return frame(FACT, struct.pack("<QI2BH", number, len(answer), lasting, True, 0),
                 name.encode() + b"\0" + answer)


def tick(kind, time, number=0, text=""):
    return frame(TICK, struct.pack("<2Q2HI", START_NS + time, number, kind, 0, len(text)),
                 text.encode())


def replay(recording, *words, **options):
    """Runs kscope as nobody, on these bytes or on this file."""
    data = recording if isinstance(recording, bytes) else Path(recording).read_bytes()
    options["env"] = {"TZ": "UTC", "LC_ALL": "C.UTF-8", **options.get("env", {})}
    # Through descriptors, since nobody may be unable to reach the checkout.
    with tempfile.TemporaryFile() as file, open(KSCOPE, "rb") as program:
        file.write(data)
        file.seek(0)
        with started(f"/proc/self/fd/{program.fileno()}", *words, "--input", "-", stdin=file,
                     pass_fds=[program.fileno()], user=NOBODY, group=NOBODY, extra_groups=[],
                     **options) as process:
            return finish(process)
