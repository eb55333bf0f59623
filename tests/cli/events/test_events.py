# SPDX-License-Identifier: GPL-2.0-only
"""What -e accepts, what it refuses, and what its filters and attributes do."""

import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from harness import ENGINES, GETPPID, KNOWN, KSCOPE, finish, kscope, kscope_json, started

ENTER = "raw_syscalls:sys_enter"
WAKEUP = "sched:sched_wakeup"
CALL = "syscalls:sys_enter_getppid"

# The text of -e, part of the message, and the text that the caret has to start under.
MISTAKES = [
    ("sched:sched_swich", "no such event sched:sched_swich; did you mean sched:sched_switch?",
     "sched:sched_swich"),
    (f"{WAKEUP}, sched_switch", "did you mean sched:sched_switch?", "sched_switch"),
    ("sched/sched_switch", "did you mean sched:sched_switch?", "sched/"),
    ("irq:sched_switch", "did you mean sched:sched_switch?", "irq"),
    ("tracepoint:sched:sched_switch", "did you mean sched:sched_switch?", "tracepoint"),
    ("sched", "did you mean 'sched:*'?", "sched"),
    ("sched_wak*", "did you mean '*:sched_wak*'?", "sched_wak"),
    ("sched:zzz*", "no event matches sched:zzz*", "sched"),
    ("sched:enable", "no such event", "sched"),
    ('sched:"../irq/irq_handler_entry"', "no such event", "sched"),
    (f"{WAKEUP} sched:sched_switch", "put commas between events", "sched"),
    (f"{WAKEUP}/pid>1/sched:sched_switch/", "comma between two events", "sched:sched_switch"),
    (",", "the list of events is empty", None),
    pytest.param("syscalls:*," * 20, "the limit is 4096", None, id="many"),
    (f"{WAKEUP}/pid>1,{ENTER}", "missing '/' after the filter", ","),
    (f"{WAKEUP}//stack", "missing '/' after the attribute", None),
    (f'{WAKEUP}/comm=="a/', "quote is never closed", '"a'),
    (f"{ENTER}/key=id/", f"write {ENTER}//key=id/", "key"),
    (f"{ENTER}/stack/", f"write {ENTER}//stack/", "stack"),
    (f"{WAKEUP}/pid=5/", "use == to compare", "pid"),
    (f"{WAKEUP}/prio==1 && (pid=5)/", "use == to compare", "prio"),
    (f"{WAKEUP}/comm=bash/", f"use == to compare, or write {WAKEUP}//comm=bash/", "comm"),
    (f"{WAKEUP}//pid==5/", "A filter goes after the first '/'", "pid"),
    (f"{WAKEUP}/pdi>1/", "did you mean pid?", None),
    ("sched:sched_*/target_cpu>0/", "bad filter for sched:sched_", None),
    (f"{WAKEUP}/comm==bash/", "text needs quotes", None),
    (f"{WAKEUP}//stak/", "no such attribute 'stak'; did you mean stack?", "stak"),
    (f"{WAKEUP}//num=prio/10/", "put a division in parentheses", "10"),
    (f"{WAKEUP}//key/", "key needs a value; write key=EXPR", "key"),
    (f"{WAKEUP}//stack=1/", "stack takes no value", "stack"),
    (f"{WAKEUP}//max-stack=128/", "128 is out of range", "128"),
    (f"{WAKEUP}//cpus=one/", "not a list of CPUs", "one"),
    (f"{WAKEUP}//exec=prio+/", f"exec= of {WAKEUP}", None),
    (f"{WAKEUP}//push=99999/", "the port 99999 is over 65535", "99999"),
    (f"{WAKEUP}//pull=host:1/", "host:1 is not a numeric address", "host:1"),
    ("uprobe:main", "write uprobe:FUNCTION@PATH", "uprobe"),
    ("uprobe:/bin/sh:main", "write uprobe:FUNCTION@PATH", "uprobe"),
    ("uprobe:main@/no/such/file", "cannot find /no: No such file", "uprobe"),
    ("uprobe:main@no-such-program", "here or in PATH", "uprobe"),
    ("uprobe:main@/dev/null", "is not a file", "uprobe"),
    (f"uprobe:probd@{KNOWN}", "did you mean probed?", None),
    (f"uprobe:probed+9999@{KNOWN}", "past the end of probed", None),
    (f"uprobe:probed+x@{KNOWN}", "bad offset", None),
    (f"uretprobe:probed+4@{KNOWN}", "takes no offset", None),
    (f"uretprobe:_start@{KNOWN}", "has no caller", None),
    (f"uprobe:probed@{KNOWN}/retval>0/", "retval", None),
    ("uprobe:main@~/bin/app", "does not expand ~", "uprobe"),
    ("kprob:vfs_read", "did you mean kprobe:vfs_read?", "kprob"),
    ("kprobe:vfs_*", "not the name of one kernel function", "kprobe"),
    ("kprobe:", "a function has to follow kprobe:", "kprobe"),
]


@pytest.mark.parametrize("text, message, blamed", MISTAKES)
def test_a_mistake_is_explained_and_the_command_never_starts(text, message, blamed, tmp_path):
    result = kscope("trace", "-e", text, "--", "touch", tmp_path / "started")
    assert (result.status, result.stdout) == (2, "")
    assert message in result.stderr
    assert not (tmp_path / "started").exists()
    if blamed:
        lines = result.stderr.split("\n")
        caret = lines[lines.index("  " + text) + 1]
        assert text[caret.index("^") - 2:].startswith(blamed)


def test_a_filter_that_only_the_kernel_could_judge_fails_before_the_command(tmp_path):
    result = kscope("trace", "-e", f"{ENTER}/id.function==no_such_function/", "--",
                    "touch", tmp_path / "started")
    assert result.status == 2
    assert ENTER in result.stderr and "no_such_function" in result.stderr
    assert not (tmp_path / "started").exists()


@pytest.mark.parametrize("text", ["sched:sched_switch", "sched:sched_swich", "sched:*"])
def test_without_privilege_the_remedy_is_named(text):
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        with started(shutil.copy(KSCOPE, directory), "trace", "-e", text, "--", "true",
                     user=65534, group=65534, extra_groups=[], cwd="/") as process:
            result = finish(process)
    if result.status == 2 and "no such event" in result.stderr and tracefs_is_public():
        pytest.skip("every user may read this machine's tracefs")
    assert result.status == 1
    assert "sudo" in result.stderr and "no such event" not in result.stderr


def tracefs_is_public():
    return Path("/sys/kernel/tracing").stat().st_mode & 0o001


def trace(text, *command):
    result = kscope_json("trace", "-e", text, "--", *(command or (KNOWN, "syscalls", 500)))
    return result.clean().objects("event")


def count(text, *command):
    return Counter(event["event"] for event in trace(text, *command))


def test_a_glob_gives_each_match_the_filter():
    text = f"syscalls:sys_e*_getp[p]i?/__syscall_nr=={GETPPID}/"
    assert count(text) == {CALL: 500, "syscalls:sys_exit_getppid": 500}
    assert count(text.replace("==", "!=")) == {}


def test_spaces_and_a_trailing_comma_are_accepted():
    assert count(f"{CALL} , {ENTER}/ id == {GETPPID} /, ") == {CALL: 500, ENTER: 500}


@pytest.mark.parametrize("test", [
    f"id=={GETPPID}",
    f'id=={GETPPID} && comm=="known"',
    f"id+1=={GETPPID + 1}",
    f"(id*2/2)=={GETPPID} && _pid==common_pid",
    f"id=={GETPPID} ? -1 : 0",
])
def test_a_filter_keeps_exactly_its_hits(test):
    assert count(f"{ENTER}/{test}/") == {ENTER: 500}


def test_the_kernel_runs_a_filter_that_only_it_understands():
    text = 'syscalls:sys_enter_chdir/filename.ustring=="/proc"/'
    hits = count(text, "sh", "-c", "cd /proc; cd /sys; cd /proc")
    assert hits == {"syscalls:sys_enter_chdir": 2}


@pytest.mark.parametrize("engine", ENGINES)
def test_an_event_listed_twice_keeps_each_filter(engine):
    text = (f"{ENTER}/id=={GETPPID}/alias=all/,{ENTER}/id<0/alias=none/,"
            f"{ENTER}/id+0=={GETPPID}/alias=again/")
    result = kscope_json("top", "--engine", engine, "-e", text, "--", KNOWN, "syscalls", 500)
    totals = [sum(result.clean().totals("pid", name).values()) for name in ("all", "none", "again")]
    assert totals == [500, 0, 500]


def test_cpus_limits_one_event():
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    text = f"{CALL}//cpus={cpus[0]}/,syscalls:sys_exit_getppid//cpus={cpus[1]}/"
    assert count(text, "taskset", "-c", cpus[0], KNOWN, "syscalls", 500) == {CALL: 500}


def test_exec_runs_after_each_line():
    text = f'{ENTER}/id=={GETPPID}/exec=printf("half, %d\\n", id/2)/'
    lines = kscope("trace", "-e", text, "--", KNOWN, "syscalls", 3).clean().stdout.splitlines()
    assert [ENTER in line for line in lines] == [True, False] * 3
    assert lines[1::2] == [f"half, {GETPPID // 2}"] * 3


def test_attributes_that_the_profiler_does_not_use_are_ignored():
    assert count(f"{CALL}//ptr=nothing/role=1/untraced/top_by=x/") == {CALL: 500}
