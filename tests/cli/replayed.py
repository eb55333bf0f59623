# SPDX-License-Identifier: GPL-2.0-only
"""Records a live run, and checks that a replay by nobody says the same."""

import os
import subprocess
from itertools import zip_longest

from harness import KSCOPE, kscope
from recorded import replay

ENV = {**os.environ, "TZ": "UTC", "LC_ALL": "C.UTF-8"}
FORMATS = ["text", "json"]


def results(result, form):
    """All that does not describe kscope's own process, or the files that it wrote."""
    assert result.status == 0, result.stderr
    if form == "text":
        return [line for line in result.stdout.splitlines() if not line.startswith("wrote ")]
    summary = {key: result.summary[key] for key in ("events", "lost", "gaps", "stop")}
    return [item for item in result.objects() if item["type"] != "summary"] + [summary]


def check_replay(file, form, words, target, expected, run=kscope):
    """`target` is for the live run alone. Its output must have `expected` in it."""
    words = [words[0], "--format", form, *words[1:]]
    live = run(*words, "--export", file, *target, env=ENV)
    assert expected in live.stdout, live.stderr
    for again, first in zip_longest(results(replay(file, *words), form), results(live, form)):
        assert again == first, f"\nlive:   {first}\nreplay: {again}"
    return live


def questions(file, *words):
    """The system calls by which a replay asks something of this machine."""
    log = file.with_suffix(".strace")
    subprocess.run(["strace", "-f", "-o", log, "-e", "trace=%file,perf_event_open,bpf,ptrace",
                    KSCOPE, *map(str, words), "--input", file], check=True, capture_output=True,
                   stdin=subprocess.DEVNULL)
    signs = ('"/proc/', '"/sys/', "perf_event_open(", " bpf(", "ptrace(")
    # These are about kscope itself; the C library and the allocator read the last three.
    own = ('"/proc/self/', "/sys/devices/system/cpu/online", "/sys/devices/system/cpu/possible",
           "/proc/sys/vm/overcommit_memory")
    return [line for line in log.read_text().splitlines()
            if any(sign in line for sign in signs) and not any(path in line for path in own)]
