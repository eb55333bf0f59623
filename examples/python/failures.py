# SPDX-License-Identifier: GPL-2.0-only
"""Which system calls fail, in which programs, and why?

    kscope python -e 'syscalls:sys_exit_*/ret<0/' -i 1000 -- failures.py --top 5
"""

import argparse
import errno
from collections import Counter

MAX_ERRNO = 4095

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--top", type=int, default=20, help="the most lines in a report")
options = parser.parse_args()
failures = Counter()


def __sample__(event):
    if -MAX_ERRNO <= event.ret < 0:
        failures[event._comm, event._event, -event.ret] += 1


def __interval__():
    if failures:
        print(f"{'COUNT':>8}  {'COMM':16} {'CALL':20} ERROR")
    for (comm, name, number), count in failures.most_common(options.top):
        call = name.removeprefix("syscalls:sys_exit_")
        # repr() keeps a name's control characters away from the terminal.
        print(f"{count:8}  {repr(comm)[1:-1]:16} {call:20} {errno.errorcode.get(number, number)}")
    failures.clear()


def __exit__():
    __interval__()
