# SPDX-License-Identifier: GPL-2.0-only
"""Runs kscope over a constructed sysfs tree, in which other events stand in for the hardware's."""

import os
import sys
from pathlib import Path

from harness import KSCOPE, finish, started

SOFTWARE, TRACEPOINT = 1, 2
CPUS = sorted(os.sched_getaffinity(0))
MOUNT = ('mount --bind "$0/devices" /sys/bus/event_source/devices && '
         'mount --bind "$0/cpuinfo" /proc/cpuinfo && exec "$@"')


def syscall(name):
    """The terms of a system call's tracepoint."""
    path = Path(f"/sys/kernel/tracing/events/syscalls/sys_enter_{name}/id")
    return f"event={path.read_text().strip()}"


def tour(getppid=0, getsid=0, getpgid=0):
    """A command that makes each call that often on the first CPU, twice that on the second..."""
    return [sys.executable, "-IS", "-c", f"""import os
for times, cpu in enumerate({CPUS}, 1):
    os.sched_setaffinity(0, [cpu])
    for _ in range(times * {getppid}): os.getppid()
    for _ in range(times * {getsid}): os.getsid(0)
    for _ in range(times * {getpgid}): os.getpgid(0)
"""]


class Machine:
    def __init__(self, root):
        self.root = root
        (root / "devices").mkdir()
        self.processor("GenuineIntel", 6, 85)

    def processor(self, vendor, family, model):
        (self.root / "cpuinfo").write_text(
            f"vendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\n"
            "model name\t: 99\n\n")

    def unit(self, name, kind, events=(), formats=(), **files):
        formats = {"event": "config:0-31", "ldlat": "config1:0-15", **dict(formats)}
        files = {"type": kind, **files,
                 **{f"events/{event}": terms for event, terms in dict(events).items()},
                 **{f"format/{term}": bits for term, bits in formats.items()}}
        for file, text in files.items():
            path = self.root / "devices" / name / file
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")

    def start(self, *words, **options):
        return started("unshare", "--mount", "sh", "-c", MOUNT, self.root, KSCOPE, *words,
                       **options)

    def run(self, *words, **options):
        with self.start(*words, **options) as process:
            return finish(process)

    def json(self, profiler, *words, **options):
        return self.run(profiler, "--format", "json", "-i", "0", *words, **options)
