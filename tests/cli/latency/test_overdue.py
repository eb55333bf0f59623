# SPDX-License-Identifier: GPL-2.0-only
"""Which starts are listed as overdue at exit: every hang, and nothing that has ended."""

import contextlib
import signal
import sys
import time
from pathlib import Path

import pytest

from harness import ENGINES, GETPPID, finish, kscope_json, running, started, wait_until

ENTER, EXIT = "raw_syscalls:sys_enter", "raw_syscalls:sys_exit"
pytestmark = pytest.mark.parametrize("engine", ENGINES)


def overdue(result):
    return [row for row in result.objects("row") if row["table"] == "overdue"]


def until_reading(pid):
    wait_until(lambda: "pipe" in Path(f"/proc/{pid}/wchan").read_text(), "the target to read")


def until_spinning(pid):
    """Only the loop can take two whole ticks of CPU time."""
    def ticks():
        return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15]))

    before = ticks()
    wait_until(lambda: ticks() > before + 3, "the target to spin")


@contextlib.contextmanager
def reading(then=""):
    """A process that is blocked in read(), and runs `then` once it gets a line."""
    script = f"import os, time\nos.write(1, b'\\n')\nos.read(0, 1)\n{then}"
    with started(sys.executable, "-c", script, stdin=-1) as target:
        target.stdout.readline()
        until_reading(target.pid)
        yield target


def watch(engine, script, *words, settle=until_spinning):
    """Lets `script` run until 200 ms after it has printed a line and reached its last state."""
    with reading(script) as target:
        with running(*words, "--format", "json", "--engine", engine, "-p", target.pid) as tool:
            print(file=target.stdin, flush=True)
            target.stdout.readline()
            settle(target.pid)
            time.sleep(0.2)
            tool.send_signal(signal.SIGINT)
            return finish(tool)


SPINS = "os.write(1, b'\\n')\nos.getppid()\nwhile True: pass"


def test_a_return_that_the_filter_rejects_still_ends_its_call(engine):
    result = watch(engine, SPINS, "syscalls", "-e", f"{EXIT}/ret<0/").clean()
    assert not result.objects("row")
    assert result.summary["unpaired"]["never_ended"] == 0


def test_a_chain_says_that_the_end_may_have_been_filtered_out(engine):
    [row] = overdue(watch(engine, SPINS, "multi-trace", "-e", f"{ENTER}/id=={GETPPID}/",
                          "-e", f"{EXIT}/ret<0/"))
    assert row["labels"]["note"] == "its end may have been filtered out"


def test_a_longer_pair_hides_no_hang(engine):
    script = "time.sleep(1)\nos.write(1, b'\\n')\nos.read(0, 1)"
    [row] = overdue(watch(engine, script, "syscalls", settle=until_reading).clean())
    assert row["key"]["start"] == "read" and "note" not in row["labels"]


@pytest.mark.parametrize("words, starts", [
    (["syscalls"], ["read"]),
    (["syscalls", "--filter", "other"], []),
    (["syscalls", "--than", "100s"], []),
    (["task-state", "--filter", "other,py*"], ["S"]),
    (["task-state", "-D"], []),
])
def test_a_thread_that_hung_before_the_run_is_listed(engine, words, starts):
    with reading() as target:
        rows = overdue(kscope_json(*words, "--engine", engine, "-p", target.pid,
                                   "--duration", "300ms"))
    assert [row["key"] for row in rows] == [{"tid": target.pid, "start": s} for s in starts]
    for row in rows:
        assert 100e6 < row["values"]["age_ns"] < 60e9
        assert "before the run" in row["labels"]["note"]
