# SPDX-License-Identifier: GPL-2.0-only
"""A profiler that stands in another's -e keeps to the run's target, and to its own options."""

import ast
import os
import sys
from collections import Counter
from pathlib import Path

import pytest

from harness import ENGINES, GETPPID, KNOWN, kscope, kscope_json, started

ENTER, EXIT = "syscalls:sys_enter_getppid", "syscalls:sys_exit_getppid"
SLEEP = "syscalls:sys_enter_clock_nanosleep"
CPUS = sorted(os.sched_getaffinity(0))


def events(source, *words):
    return kscope_json("trace", "-e", source, *words).clean().objects("event")


def names(source, *words):
    return Counter(event["event"] for event in events(source, *words))


@pytest.mark.parametrize("source", ["task-state/-D --filter nosuch/", "rundelay/--filter nosuch/",
                                    "syscalls/--filter nosuch/"])
def test_a_filter_that_nothing_passes_gives_nothing(source):
    assert kscope("trace", "-e", source, "--", "sleep", "0.05").clean().stdout == ""


def test_task_state_gives_only_the_targets_chosen_states():
    seen = events("task-state/-S/,sched:sched_process_exec", "--", KNOWN, "sleeps", 5, 20_000)
    pid = seen[0]["pid"]
    switches = [event["fields"] for event in seen if event["event"] == "sched:sched_switch"]
    assert {(each["prev_pid"], each["prev_state"]) for each in switches} == {(pid, 1)}
    assert {event["fields"]["pid"] for event in seen if "wakeup" in event["event"]} == {pid}


def test_every_switch_of_task_state_involves_the_target():
    seen = events("task-state,sched:sched_process_exec", "--", KNOWN, "sleeps", 5, 5000)
    pid = next(event["pid"] for event in seen if event["event"] == "sched:sched_process_exec")
    switches = [event["fields"] for event in seen if event["event"] == "sched:sched_switch"]
    assert switches and all(pid in (each["prev_pid"], each["next_pid"]) for each in switches)


@pytest.mark.parametrize("source, expected", [
    (f"top/-e {ENTER}/", {ENTER: 7}),
    (f"stat/-e {ENTER}/", {ENTER: 7}),
    (f"event-care/-e {ENTER} --ptrace/", {}),
    (f"expr/-e {ENTER} _cpu+1/", {ENTER: 5}),
    (f"multi-trace/-e {ENTER} -e {EXIT}/", {ENTER: 7, EXIT: 7}),
    (f"multi-trace/-e {ENTER} -e {EXIT} --than 100s/", {}),
    (f"multi-trace/-e {ENTER} -e {EXIT} --lower 100s/", {ENTER: 7, EXIT: 7}),
    (f"nested-trace/'-e {ENTER},{EXIT}'/", {ENTER: 7, EXIT: 7}),
    (f"num-dist/'-e {ENTER}//num=5/ --than 4'/", {ENTER: 7}),
    (f"num-dist/'-e {ENTER}//num=5/ --than 5'/", {}),
    (f"syscalls/'-e raw_syscalls:sys_enter/id=={GETPPID}/ -N 6'/",
     {"raw_syscalls:sys_enter": 3, "raw_syscalls:sys_exit": 3}),
    (f"trace/-e {ENTER} --overwrite/", {ENTER: 7}),
    (f"trace/'-e top/\"-e {ENTER}\"/ --overwrite'/", {ENTER: 7}),
])
def test_any_profiler_gives_what_it_counts_or_picks(source, expected):
    assert names(source, "--", KNOWN, "syscalls", 7) == expected


def test_a_source_still_fills_its_table():
    result = kscope_json("trace", "-e", f"kmemleak/--alloc '{ENTER}//ptr=1/size=8/' --free "
                         f"'{SLEEP}//ptr=1/' -g/", "--", KNOWN, "syscalls", 3)
    assert [row["values"]["bytes"] for row in result.objects("row")
            if row["table"] == "kmemleak"] == [8]
    assert len(result.objects("event")) == 3


def test_a_sources_line_has_what_it_worked_out():
    event, = events(f"expr/-e {ENTER} 6*7 -N 1/", "--", KNOWN, "syscalls", 3)
    assert event["result"] == 42


def test_ptrace_among_a_sources_options_traces_the_command():
    show = ["--", "grep", "-c", "^TracerPid:.[1-9]", "/proc/self/status"]
    assert kscope("trace", "-e", "task-state/--filter nosuch --ptrace/", *show).stdout == "1\n"
    assert kscope("trace", "-e", "task-state/--filter nosuch/", *show).stdout == "0\n"


@pytest.mark.skipif(len(CPUS) < 2, reason="it takes two CPUs")
def test_one_that_needs_every_cpu_leaves_the_run_to_its_own():
    sleeper = [KNOWN, "sleeps", 10**6, 1000]
    with started("taskset", "-c", CPUS[0], *sleeper), started("taskset", "-c", CPUS[1], *sleeper):
        seen = kscope_json("trace", "-C", CPUS[0], "-e", "sched:sched_switch,task-state", "-N",
                           200).objects("event")
    assert {event["cpu"] for event in seen} == {CPUS[0]}


@pytest.mark.parametrize("source, complaint", [
    ("record", "no events to give"), ("profile/--no-inherit/", "outside -e")])
def test_what_cannot_be_a_source_says_why(source, complaint):
    result = kscope("trace", "-e", source, "--", "true")
    assert result.status == 2 and complaint in result.stderr


def from_script(tmp_path, source, expression, *command):
    script = tmp_path / "script.py"
    script.write_text(f"seen = []\ndef __sample__(e): seen.append(e)\n"
                      f"def __exit__(): print([{expression} for e in seen])\n")
    return ast.literal_eval(kscope("python", "-e", source, script, "--", *command).clean().stdout)


def test_a_script_gets_the_parts_of_a_sources_sample(tmp_path):
    seen = from_script(tmp_path, "page-faults",
                       "((e.pid, e.tid, e.time, e.cpu, e.period), e.read,"
                       " (e._pid, e._tid, e._time, e._cpu, 1))", "true")
    assert all(plain == prefixed for plain, _, prefixed in seen)
    assert [read for _, read, _ in seen] == list(range(1, len(seen) + 1)) != []


def test_a_script_gets_only_the_samples_that_a_source_picks(tmp_path):
    assert from_script(tmp_path, "profile/-F 100 --than 100/", "1", KNOWN, "burn", 50, 0) == []


def test_an_events_own_pid_is_not_hidden(tmp_path):
    seen = from_script(tmp_path, "trace/-e syscalls:sys_enter_getpgid/", "(e.pid, e.tid == e._tid)",
                       sys.executable, "-IS", "-c", "import os; os.getpgid(0)")
    assert seen == [(0, True)]


@pytest.mark.parametrize("engine", ENGINES)
def test_task_state_follows_a_command_that_daemonizes(engine, tmp_path):
    daemon = f"""import ctypes, os, time
parent = os.getpid()
if os.fork(): os._exit(3)
os.setsid()
while os.getppid() == parent: time.sleep(0.01)
ctypes.CDLL(None).prctl(15, b"daemon")
for _ in range(20): time.sleep(0.005)
open({str(tmp_path / "done")!r}, "w")
"""
    result = kscope_json("task-state", "--engine", engine, "-S", "--filter", "daemon", "--",
                         sys.executable, "-IS", "-c", daemon, stderr=None)
    assert result.status == 3 and Path(tmp_path / "done").exists()
    assert set(result.totals("state", "calls")) == {"S"}


def test_stacks_with_both_halves_off_are_no_stacks():
    event, = events(ENTER, "-g", "--no-user-callchain", "--no-kernel-callchain", "--",
                    KNOWN, "syscalls", 1)
    assert "stack" not in event


@pytest.mark.parametrize("words", [["record"], ["syscalls"], ["top", "-e", ENTER], ["task-state"]])
def test_an_export_survives_stacks_with_both_halves_off(words, tmp_path):
    kscope(*words, "-g", "--no-user-callchain", "--no-kernel-callchain", "--export",
           tmp_path / "out.folded", "--", KNOWN, "syscalls", 20000).clean()
    assert (tmp_path / "out.folded").exists()
