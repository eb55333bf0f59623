# SPDX-License-Identifier: GPL-2.0-only
"""Constructs the perf.data of other machines, and of other versions of perf."""

import struct
from dataclasses import dataclass

(IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK, REGS_USER,
 STACK_USER, WEIGHT, DATA_SRC, IDENTIFIER, TRANSACTION, REGS_INTR, PHYS_ADDR, AUX, CGROUP,
 DATA_PAGE_SIZE, CODE_PAGE_SIZE) = (1 << bit for bit in range(24))
USUAL = IP | TID | TIME | ID | CPU | PERIOD
MMAP, LOST, COMM, EXIT, THROTTLE, _, FORK, _, SAMPLE = range(1, 10)
LOST_SAMPLES, SWITCH, CGROUP_RECORD = 13, 14, 19
ATTR, TRACING_DATA, ROUND, AUXTRACE, STAT, FEATURE, COMPRESSED, COMPRESSED2 = (
    64, 66, 68, 71, 76, 80, 81, 83)
HARDWARE, SOFTWARE, TRACEPOINT = range(3)
KERNEL, USER, GUEST = 1, 2, 4
INHERIT, FREQ, ON_EXEC, SAMPLE_ID_ALL, CONTEXT_SWITCH = 1, 10, 12, 18, 26
CONTEXT_KERNEL, CONTEXT_USER = 2**64 - 128, 2**64 - 512
READ_ID, READ_GROUP = 4, 8
START_NS = 10**12


@dataclass
class Event:
    name: str
    type: int = HARDWARE
    config: int = 0
    period: int = 1000
    sample_type: int = USUAL
    flags: tuple = (FREQ, SAMPLE_ID_ALL)
    read_format: int = 0
    format: str = ""
    registers: int = 0b111


def padded(text):
    return text.encode() + bytes(8 - len(text.encode()) % 8)


def stored_zstd(data, first):
    """A piece of one endless zstd frame, in a block that is not compressed."""
    return b"\x28\xb5\x2f\xfd\x00\x58" * first + (len(data) << 3).to_bytes(3, "little") + data


class PerfData:
    """Times are given from START_NS. An event's id is 100 more than its index."""

    def __init__(self, *events, order="<", long_bits=64, attr_size=128, arch="x86_64", cpus=4):
        self.events, self.records = events, []
        self.order, self.long_bits, self.attr_size = order, long_bits, attr_size
        self.features = {3: self.string("afar"), 6: self.string(arch),
                         7: self.pack("II", cpus, cpus)}
        self.features[12] = self.pack("II", len(events), 0) + b"".join(
            self.pack("I", 1) + self.string(event.name) + self.pack("Q", 100 + index)
            for index, event in enumerate(events))
        if any(event.format for event in events):
            self.features[1] = self.tracing_data()

    def pack(self, codes, *values):
        return struct.pack(self.order + codes, *values)

    def string(self, text):
        return self.pack("I", len(padded(text))) + padded(text)

    def tracing_data(self):
        traced = [event for event in self.events if event.format]
        data = b"\x17\x08\x44tracing0.6\0" + self.pack("BBI", self.order == ">", 8, 4096)
        data += b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8)
        data += self.pack("II", 0, len(traced))
        for event in traced:
            system, name = event.name.split(":")
            text = f"name: {name}\nID: {event.config}\nformat:\n{event.format}".encode()
            data += system.encode() + b"\0" + self.pack("IQ", 1, len(text)) + text
        return data + bytes(-len(data) % 8)

    def attr(self, event):
        flags = sum(1 << (63 - bit if self.order == ">" else bit) for bit in event.flags)
        return self.pack("IIQQQQQ32xQ8xQ24x", event.type, self.attr_size, event.config,
                         event.period, event.sample_type, event.read_format, flags,
                         event.registers, event.registers)[:self.attr_size]

    def record(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def add(self, kind, body=b"", misc=0):
        self.records.append(self.record(kind, body, misc))
        return self

    def note(self, kind, body, time_ns=None, tid=0, cpu=0, misc=0):
        """A record of the kernel's other than a sample. Without a time, perf made it up."""
        first, timed = self.events[0], time_ns is not None
        fields = {TID: self.pack("II", tid, tid),
                  TIME: self.pack("Q", timed and START_NS + time_ns),
                  ID: self.pack("Q", 100 * timed), STREAM_ID: bytes(8),
                  CPU: self.pack("II", cpu, 0), IDENTIFIER: self.pack("Q", 100 * timed)}
        wanted = first.sample_type if SAMPLE_ID_ALL in first.flags else 0
        return self.add(kind, body + b"".join(fields[bit] for bit in fields if bit & wanted), misc)

    def comm(self, tid, name, time_ns=None):
        return self.note(COMM, self.pack("II", tid, tid) + padded(name), time_ns)

    def mmap(self, pid, start, path, time_ns=None):
        return self.note(MMAP, self.pack("IIQQQ", pid, pid, start, 0x1000, 0) + padded(path),
                         time_ns, misc=USER)

    def sample(self, time_ns, event=0, tid=10, cpu=0, ip=0x1010, period=1, chain=(), raw=b"",
               counts=(), address=0, cgroup=0, mode=USER):
        def words(*values):
            return self.pack(f"{len(values)}Q", *values)

        raw += bytes(-(len(raw) + 4) % 8)
        fields = {
            IDENTIFIER: words(100 + event), IP: words(ip), TID: self.pack("II", tid, tid),
            TIME: words(START_NS + time_ns), ADDR: words(address), ID: words(100 + event),
            STREAM_ID: words(7), CPU: self.pack("II", cpu, 0), PERIOD: words(period),
            READ: words(len(counts), *(word for index, count in enumerate(counts)
                                       for word in (count, 100 + index))),
            CALLCHAIN: words(len(chain), *chain), RAW: self.pack("I", len(raw)) + raw,
            BRANCH_STACK: words(2, *[7] * 6), REGS_USER: words(2, 7, 7, 7),
            STACK_USER: words(16, 7, 7, 16), WEIGHT: words(7), DATA_SRC: words(7),
            TRANSACTION: words(7), REGS_INTR: words(2, 7, 7, 7), PHYS_ADDR: words(7),
            CGROUP: words(cgroup), DATA_PAGE_SIZE: words(7), CODE_PAGE_SIZE: words(7),
            AUX: words(8, 7)}
        wanted = self.events[event].sample_type
        return self.add(SAMPLE, b"".join(fields[bit] for bit in fields if bit & wanted), mode)

    def compress(self, kind, piece):
        """Cuts the records into pieces of that many bytes, wherever that falls."""
        data, self.records = b"".join(self.records), []
        for start in range(0, len(data), piece):
            body = stored_zstd(data[start:start + piece], not start)
            self.add(kind, self.pack("Q", len(body)) + body + bytes(-len(body) % 8)
                     if kind == COMPRESSED2 else body)
        return self

    def magic(self):
        return self.pack("Q", int.from_bytes(b"PERFILE2", "little"))

    def as_file(self):
        count, data = len(self.events), b"".join(self.records)
        ids = self.pack(f"{count}Q", *range(100, 100 + count))
        attrs = b"".join(self.attr(event) + self.pack("QQ", 104 + 8 * index, 8)
                         for index, event in enumerate(self.events))
        start = 104 + len(ids) + len(attrs)
        table, bodies, bits = b"", b"", sum(1 << feature for feature in self.features)
        for _, body in sorted(self.features.items()):
            table += self.pack("QQ", start + len(data) + 16 * len(self.features) + len(bodies),
                               len(body))
            bodies += body
        bitmap = self.pack("Q24x" if self.long_bits == 64 else "I28x", bits)
        return (self.magic() + self.pack("8Q", 104, self.attr_size + 16, 104 + len(ids), len(attrs),
                                         start, len(data), 0, 0)
                + bitmap + ids + attrs + data + table + bodies)

    def as_pipe(self):
        head = [self.record(ATTR, self.attr(event) + self.pack("Q", 100 + index))
                for index, event in enumerate(self.events)]
        for feature, body in self.features.items():
            head.append(self.record(TRACING_DATA, self.pack("II", len(body), 0)) + body
                        if feature == 1 else self.record(FEATURE, self.pack("Q", feature) + body))
        return b"".join([self.magic(), self.pack("Q", 16), *head, *self.records])


def tracepoint(name, *fields, **more):
    """Each field is (declaration, size), and follows the last without padding."""
    lines, offset = [], 0
    for declaration, size in [("unsigned short common_type", 2), ("unsigned char common_flags", 1),
                              ("unsigned char common_preempt_count", 1), ("int common_pid", 4),
                              *fields]:
        signed = int(declaration.startswith(("int", "long", "short")))
        lines.append(f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};\n")
        offset += size
    text = "".join(lines[:4]) + "\n" + "".join(lines[4:]) + '\nprint fmt: "hit"\n'
    return Event(name, TRACEPOINT, 77, 1, **{"sample_type": USUAL | RAW, "flags": (SAMPLE_ID_ALL,),
                                             "format": text, **more})
