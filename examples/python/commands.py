# SPDX-License-Identifier: GPL-2.0-only
"""What does a build or a shell script run, and where does its time go?

    kscope python -e sched:sched_process_exec,sched:sched_process_exit commands.py -- make

Prints each program with its number of runs and their total wall time, longest first.
"""

from collections import Counter

running = {}
runs = Counter()
total_ns = Counter()


def finish(pid, time_ns):
    if pid in running:
        program, start_ns = running.pop(pid)
        runs[program] += 1
        total_ns[program] += time_ns - start_ns


def sched__sched_process_exec(event):
    finish(event._pid, event._time)
    running[event._pid] = event.filename, event._time


def sched__sched_process_exit(event):
    if event._tid == event._pid:
        finish(event._pid, event._time)


def __lost__(start, end):
    """An exit may be among the lost events."""
    running.clear()


def __exit__():
    print(f"{'RUNS':>8} {'TOTAL(ms)':>12}  PROGRAM")
    for program, spent_ns in total_ns.most_common():
        # repr() keeps a name's control characters away from the terminal.
        print(f"{runs[program]:8} {spent_ns / 1e6:12.3f}  {repr(program)[1:-1]}")
    if running:
        print(f"{len(running)} not seen to exit")
