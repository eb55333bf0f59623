# SPDX-License-Identifier: GPL-2.0-only
"""top's rows, columns and order, on both engines."""

import os
import re

import pytest

from harness import ENGINES, GETPPID, KNOWN, finish, kscope, kscope_json, running, started
from seeks import OFFSET, SEEK, seeks

PPID = "syscalls:sys_enter_getppid"
each_engine = pytest.mark.parametrize("engine", ENGINES)


def rows(engine, *words):
    return kscope_json("top", "--engine", engine, "-i", 0, *words).clean().objects("row")


def text_table(engine, *words):
    lines = kscope("top", "--engine", engine, "-i", 0, *words).clean().stdout.splitlines()
    return [line.split() for line in lines[1:]]


@each_engine
def test_intervals_add_up_to_the_exact_count(engine):
    result = kscope_json("top", "--engine", engine, "-i", 5, "-e", "raw_syscalls:sys_enter",
                         "-k", "id", "--", KNOWN, "churn", 200, 100).clean()
    totals = result.totals("id", "sys_enter")
    assert totals[GETPPID] == 20000
    assert sum(totals.values()) == result.summary["events"]


@each_engine
def test_rows_are_threads_by_default(engine):
    found = rows(engine, "-e", PPID, "--", KNOWN, "syscalls", 500, 3)
    tids = [row["key"]["pid"] for row in found]
    assert len(set(tids)) == 3 and tids == sorted(tids)
    for row in found:
        assert (row["values"], row["labels"]) == ({"sys_enter_getppid": 500}, {"comm": "known"})


@each_engine
def test_only_comm_merges_the_threads(engine):
    words = ["-e", PPID, "--only-comm", "--", KNOWN, "syscalls", 500, 3]
    assert rows(engine, *words) == [{"type": "row", "table": "top", "interval": 0,
                                     "key": {"comm": "known"},
                                     "values": {"sys_enter_getppid": 1500}}]
    assert text_table(engine, *words) == [["SYS_ENTER_GETPPID", "COMM"], ["1500", "known"]]


@each_engine
def test_negative_keys_and_sums_keep_their_sign(engine):
    table = text_table(engine, "-e", f"{SEEK}key={OFFSET}/top-by=offset/alias=sum/top-add=1/",
                       *seeks([-1, 0, -1, 7, -2, 0, 0]))
    assert table == [[OFFSET.upper(), "SUM", "1"],
                     ["7", "7", "1"], ["0", "0", "3"], ["-1", "-2", "2"], ["-2", "-2", "1"]]


@each_engine
def test_top_by_outranks_earlier_columns_and_the_key_breaks_ties(engine):
    found = rows(engine, "-e", f"{SEEK},{SEEK}top-by=offset==5/", "-k", "offset",
                 *seeks([9, 8, 8, 5, 3]))
    assert [row["key"]["offset"] for row in found] == [5, 8, 3, 9]


@each_engine
def test_one_event_listed_twice_gets_two_columns(engine):
    small = "syscalls:sys_enter_lseek/fd==999 && offset<2/"
    [row] = rows(engine, "-e", f"{SEEK},{small}", *seeks([1, 2, 3]))
    assert row["values"] == {"sys_enter_lseek": 3, "sys_enter_lseek_2": 1}


@each_engine
def test_function_result_as_text_key(engine):
    result = kscope_json("top", "--engine", engine, "-e",
                         "raw_syscalls:sys_enter//key=syscall_name(id)/",
                         "--", KNOWN, "syscalls", 700).clean()
    assert result.totals("syscall_name(id)", "sys_enter")["getppid"] == 700


@each_engine
def test_hostile_file_name_as_text_key(engine, tmp_path):
    program = tmp_path / "a\033[2J\n\"b"
    program.symlink_to("/bin/true")
    words = ["-e", "sched:sched_process_exec//key=filename/", "--", "/bin/sh", "-c",
             '"$0"; "$0"; :', program]
    assert [(row["key"]["filename"], row["values"]["sched_process_exec"])
            for row in rows(engine, *words)][0] == (str(program), 2)
    assert text_table(engine, *words)[1] == [f'{tmp_path}/a\\x1b[2J\\n"b', "2"]


@each_engine
def test_comm_attribute_labels_or_groups_the_rows(engine):
    events = f"{SEEK}key=offset/comm=syscall_name({GETPPID})/"
    assert text_table(engine, "-e", events, *seeks([4, 4, 6]))[1:] == [
        ["4", "2", "getppid"], ["6", "1", "getppid"]]
    assert text_table(engine, "-e", events, "--only-comm", *seeks([4, 4, 6]))[1:] == [
        ["3", "getppid"]]


@pytest.mark.parametrize("key, printkey, shown", [
    ("offset", r'printf("<%x>\n",key)', f"<{GETPPID:x}>"),
    ("offset", "syscall_name(key)", "getppid"),
    ("offset", "key+1", str(GETPPID + 1)),
    ("syscall_name(offset)", 'printf("%s()",key)', "getppid()"),
])
def test_printkey_formats_the_key(key, printkey, shown):
    words = ["-e", f"{SEEK}key={key}/printkey={printkey}/", *seeks([GETPPID])]
    assert text_table("auto", *words)[1] == [shown, "1"]
    [row] = rows("auto", *words)
    assert row["key"][key] in (GETPPID, "getppid") and row["labels"] == {"key": shown}


def test_failing_printkey_shows_the_bare_key():
    result = kscope("top", "-i", 0, "-e", f"{SEEK}key=offset/printkey=(8/(key-3))/", *seeks([3]))
    assert result.stdout.splitlines()[2].split() == ["3", "1"]
    assert "printkey=" in result.stderr


@each_engine
def test_perins_splits_a_task_by_thread(engine):
    found = rows(engine, "-e", f"{PPID}//key=7/", "--perins", "--", KNOWN, "syscalls", 300, 2)
    assert len({row["key"]["tid"] for row in found}) == 2
    assert [(row["key"]["7"], row["values"]["sys_enter_getppid"]) for row in found] == [
        (7, 300), (7, 300)]


def test_perins_does_not_show_the_thread_twice():
    table = text_table("auto", "-e", PPID, "--perins", "--", KNOWN, "syscalls", 3)
    assert table[0] == ["[THREAD]", "SYS_ENTER_GETPPID", "COMM"] and table[1][1:] == ["3", "known"]


@each_engine
def test_perins_splits_the_machine_by_cpu(engine):
    cpu = max(os.sched_getaffinity(0))
    mark = 1 << 40 | os.getpid()
    with running("top", "--format", "json", "--engine", engine, "-i", 0, "--perins", "-k", "fd",
                 "-e", f"syscalls:sys_enter_lseek/offset=={mark}/") as top:
        with started("taskset", "-c", cpu, *seeks([mark] * 3)[1:]) as workload:
            finish(workload).clean()
        top.terminate()
        found = finish(top).clean().objects("row")
    assert [(row["key"], row["values"]) for row in found] == [
        ({"cpu": cpu, "fd": 999}, {"sys_enter_lseek": 3})]


@each_engine
def test_hits_beyond_max_keys_are_reported(engine):
    result = kscope_json("top", "--engine", engine, "-i", 0, "--max-keys", 10, "-k", "offset",
                         "-e", SEEK, *seeks(range(50)))
    assert len(result.objects("row")) == 10
    assert (result.summary["events"], result.summary["lost"]) == (10, 40)
    assert "--max-keys" in result.stderr


def test_text_has_a_heading_and_skips_empty_reports():
    lines = kscope("top", "-i", 10, "-e", "syscalls:sys_enter_clock_nanosleep",
                   "--", KNOWN, "sleeps", 1, 200000).clean().stdout.splitlines()
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}  sample 1 events", lines[0])
    assert lines[1].split() == ["PID", "SYS_ENTER_CLOCK_NANOSLEEP", "COMM"]
    assert len(lines) == 3


@pytest.mark.parametrize("words, parts", [
    (["sched:sched_wakeup//key=pid/,sched:sched_switch"], ["sched:sched_switch has none", "-k"]),
    (["sched:sched_wakeup//key=pid/,sched:sched_switch//key=next_comm/"], ["same type"]),
    (["sched:sched_wakeup", "-k", "pdi"], ["-k of sched:sched_wakeup", "pid", "^"]),
    (["sched:sched_wakeup", "-k", "pid", "--only-comm"], ["comm="]),
    (["sched:sched_wakeup//top-by=comm/"], ["'comm' is text"]),
    (["sched:sched_wakeup//comm=pid/"], ["comm_get(pid)"]),
    (["sched:sched_wakeup//printkey=prio/"], ["printkey=", "key"]),
])
def test_bad_plans_are_explained_before_the_command_starts(words, parts):
    result = kscope("top", "-e", *words, "--", "echo", "started")
    assert (result.status, result.stdout) == (2, "")
    for part in parts:
        assert part in result.stderr
