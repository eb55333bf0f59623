# SPDX-License-Identifier: GPL-2.0-only
"""--detail, on a slow pair whose every event was planted, and on the scheduler's own events."""

import os
import re
import signal
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from harness import (GETPPID, KNOWN, SANITIZED, WORKLOADS, finish, kscope, kscope_json, running,
                     started)

PLANTED = WORKLOADS / "planted"


def probe(function, attributes=""):
    return f'uprobe:{function}@"{PLANTED}"//{attributes}'


CONTEXT = f'{probe("step", "untraced/")},{probe("other_step", "untraced/stack/")}'
SLOW = ["-e", probe("begin"), "-e", f'{probe("end")},{CONTEXT}', "-k", "arg1", "--than", "40ms"]


def stories(result):
    by_number = defaultdict(list)
    for item in result.objects():
        if "outlier" in item:
            by_number[item["outlier"]].append(item)
    assert list(by_number) == list(range(1, len(by_number) + 1))
    return list(by_number.values())


def slow_story(detail, steps=2):
    (story,) = stories(kscope_json("multi-trace", *SLOW, detail, "--",
                                   PLANTED, "slow", steps).clean())
    return story


def functions(story, part):
    return [item["event"].split(":")[1] for item in story
            if item["type"] == "event" and item["part"] == part]


@pytest.mark.parametrize("detail, between", [
    ("--detail", ["step", "other_step", "other_step", "step", "step"]),
    ("--detail=samepid", ["step", "other_step", "other_step", "step", "step"]),
    ("--detail=sametid", ["step", "step", "step"]),
    ("--detail=samekey", ["step", "other_step"]),
    ("--detail=samekey,sametid", ["step", "other_step", "step", "step"]),
])
def test_a_slow_pair_shows_exactly_what_was_planted_in_it(detail, between):
    pair, *events = story = slow_story(detail)
    assert [event["part"] for event in events] == ["start", *["between"] * len(between), "end"]
    assert functions(story, "between") == between
    assert pair["delay_ns"] == events[-1]["offset_ns"] >= 50_000_000
    assert all(event["offset_ns"] == event["time_ns"] - events[0]["time_ns"] for event in events)


def test_the_list_may_be_a_word_of_its_own_and_a_command_may_follow_instead():
    for words, count in (["samekey", PLANTED], 2), ([PLANTED], 3):
        (story,) = stories(kscope_json("multi-trace", *SLOW, "--detail", *words, "slow", 0).clean())
        assert len(functions(story, "between")) == count


def test_spans_add_the_events_before_and_after():
    story = slow_story("--detail=-30s,+30s")
    assert functions(story, "before") == functions(story, "after") == ["step"]
    assert story[1]["offset_ns"] < 0 < story[0]["after_ns"] < 30e9


def test_events_keep_the_name_that_they_had():
    events = slow_story("--detail", 0)[1:]
    assert [event["comm"] for event in events] == ["planted"] * 2 + ["renamed"] * 3


def test_hidden_events_are_counted():
    story = slow_story("--detail=sametid,hide<30s", 1000)
    assert [item["count"] for item in story if item["type"] == "hidden"] == [1000]
    assert functions(story, "between") == ["step"]


def test_text_puts_offsets_and_stacks_behind_a_bar():
    lines = kscope("multi-trace", *SLOW, "--user-callchain", "--detail=samekey,-30s,+1ms", "--",
                   PLANTED, "slow", 0).clean().stdout.split("\n\n")[0].split("\n")
    assert re.fullmatch(r"delay \d+\.\d{3} us", lines[0])
    assert lines[1] == "-Previous 30000000.000 us" and lines[-1].startswith("+After ")
    events = [line for line in lines if "uprobe:" in line]
    assert [re.match(r"\| *([-+])\d+\.\d{3} [um]s |(2)", line)[0].strip("| ")[0]
            for line in events[:5]] == ["-", "2", "+", "+", "2"]
    assert len({line.index(" [") for line in events}) == 1
    assert any(re.match(r"\| +[0-9a-f]+ helper\+0x", line) for line in lines)


@pytest.mark.alone
def test_an_outlier_is_printed_when_its_span_has_passed_in_silence():
    with started("sh", "-c", "read go; sleep 0.05; read stop", stdin=subprocess.PIPE) as shell, \
            running("multi-trace", "-e", "syscalls:sys_enter_clock_nanosleep",
                    "-e", "syscalls:sys_exit_clock_nanosleep", "--than", "40ms",
                    "--detail=+10ms", "--duration", "60s", "-p", shell.pid) as tool:
        shell.stdin.write("\n")
        shell.stdin.flush()
        lines = [tool.stdout.readline() for _ in range(4)]
        assert lines[-1] == "+After 10000.000 us\n"
        tool.send_signal(signal.SIGUSR1)
        assert re.search(r"history: 2 events in 256 KB of at most 65536, 0 outliers waiting",
                         tool.stderr.readline())


@pytest.mark.alone
def test_rundelay_shows_who_had_the_cpu_and_for_how_long():
    cpu = max(os.sched_getaffinity(0))
    spin = ["taskset", "-c", cpu, "sh", "-c", "while :; do :; done"]
    with started(*spin) as watched, started(*spin) as rival:
        result = kscope_json("rundelay", "-p", watched.pid, "--than", "500us", "-m", 1024,
                             "--detail=samecpu", "--duration", "500ms").clean()
    slow = sum(row["values"].get("than", 0) for row in result.objects("row"))
    assert slow == len(stories(result)) > 0
    rivals = []
    for pair, start, *rest in stories(result):
        assert rest[-1]["fields"]["next_pid"] == watched.pid
        if start["task"] != "preempt" or start["cpu"] != cpu:
            continue
        switches = [event for event in rest if event["event"] == "sched:sched_switch"]
        # A kernel may withhold some tasks' events, and the run that follows is then not timed.
        chain = [start, *switches]
        if any(a["fields"]["next_pid"] != b["fields"]["prev_pid"] for a, b in zip(chain, switches)):
            continue
        assert sum(switch["ran_ns"] for switch in switches) == pair["delay_ns"]
        rivals += [switch["fields"]["prev_pid"] for switch in switches]
    assert rival.pid in rivals


def test_a_nested_profiler_gives_context_with_its_stacks():
    # The ring holds a copy of the stack for each of Python's faults, however late it is read.
    result = kscope_json("multi-trace", "-e", "syscalls:sys_enter_getppid",
                         "-e", "syscalls:sys_enter_getpgrp,profile/-F 1000 -g/untraced/,"
                         "page-faults/-g -m 16384/untraced/", "--than", "1us", "--detail", "--",
                         sys.executable, "-ISc", "import os, time\nos.getppid()\nb'x' * (1 << 20)\n"
                         "end = time.process_time() + 0.03\n"
                         "while time.process_time() < end: pass\nos.getpgrp()")
    between = [item for item in stories(result)[-1] if item.get("part") == "between"]
    assert {item["event"] for item in between} == {"profile", "page-fault"}
    assert all(item["stack"] for item in between)


@pytest.mark.alone
def test_a_full_history_says_which_part_it_dropped():
    result = kscope_json("syscalls", "--than", "40ms", "--detail=samepid", "--history-mb", 1,
                         "-m", 2048, "--", PLANTED, "crowded", 10000)
    assert "raise --history-mb" in result.stderr and len(result.summary["gaps"]) == 1
    (story,) = [story for story in stories(result) if story[2]["type"] == "dropped"]
    assert story[1]["part"] == "start" and story[-1]["fields"]["ret"] == 1
    assert story[2]["duration_ns"] <= story[3]["offset_ns"]
    assert 1000 < sum(item["fields"]["id"] == GETPPID for item in story[3:]) < 20000


@pytest.mark.alone
def test_a_loss_shows_an_overdue_start_with_a_lower_bound():
    result = kscope_json("syscalls", "--than", "40ms", "--detail=sametid", "-m", 64, "--",
                         "sh", "-c", f"sleep 0.6 & sleep 0.2; kill -STOP $PPID; "
                         f"{KNOWN} syscalls 20000; kill -CONT $PPID; wait")
    (story,) = [story for story in stories(result)
                if story[0]["type"] == "unpaired" and story[1]["comm"] == "sleep"]
    assert story[0]["age_ns"] > 40_000_000
    assert [item["part"] for item in story[1:] if item["type"] == "event"] == ["start"]


@pytest.mark.skipif(SANITIZED, reason="the sanitizer holds freed memory back")
def test_memory_is_flat_with_a_start_that_never_ends():
    def peak_kb(calls):
        with running("syscalls", "--than", "100s", "--detail", "--history-mb", 4, "--",
                     "sh", "-c", f"sleep 100 & {KNOWN} syscalls {calls}; echo; kill $!; read stop",
                     stdin=subprocess.PIPE) as tool:
            tool.stdout.readline()
            status = Path(f"/proc/{tool.pid}/status").read_text()
            finish(tool, "\n")
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1])

    assert peak_kb(500_000) - peak_kb(50_000) < 6000


@pytest.mark.parametrize("profiler", ["syscalls", "rundelay"])
def test_without_a_threshold_it_warns(profiler):
    result = kscope(profiler, "--detail", "--", "true")
    assert result.status == 0 and "add --than" in result.stderr and "|" not in result.stdout


@pytest.mark.parametrize("words, message", [
    (["--detail=samcpu"], "did you mean samecpu?"),
    (["--detail=1"], "give a span its unit"),
    (["--detail=samekey", "-e", "sched:sched_switch//untraced/key=pidd/"], "pidd"),
])
def test_a_bad_list_is_refused(words, message):
    result = kscope("rundelay", "--than", "1ms", *words)
    assert result.status == 2 and message in result.stderr
