# SPDX-License-Identifier: GPL-2.0-only
"""This machine's names are not given to the ids and addresses of another."""

import os
import struct
from pathlib import Path

import pytest

from harness import kscope
from streams import SENDER, event, frame, sample, stream

EXEC = "sched:sched_process_exec"
BOOT = Path("/proc/sys/kernel/random/boot_id").read_text().strip()


@pytest.mark.parametrize("boot", [BOOT, "another"])
def test_only_this_boots_hits_are_looked_up(boot, tmp_path):
    with open("/proc/kallsyms") as symbols:
        address = next(line.split()[0] for line in symbols if line.endswith(" T schedule\n"))
    (tmp_path / "in").write_bytes(stream(
        frame(SENDER, data=f"kscope\nboot: {boot}\n\0".encode()),
        event(EXEC, ("pid_t pid", 8, 4, 1)), sample(struct.pack("<i", os.getpid()))))
    show = f'printf("=%s,%s,%s\\n",ksymbol(0x{address}),comm_get(pid),comm_get(common_pid))'
    out = kscope("trace", "-e", f"{EXEC}//pull=in/exec={show}/", "--pull-only", cwd=tmp_path).stdout
    names = out.splitlines()[-1][1:].split(",")
    if boot == BOOT:
        assert names[:2] == ["schedule", Path("/proc/self/comm").read_text().strip()]
    else:
        assert names == ["Unknown", "<...>", "afar"]
