# SPDX-License-Identifier: GPL-2.0-only
"""--python-callchain, on Debian's interpreter."""

import subprocess
from collections import Counter
from pathlib import Path

import pytest

from gated import gated
from harness import finish, kscope, kscope_json, running, started

PYTHON = "/usr/bin/python3"
OPTIONS = ["-e", "syscalls:sys_enter_getppid", "--python-callchain", "--no-user-callchain",
           "--no-kernel-callchain"]
SCRIPT = """\
import os, sys
def leaf():
    os.getppid()
def generate():
    for i in range(2):
        leaf()
        yield i
def fail():
    leaf()
    raise ValueError
def outer():
    for _ in generate():
        pass
    try:
        fail()
    except ValueError:
        leaf()
def spawn():
    if os.fork() == 0:
        leaf()
        os._exit(0)
    os.wait()
print("ready", file=sys.stderr, flush=True)
sys.stdin.readline()
for _ in range(50):
    outer()
spawn()
"""
EXPECTED = {("leaf", "generate", "outer"): 100, ("leaf", "fail", "outer"): 50,
            ("leaf", "outer"): 50, ("leaf", "spawn"): 1}

pytestmark = pytest.mark.skipif(b"function__entry" not in Path(PYTHON).read_bytes(),
                                reason=f"{PYTHON} was built without --with-dtrace")


def stacks(result):
    return Counter(tuple(frame["symbol"] for frame in event["stack"])
                   for event in result.objects("event"))


def test_a_launched_script_has_exact_stacks(tmp_path):
    (tmp_path / "job.py").write_text(SCRIPT)
    result = kscope_json("trace", *OPTIONS, "--", PYTHON, "-S", tmp_path / "job.py")
    assert stacks(result) == {(*stack, "<module>"): n for stack, n in EXPECTED.items()}
    innermost = result.objects("event")[0]["stack"][0]
    assert (innermost["file"], innermost["line"]) == (str(tmp_path / "job.py"), 2)
    assert result.summary["events"] == 201


def test_an_attached_script_has_the_calls_made_since():
    with started(PYTHON, "-S", "-c", SCRIPT, stdin=subprocess.PIPE) as target:
        assert target.stderr.readline() == "ready\n"
        with running("trace", "--format", "json", *OPTIONS, "-p", target.pid) as tool:
            finish(target, "\n")
            assert stacks(finish(tool).clean()) == EXPECTED


def test_a_program_without_the_probes_is_refused():
    with gated("nervous", 1) as target:
        result = kscope("trace", *OPTIONS, "-p", target.pid)
    assert result.status == 1 and "--with-dtrace" in result.stderr
