# SPDX-License-Identifier: GPL-2.0-only
"""Writes and reads streams as Documentation/recording-format.md defines them; mocks virsh."""

import os
import struct

SENDER, EVENT, SAMPLE, LOSS, PROGRESS, END = range(1, 7)
PREAMBLE = b"\x89KSCOPE\n" + struct.pack("<II", 1, 0)
SAMPLE_HEAD = struct.Struct("<QQQiiIHH16s")
COMMON = [("unsigned short common_type", 0, 2, 0), ("unsigned char common_flags", 2, 1, 0),
          ("unsigned char common_preempt_count", 3, 1, 0), ("int common_pid", 4, 4, 1)]


def frame(kind, head=b"", data=b""):
    body = head + data + bytes(-len(data) % 8)
    return struct.pack("<IHH", 8 + len(body), kind, 8 + len(head)) + body


def event(name, *fields):
    lines = [f"\tfield:{what};\toffset:{offset};\tsize:{size};\tsigned:{signed};\n"
             for what, offset, size, signed in [*COMMON, *fields]]
    return frame(EVENT, data=f'{name}\nformat:\n{"".join(lines)}\nprint fmt: "%n"\n\0'.encode())


def sample(fields, stamp=1000, cpu=0, tid=77, number=0, comm=b"afar"):
    record = struct.pack("<HBBi", 9999, 0, 0, tid) + fields
    return frame(SAMPLE, SAMPLE_HEAD.pack(stamp, 86_400 * 10**9, 1, tid, tid, cpu, number,
                                          len(record), comm), record)


def numbers(kind, *values):
    return frame(kind, struct.pack(f"<{len(values)}Q", *values))


def stream(*frames):
    samples = sum(each[4] == SAMPLE for each in frames)
    return PREAMBLE + b"".join(frames) + numbers(END, samples)


def frames_of(data, version=1):
    """Each whole frame's type, head and data."""
    assert data.startswith(PREAMBLE[:8] + struct.pack("<II", version, 0))
    at = len(PREAMBLE)
    while at + 8 <= len(data):
        size, kind, head = struct.unpack_from("<IHH", data, at)
        if at + size <= len(data):
            yield kind, data[at + 8:at + head], data[at + head:at + size]
        at += size


def mock_virsh(directory, vcpus):
    """An environment in which the guest `vm1` has these vCPUs: a thread and a CPU list each."""
    threads = "".join(f"  CPU #{n}: thread_id={tid}\\r\\n" for n, (tid, _) in enumerate(vcpus))
    pins = "".join(f" {n}      {cpus}\\n" for n, (_, cpus) in enumerate(vcpus))
    (directory / "virsh").write_text(f"""#!/bin/sh
case "$*" in
'qemu-monitor-command vm1 --hmp info cpus') printf '{threads}' ;;
'vcpupin --live vm1') printf ' VCPU   CPU Affinity\\n----------\\n{pins}\\n' ;;
*) echo "error: failed to get domain '$2'" >&2; exit 1 ;;
esac
""")
    (directory / "virsh").chmod(0o755)
    return {**os.environ, "PATH": f"{directory}:{os.environ['PATH']}"}
