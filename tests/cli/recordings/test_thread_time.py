# SPDX-License-Identifier: GPL-2.0-only
"""Recordings of the scheduler's profilers, beside their own live runs and beside perf sched."""

import os
import re
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from harness import KNOWN, kscope, kscope_json, started, wait_until
from recorded import replay

SLEEPS = ["--", "sh", "-c", f"{KNOWN} sleeps 20 3000 | cat"]
SLEEP = ["-e", "syscalls:sys_enter_clock_nanosleep", "-e", "syscalls:sys_exit_clock_nanosleep"]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def results(result):
    """Without the summary's list of the files that were written."""
    assert result.status == 0, result.stderr
    return [{key: value for key, value in each.items() if key != "files"}
            for each in result.objects()]


def rows(result, table):
    return [row for row in result.objects("row") if row["table"] == table]


@pytest.fixture
def sleeper():
    """Of its two threads, one sleeps throughout and the other again and again."""
    code = ("import os, threading, time\n"
            "threading.Thread(target=lambda: [time.sleep(0.02) for _ in iter(int, 1)]).start()\n"
            "print(flush=True); os.read(0, 1)")
    with started(sys.executable, "-c", code, stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        wait_until(lambda: "pipe" in Path(f"/proc/{process.pid}/wchan").read_text(), "it to read")
        yield process


def test_why_gives_the_live_text_and_page_again_and_its_advice_runs():
    script = f"{KNOWN} sleeps 20 3000 | {KNOWN} pingpong 300"
    live = kscope("why", "--export", "run.ks", "--export", "live.html", "--", "sh", "-c", script)
    again = kscope("why", "--input", "run.ks", "--export", "again.html")
    text = live.stdout.split("wrote ")[0]
    assert "sleeping" in text and again.stdout.split("wrote ")[0] == text
    assert Path("again.html").read_bytes() == Path("live.html").read_bytes()
    advice = shlex.split(text.splitlines()[-1])
    assert advice[-2:] == ["--input", "run.ks"] and kscope(*advice[1:]).status == 0


@pytest.mark.parametrize("words", [
    "why", "task-state -g --perins", "rundelay --perins", "syscalls", "oncpu -i 100 --prio 120",
    "record"])
def test_an_attached_run_is_replayed_exactly_once_its_target_is_gone(words, sleeper):
    words = words.split()
    exports = words[0] in ("why", "task-state", "record")
    live = kscope_json(*words, "-p", sleeper.pid, "--duration", "600ms", "--export", "run.ks",
                       *["--export", "live.folded"] * exports)
    sleeper.kill()
    sleeper.wait()
    again = kscope_json(*words, "--input", "run.ks", *["--export", "again.folded"] * exports)
    assert live.objects("row") and results(again) == results(live)
    if words[0] in ("task-state", "syscalls"):
        assert sleeper.pid in [row["key"]["tid"] for row in rows(again, "overdue")]
    if exports:
        assert Path("again.folded").read_text() == Path("live.folded").read_text()
    if words[0] in ("why", "task-state"):
        assert re.search(r"Py_BytesMain;.*read", Path("again.folded").read_text())


@pytest.mark.parametrize("words", [
    ["why"], ["oncpu", "--detail"], ["task-state", "--than", "1ms", "-i", 20],
    ["multi-trace", *SLEEP, "--than", "1ms", "--detail"],
    ["nested-trace", "-e", ",".join(SLEEP[1::2])],
    ["kmemprof", "-g", "-e", "kmem:kmalloc", "-e", "kmem:kfree"]], ids=lambda words: words[0])
def test_a_launched_run_is_replayed_exactly_without_privileges(words):
    live = kscope_json(*words, "--export", "run.ks", *SLEEPS)
    assert live.objects("row")
    assert results(replay("run.ks", *words, "--format", "json")) == results(live)


def test_a_recording_of_why_feeds_the_others_in_every_part(sleeper):
    live = kscope_json("why", "-p", sleeper.pid, "--duration", "700ms", "--export", "run.ks")
    times = Counter()
    for row in rows(live, "threads"):
        times[row["key"]["cause"]] += row["values"]["total_ns"] * (row["labels"]["role"] != "waker")

    def again(*words):
        return replay("run.ks", *words, "--format", "json")

    assert again("oncpu", "-i", 50).totals("cpu", "total_ns").total() == times["running"]
    (row,) = rows(kscope_json("record", "--input", "run.ks", "--export", "run.folded"), "record")
    # Each of the two threads may have less than a period left over.
    periods = (times.total() - times["running"]) // (10**9 // 199)
    assert periods - 1 <= row["values"]["off_cpu"] <= periods
    # No interval of the thread that never wakes is sent before the end.
    (row,) = rows(again("why", "-t", sleeper.pid, "--from", "300ms", "--to", "400ms"), "why")
    assert (row["key"]["cause"], row["values"]["total_ns"]) == ("pipe", 100_000_000)


def test_a_recording_of_a_recording_keeps_stacks_and_gains_no_gap(sleeper):
    kscope("why", "-p", sleeper.pid, "--duration", "300ms", "--export", "run.ks")
    kscope("task-state", "--input", "run.ks", "--export", "states.ks")
    kscope("task-state", "--input", "states.ks", "--export", "states.folded")
    assert re.search(r"Py_BytesMain;.*read", Path("states.folded").read_text())
    part = kscope_json("why", "--input", "run.ks", "--from", "100ms", "--export", "part.ks")
    assert kscope_json("why", "--input", "part.ks").summary["gaps"] == part.summary["gaps"]


@pytest.mark.parametrize("option", ["-C", "--cgroups"])
def test_record_does_not_take_running_elsewhere_for_time_off_the_cpu(option):
    kscope("record", "--export", "run.ks", "--", KNOWN, "sleeps", 20, 3000)
    result = kscope_json("record", "--input", "run.ks", "--export", "run.folded", option,
                         min(os.sched_getaffinity(0)) if option == "-C" else "/.*")
    assert rows(result, "record")[0]["values"]["off_cpu"] == 0
    assert any("time off the CPU is left out" in gap for gap in result.summary["gaps"])


def test_record_has_no_time_off_the_cpu_if_the_file_has_no_switches():
    kscope("profile", "--export", "run.ks", "--", KNOWN, "sleeps", 20, 3000)
    result = kscope_json("record", "--input", "run.ks", "--export", "run.folded")
    assert result.status == 0 and rows(result, "record")[0]["values"]["off_cpu"] == 0


def test_perf_sched_record_is_over_ten_times_as_large():
    pingpong = ["--", KNOWN, "pingpong", "20000"]
    subprocess.run(["perf", "sched", "record", "-m", "32M", "-o", "perf.data", *pingpong],
                   check=True, capture_output=True)
    for profiler in "why", "rundelay":
        live = kscope_json(profiler, "-m", 8192, "--export", "run.ks", *pingpong)
        assert not live.summary["lost"]
        assert os.path.getsize("run.ks") < os.path.getsize("perf.data") / 10


def test_the_runs_and_delays_in_perf_data_are_those_of_perf_sched_timehist():
    Path("pinged").symlink_to(KNOWN)
    subprocess.run(["perf", "sched", "record", "-m", "8M", "-o", "perf.data", "--", "taskset", "-c",
                    str(min(os.sched_getaffinity(0))), "./pinged", "pingpong", "300"],
                   check=True, capture_output=True)
    listed = subprocess.run(["perf", "sched", "timehist", "-i", "perf.data", "--state"], check=True,
                            capture_output=True, text=True, errors="replace").stdout
    # The second thread, whose whole life is in the file. Times are cut to whole microseconds.
    runs = re.findall(r"pinged\[(\d+)/(\d+)] +([\d.]+) +[\d.]+ +([\d.]+) +(\S+)", listed)
    tid = int(runs[0][0])
    ran_ns = sum(round(float(run[3]) * 1e6) for run in runs)
    preempted_ns = sum(round(float(run[2]) * 1e6)
                       for before, run in zip(runs, runs[1:]) if before[4][0] in "RW")

    def own(profiler, *words):
        result = replay("perf.data", profiler, "--format", "json", *words)
        return [row for row in rows(result, profiler) if row["key"]["tid"] == tid]

    # perf may not know the id of a thread at its last switch.
    margin = {"abs": 1000 * len(runs) + max(row["values"]["max_ns"] for row in own("oncpu"))}
    assert len(runs) > 100
    for words in [], ["-p", runs[0][1]]:
        assert sum(row["values"]["total_ns"] for row in own("oncpu", *words)) == pytest.approx(
            ran_ns, **margin)
        (ran,) = [row for row in own("task-state", "--perins", *words)
                  if row["key"]["state"] == "R"]
        assert ran["values"]["total_ns"] == pytest.approx(ran_ns, **margin)
        assert 0 <= ran["values"]["calls"] - len(runs) <= 1
        delays = [row["values"] for row in own("rundelay", "--perins", *words)
                  if row["key"]["start"] == "sched:sched_switch"]
        assert sum(each["total_ns"] for each in delays) == pytest.approx(
            preempted_ns, abs=1000 * len(runs) + max([0] + [each["max_ns"] for each in delays]))
