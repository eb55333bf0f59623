# SPDX-License-Identifier: GPL-2.0-only
"""Lets tests run side by side, and gives those that are marked `alone` the machine."""

import fcntl
import os
import signal
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

# A test may import from a file of any subject.
sys.path += sorted({str(path.parent) for path in Path(__file__).parent.glob("cli/*/test_*.py")})

IN_GUEST = bool(os.environ.get("KSCOPE_GUEST"))

# They change the machine, so they never run outside a guest.
collect_ignore = [] if IN_GUEST else ["guest/inside"]


def pytest_configure():
    if os.geteuid() != 0:
        pytest.exit("these tests trace the real kernel; run them as root", returncode=1)
    # A shell starts a background job with this ignored, and every child would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # So it is with these, by a shell or nohup. Unlike SIG_IGN, a handler is not passed on.
    for number in signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def is_alone(item):
    return item.get_closest_marker("alone") is not None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        folder = item.path.parent.name
        # A guest's file imports from tests/cli what is worth repeating on another kernel.
        if folder == "inside" and item.function.__module__ != item.module.__name__:
            item.add_marker(pytest.mark.wide)
        # A worker takes a file at a time, so that its fixtures are built once.
        if item.path.parent.parent.name == "cli":
            item.add_marker(pytest.mark.xdist_group("alone" if is_alone(item) else item.path.stem))
    items.sort(key=is_alone)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_protocol(item):
    """The lock is a file, since guests and unit tests run beside these in other processes."""
    if IN_GUEST:
        yield
        return
    with open(item.config.rootpath / "build/tests.lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if is_alone(item) else fcntl.LOCK_SH)
        yield
