# SPDX-License-Identifier: GPL-2.0-only
"""A workload whose events carry numbers of the test's choice: the offsets of failing lseek()s."""

import sys

FD = 999
SEEK = f"syscalls:sys_enter_lseek/fd=={FD}/"
OFFSET = "(long)offset"

SCRIPT = f"""
import contextlib, os, sys
for offset in sys.argv[1:]:
    with contextlib.suppress(OSError):
        os.lseek({FD}, int(offset), os.SEEK_SET)
"""


def seeks(offsets):
    """The end of a kscope command line that hits SEEK once for each offset."""
    return ["--", sys.executable, "-ISc", SCRIPT, *offsets]
