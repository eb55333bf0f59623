# SPDX-License-Identifier: GPL-2.0-only
"""Kprobes, and mounting tracefs. These run inside a guest."""

import os
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import (ENGINES, GETPPID, KNOWN, KSCOPE, ROOT, finish, kscope, kscope_json, running,
                     started, wait_until)

FUNCTION = "__x64_sys_getppid"
DYNAMIC_EVENTS = Path("/sys/kernel/tracing/dynamic_events")
BOTH_WAYS = pytest.mark.parametrize("inherit", [[], ["--no-inherit"]], ids=["tracefs", "pmu"])


@BOTH_WAYS
def test_entries_and_returns_are_all_seen(inherit):
    result = kscope_json("trace", *inherit, "-e", f"kprobe:{FUNCTION},kretprobe:{FUNCTION}", "--",
                         KNOWN, "syscalls", 200).clean()
    assert Counter(event["event"] for event in result.objects("event")) == {
        f"kprobe:{FUNCTION}": 200, f"kretprobe:{FUNCTION}": 200}


@pytest.mark.parametrize("engine", ENGINES)
def test_arguments_and_return_values_are_read_in_new_threads(engine):
    events = (f"kprobe:x64_sys_call/(int)arg2=={GETPPID}/key=arg2/,"
              f"kretprobe:{FUNCTION}//key=-retval/")
    with started(KSCOPE, "top", "--format", "json", "--engine", engine, "-e", events, "--",
                 KNOWN, "churn", 10, 20) as process:
        rows = finish(process).clean().objects("row")
    totals = Counter()
    for row in rows:
        totals[next(iter(row["key"].values()))] += sum(row["values"].values())
    assert totals == {GETPPID: 200, -process.pid: 200}


@BOTH_WAYS
def test_an_unknown_function_gets_the_nearest(inherit, tmp_path):
    result = kscope("trace", *inherit, "-e", "kprobe:vfs_raed", "--", "touch", tmp_path / "started")
    assert result.status == 2
    assert "no kernel function vfs_raed; did you mean vfs_read?" in result.stderr
    assert not (tmp_path / "started").exists()


@BOTH_WAYS
@pytest.mark.parametrize("place, message", [
    ("do_int3", "allows no probe there"), ("vfs_read+1", "no instruction starts at this offset")])
def test_a_forbidden_place_is_explained(inherit, place, message):
    result = kscope("trace", *inherit, "-e", f"kprobe:{place}", "--", "true")
    assert result.status == 1 and message in result.stderr


def test_nothing_is_left_after_sigkill():
    with started("sleep", 600) as target:
        with running("trace", "-e", f"kprobe:{FUNCTION}", "-p", target.pid) as process:
            group = f":kscope_{process.pid}_"
            wait_until(lambda: group in DYNAMIC_EVENTS.read_text(), "the definition")
            os.kill(process.pid, signal.SIGKILL)
            wait_until(lambda: group not in DYNAMIC_EVENTS.read_text(), "the janitor")


def test_tracefs_is_mounted_when_it_is_not():
    script = """umount -a -t tracefs; umount -a -l -t debugfs; ! grep tracefs /proc/mounts &&
                "$0" list sched_switch"""
    listed = subprocess.run(["unshare", "--mount", "sh", "-c", script, KSCOPE], check=True,
                            capture_output=True, text=True)
    assert listed.stdout == "sched:sched_switch\n"


def test_the_manual_s_recipe_names_a_missing_file():
    manual = (ROOT / "Documentation/symptoms.md").read_text()
    [recipe] = re.findall(r"```text\n(echo 'p:files/open .*?)```", manual, re.S)
    script = recipe.replace("kscope", KSCOPE).replace("-p PID", "-- sh -c '! cat /no/such/file'")
    with started("sh", "-ec", script) as shell:
        result = finish(shell)
    assert result.status == 0 and 'path="/no/such/file"' in result.stdout
