# SPDX-License-Identifier: GPL-2.0-only
"""What did a thread do just before something rare happened to it?

    kscope python -e 'signal:signal_deliver//alias=trigger/,syscalls:sys_enter_*' leadup.py -p 812

Keeps each thread's latest events, and prints them when it hits an event whose alias is "trigger".
"""

import argparse
from collections import OrderedDict, deque

MAX_THREADS = 10_000

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--last", type=int, default=10, help="how many events to keep for a thread")
options = parser.parse_args()
recent = OrderedDict()


def __sample__(event):
    history = recent.pop(event._tid, None) or deque(maxlen=options.last)
    if event._event.endswith(":trigger"):
        for earlier in history:
            earlier.print()
        event.print()
        print()
        return
    history.append(event)
    recent[event._tid] = history
    if len(recent) > MAX_THREADS:
        recent.popitem(last=False)


def __lost__(start, end):
    """A history with a hole in it would mislead."""
    recent.clear()
