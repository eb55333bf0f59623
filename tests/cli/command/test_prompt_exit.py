# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's wait at the last close of a tracepoint or probe is not the user's."""

import contextlib
import fcntl
import os
import struct
from pathlib import Path

import pytest

from harness import KSCOPE, finish, started, wait_until

# No other test uses these, so each close is the last.
EVENTS = "syscalls:sys_enter_*xattr"
MEETING_FILE = "/proc/sys/kernel/perf_event_paranoid"


def closers_of(program=None):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if ((process / "comm").read_text() == "event-closer\n" and
                    os.readlink(process / "exe").startswith(str(program or "/"))):
                found.append(process)
    return found


@pytest.fixture
def own_copy(tmp_path):
    """Its closers can be told from those of other tests."""
    copy = tmp_path / "kscope"
    copy.write_bytes(Path(KSCOPE).read_bytes())
    copy.chmod(0o755)
    return copy


@pytest.mark.alone
def test_a_closer_outlasts_the_run_with_nothing_of_the_users_open(own_copy):
    wait_until(lambda: len(closers_of()) < 16, "earlier runs to leave seats free")
    with open(MEETING_FILE) as turn:
        # Another closer seems to be at work, so this run's stays to be looked at.
        fcntl.flock(turn, fcntl.LOCK_EX)
        with started(own_copy, "stat", "--engine", "ring", "-e", EVENTS, "--", "true") as process:
            assert finish(process).status == 0
        [closer] = closers_of(own_copy)
        held = {os.readlink(link) for link in (closer / "fd").iterdir()}
        assert {name.split(":[")[0] for name in held} <= {"anon_inode", "socket", MEETING_FILE}
        assert "anon_inode:[perf_event]" in held
        assert os.readlink(closer / "cwd") == "/"
    wait_until(lambda: not closers_of(own_copy), "the closer to finish")


@pytest.mark.alone
def test_with_every_seat_taken_a_run_leaves_no_closer(own_copy):
    with open(MEETING_FILE) as seats, open(MEETING_FILE) as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        fcntl.fcntl(seats, fcntl.F_OFD_SETLK, struct.pack("hhqqi", fcntl.F_RDLCK, 0, 0, 32, 0))
        with started(own_copy, "stat", "-e", "syscalls:sys_enter_setxattr", "--", "true") as run:
            assert finish(run).status == 0
        assert closers_of(own_copy) == []
