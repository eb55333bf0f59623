# SPDX-License-Identifier: GPL-2.0-only
"""Intervals, order, sources, markers, signals, losses and the ways that a run ends."""

import json
import os
import re
import signal
import subprocess
import time
from datetime import datetime
from pathlib import Path

import pytest

from gated import gated, release, status_of
from harness import (ENGINES, KNOWN, KSCOPE, finish, interrupt, kscope, kscope_json, running,
                     started, wait_until)

ENTER, EXIT = "syscalls:sys_enter_getppid", "syscalls:sys_exit_getppid"
QUIET = "syscalls:sys_enter_reboot"
engines = pytest.mark.parametrize("engine", ENGINES)


def test_trace_prints_every_event_with_its_threads_name():
    result = kscope_json("trace", "-e", ENTER, "--", KNOWN, "churn", 20, 100).clean()
    events = result.objects("event")
    assert len(events) == result.summary["events"] == 2000
    assert {event["comm"] for event in events} == {"known"}
    assert (len({event["tid"] for event in events}), len({event["pid"] for event in events})) \
        == (100, 1)


@pytest.mark.parametrize("pages, threads", [(1, 0), (1, 4), (16, 2)])
def test_delivered_plus_lost_is_what_happened(pages, threads):
    result = kscope_json("trace", "-e", ENTER, "-m", pages, "--",
                         KNOWN, "syscalls", 50_000, threads)
    summary = result.summary
    assert len(result.objects("event")) + summary["lost"] == 50_000 * max(threads, 1)
    assert bool(summary["lost"]) == any("full ring" in gap for gap in summary["gaps"])


def test_a_loss_that_no_later_record_announces_is_counted():
    with gated("nervous", 10_000) as target, \
            running("trace", "--format", "json", "-e", ENTER, "-m", 1, "-p", target.pid) as tool:
        tool.send_signal(signal.SIGSTOP)
        wait_until(lambda: set(status_of(tool.pid, "State")) == {"T"})
        release(target)
        target.wait()
        tool.send_signal(signal.SIGCONT)
        result = finish(tool)
    lost = result.summary["lost"]
    assert lost > 9000 and len(result.objects("event")) + lost == 10_000
    assert f"lost {lost} events" in result.stderr and "raise -m" in result.stderr


def test_order_merges_rings_and_devices():
    """Two threads on two CPUs take turns, and each half of a turn is another device's event."""
    result = kscope_json("trace", "--order", "-e",
                         "syscalls:sys_enter_write/count==1/,"
                         "trace/'-e syscalls:sys_exit_read/ret==1/'/",
                         "--", KNOWN, "pingpong", 2000).clean()
    events = result.objects("event")
    times = [event["time_ns"] for event in events]
    assert times == sorted(times)
    assert [event["event"] for event in events] \
        == ["syscalls:sys_enter_write", "syscalls:sys_exit_read"] * 4000


@pytest.mark.parametrize("how", [[], ["--ptrace"]])
def test_a_source_follows_threads_and_stops_at_its_own_limit(how):
    result = kscope_json("trace", *how, "-e", f"{ENTER},trace/-e {EXIT} -N 35/", "--",
                         KNOWN, "churn", 10, 10).clean()
    names = [event["event"] for event in result.objects("event")]
    assert (names.count(ENTER), names.count(EXIT)) == (100, 35)


def test_threads_born_after_the_limit_are_not_called_missed():
    # On one CPU, several threads come and go between the last hit and the end of the capture.
    one_cpu = {min(os.sched_getaffinity(0))}
    for _ in range(10):
        result = kscope_json("trace", "--ptrace", "-e", ENTER, "-N", 5, "--", KNOWN, "churn", 1,
                             300, preexec_fn=lambda: os.sched_setaffinity(0, one_cpu)).clean()
        assert (result.summary["events"], result.summary["gaps"]) == (5, [])


def test_a_profiler_with_a_plan_forwards_its_events_and_still_reports():
    result = kscope_json("trace", "-e", "syscalls:sys_enter_clock_nanosleep,task-state/-S/", "--",
                         KNOWN, "sleeps", 5, 20_000).clean()
    names = [event["event"] for event in result.objects("event")]
    assert names.count("syscalls:sys_enter_clock_nanosleep") == 5
    assert names.count("sched:sched_switch") >= 5
    assert 0 < result.totals("state", "calls")["S"] <= 5


@pytest.mark.alone
def test_the_run_ends_with_its_only_source():
    result = kscope_json("trace", "-e", "trace/-e sched:sched_switch -N 3/").clean()
    assert (len(result.objects("event")), result.summary["stop"]) == (3, "max-events")


def test_a_mistake_in_a_source_is_placed_there():
    result = kscope("trace", "-e", "trace/-e sched:sched_swich/")
    assert result.status == 2
    assert "in the source trace" in result.stderr and "sched:sched_switch" in result.stderr


def test_max_events_counts_what_passes_the_filter():
    result = kscope_json("trace", "-e", "raw_syscalls:sys_enter/syscall_name(id)==\"getppid\"/",
                         "-N", 7, "--", KNOWN, "syscalls", 100).clean()
    assert (len(result.objects("event")), result.summary["stop"]) == (7, "max-events")


@pytest.mark.alone
@engines
def test_intervals_add_up_to_the_total(engine):
    result = kscope_json("top", "--engine", engine, "-i", 20,
                         "-e", "syscalls:sys_enter_clock_nanosleep", "--",
                         KNOWN, "sleeps", 100, 2000).clean()
    intervals = [row["interval"] for row in result.objects("row")]
    assert sum(result.totals("pid", "sys_enter_clock_nanosleep").values()) == 100
    assert len(intervals) > 2 and intervals == sorted(set(intervals))


@engines
def test_a_marker_splits_the_counts(engine):
    with gated("nervous", 11) as one, gated("nervous", 22) as two, \
            running("top", "--format", "json", "--engine", engine, "-i", 0, "-e", ENTER,
                    "-p", f"{one.pid},{two.pid}", stdin=subprocess.PIPE) as tool:
        release(one)
        tool.stdin.write("warm-up \x1b done\n")
        tool.stdin.flush()
        first, marker = tool.stdout.readline(), tool.stdout.readline()
        release(two)
        rest = finish(tool).clean()
    assert '"sys_enter_getppid":11' in first and '"text":"warm-up \\u001b done"' in marker
    assert rest.totals("pid", "sys_enter_getppid") == {two.pid: 22}


def test_markers_from_a_file_keep_long_lines_whole(tmp_path):
    lines = ["a" * 5000, "", "from windows\r", "b" * 200_000, "no newline"]
    (tmp_path / "in").write_text("\n".join(lines), newline="")
    out = tmp_path / "out"
    with open(tmp_path / "in") as stdin, open(out, "w") as stdout, \
            started(KSCOPE, "trace", "--format", "json", "-e", QUIET, stdin=stdin,
                    stdout=stdout) as tool:
        wait_until(lambda: lines[-1] in out.read_text(), "the last marker")
        result = interrupt(tool)
    result.stdout = out.read_text()
    assert [marker["text"] for marker in result.objects("marker")] \
        == ["a" * 5000, "", "from windows", "b" * 65536, "no newline"]
    assert "cut to 65536 bytes" in result.stderr


@pytest.mark.alone
def test_markers_take_stdin_from_a_command_only_when_asked():
    with started(KSCOPE, "trace", "-e", QUIET, "--markers", "--", "sh", "-c", "cat; sleep 0.3",
                 stdin=subprocess.PIPE) as tool:
        stdout = finish(tool, "hello\n").clean().stdout
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6} hello\n", stdout)


def test_a_marker_is_stamped_with_the_events_clock():
    with gated("nervous", 1) as target, \
            running("trace", "--format", "json", "-e", ENTER, "-p", f"{target.pid},{os.getpid()}",
                    stdin=subprocess.PIPE) as tool:
        before = time.monotonic_ns()
        release(target)
        tool.stdin.write("after\n")
        tool.stdin.flush()
        event, marker = (int(re.search(r'"time_ns":(\d+)', tool.stdout.readline())[1])
                         for _ in range(2))
        assert -50_000 < marker - event < time.monotonic_ns() - before + 50_000


@pytest.mark.alone
@pytest.mark.parametrize("stdin", [subprocess.DEVNULL, subprocess.PIPE])
@engines
def test_an_idle_run_sleeps_with_stdin_at_its_end(engine, stdin):
    with running("top", "--engine", engine, "-i", 0, "-e", QUIET, stdin=stdin) as tool:
        if tool.stdin:
            tool.stdin.close()

        def asleep_throughout():
            before = status_of(tool.pid, "voluntary_ctxt_switches")
            time.sleep(0.3)
            return status_of(tool.pid, "voluntary_ctxt_switches") == before \
                and set(status_of(tool.pid, "State")) == {"S"}
        wait_until(asleep_throughout, "kscope to go idle")


def test_monotonic_stamps_lie_between_two_readings_of_that_clock():
    before = time.monotonic_ns()
    result = kscope_json("trace", "--monotonic", "-e", ENTER, "--", KNOWN, "syscalls", 1).clean()
    assert before < result.objects("event")[0]["time_ns"] < time.monotonic_ns()


@pytest.mark.parametrize("clock", [[], ["--monotonic"]])
def test_wall_time_is_the_events_own(clock):
    with gated("nervous", 1) as target, \
            running("trace", *clock, "-e", ENTER, "-p", target.pid) as tool:
        tool.send_signal(signal.SIGSTOP)
        before = time.time()
        release(target)
        after = time.time()
        time.sleep(0.2)
        tool.send_signal(signal.SIGCONT)
        stamp = datetime.fromisoformat(finish(tool).clean().stdout[:26]).timestamp()
    assert before - 0.002 < stamp < after + 0.002


def test_a_rare_event_is_printed_while_the_run_goes_on():
    with gated("nervous", 1) as target, \
            running("trace", "-e", ENTER, "-p", f"{target.pid},{os.getpid()}") as tool:
        release(target)
        assert ENTER in tool.stdout.readline() and tool.poll() is None


@pytest.mark.alone
@engines
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_run_after_a_last_report(engine, ending):
    with gated("nervous", 42) as target, \
            running("top", "--format", "json", "--engine", engine, "-i", 0, "-e", ENTER,
                    preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)) as tool:
        release(target)
        tool.send_signal(ending)
        result = finish(tool).clean()
    assert result.totals("pid", "sys_enter_getppid")[target.pid] == 42
    assert result.summary["stop"] == "interrupted"


def test_a_flood_cannot_keep_the_run_from_ending():
    with started(KNOWN, "syscalls", 10**10, 2) as flood:
        result = kscope_json("top", "--engine", "ring", "-m", 1, "-e", ENTER, "-p", flood.pid,
                             "--duration", "200ms")
    assert (result.status, result.summary["stop"]) == (0, "duration")


def test_usr1_reopens_the_output_file(tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with gated("nervous", 1) as one, gated("nervous", 2) as two, \
            running("trace", "-e", ENTER, "-o", log, "-p", f"{one.pid},{two.pid}") as tool:
        release(one)
        wait_until(lambda: ENTER in log.read_text())
        old = log.rename(tmp_path / "log.1")
        tool.send_signal(signal.SIGUSR1)
        wait_until(log.exists)
        release(two)
        assert finish(tool).clean().stdout == ""
    assert old.read_text().startswith("earlier\n")
    assert (old.read_text().count(ENTER), log.read_text().count(ENTER)) == (1, 2)


def test_usr2_shows_sources_clones_and_the_heap():
    script = "sleep 100 & echo $$ $!; wait"
    with running("trace", "--order", "--ptrace", "-e", f"{QUIET},trace/-e {QUIET}/", "--",
                 "sh", "-c", script) as tool:
        shell, child = tool.stdout.readline().split()
        wait_until(lambda: Path(f"/proc/{child}/comm").read_text() == "sleep\n")
        tool.send_signal(signal.SIGUSR2)
        dump = ""
        while "tcmalloc:" not in dump:
            dump += tool.stdout.readline()
        tool.terminate()
        finish(tool)
    assert "active devices: 4\n- trace: active\n" in dump
    assert "\n    - trace: active, forwards to its parent\n" in dump
    assert dump.count(f"clone for thread {child}\n") == 2
    assert f"workload: pid {shell}\n" in dump and "peak RSS" in dump and "fixed 0" in dump
    assert re.search(r"tcmalloc: ([1-9]\d+ bytes in use|not in a sanitizer build)", dump)


def test_usage_self_agrees_with_the_kernel():
    with running("trace", "-e", QUIET, "--usage-self", 50) as tool:
        tool.stdout.readline()
        line = tool.stdout.readline()
        peak = int(status_of(tool.pid, "VmHWM")[0])
    shown = re.search(r"%usr ([\d.]+) %sys ([\d.]+) peak RSS (\d+) KB", line)
    assert 0.9 * peak <= int(shown[3]) <= 1.1 * peak
    assert float(shown[1]) + float(shown[2]) < 100


@pytest.mark.alone
def test_perfeval_tells_listed_threads_from_the_rest():
    with started(KNOWN, "sleeps", 10**6, 2000) as one, started(KNOWN, "sleeps", 10**6, 2000) as two:
        result = kscope_json("top", "-e", "syscalls:sys_enter_clock_nanosleep", "-i", 500, "-p",
                             f"{one.pid},{two.pid}", "--perfeval-pids", one.pid, "--duration", 0.8)
    overall, listed = map(int, re.search(r"(\d+) samples/s in all, (\d+) on 1 listed thread",
                                         result.stderr).groups())
    first = {row["key"]["pid"]: sum(row["values"].values())
             for row in result.objects("row") if row["interval"] == 0}
    assert listed / overall == pytest.approx(first[one.pid] / sum(first.values()), abs=0.05)
    assert listed <= 500


@pytest.mark.alone
@pytest.mark.parametrize("limit, stop", [(5, "max-events"), (100_000, "duration")])
def test_sampling_limit_closes_only_a_device_that_exceeds_it(limit, stop):
    with started(KNOWN, "sleeps", 10**6, 1000) as target:
        result = kscope_json("trace", "-e", "syscalls:sys_enter_clock_nanosleep", "-p", target.pid,
                             "-i", 200, "--sampling-limit", limit, "--duration", 1)
    assert (result.status, result.summary["stop"]) == (0, stop)
    assert (f"thread {target.pid}:" in result.stderr) == (stop == "max-events")


def test_verbose_levels_add_events_then_task_records():
    def run(level):
        return kscope("top", level, "-e", ENTER, "--", KNOWN, "churn", 3, 2)
    assert (run("-v").stdout.count(ENTER), run("-vv").stdout.count(ENTER)) == (0, 6)
    assert (run("-vv").stderr.count(": fork "), run("-vvv").stderr.count(": fork ")) == (0, 2)


@pytest.mark.alone
@pytest.mark.parametrize("event", ["sched:sched_switch", QUIET])
def test_a_closed_pipe_ends_the_run_quietly(event):
    with running("trace", "-e", event) as tool:
        tool.stdout.close()
        assert (tool.wait(30), tool.stderr.read()) == (0, "")


def test_a_full_disk_is_an_error():
    result = kscope("trace", "-e", ENTER, "-o", "/dev/full", "--", KNOWN, "syscalls", 10)
    assert result.status == 1 and "No space left" in result.stderr


def test_a_stalled_reader_cannot_make_kscope_deaf_to_signals():
    with started(KNOWN, "syscalls", 10**10) as flood, \
            started(KSCOPE, "trace", "-q", "-e", ENTER, "-p", flood.pid) as tool:
        wait_until(lambda: any("pipe" in path.read_text()
                               for path in Path(f"/proc/{tool.pid}/task").glob("*/wchan")))
        tool.terminate()
        assert tool.wait(30) == 1
        assert "stalled" in tool.stderr.read()


def test_a_stalled_reader_holds_up_neither_a_ptraced_target_nor_the_count():
    # Not running(): once its output is full, kscope never waits in its loop again.
    with started(KSCOPE, "trace", "--format", "json", "-q", "--ptrace", "-e", ENTER, "--",
                 KNOWN, "churn", 5000, 200) as tool:
        assert "known: churn" in tool.stderr.readline()
        lines = subprocess.run(["tail", "-n", "1"], stdin=tool.stdout, capture_output=True).stdout
    summary = json.loads(lines)
    assert summary["lost"] > 0 and summary["events"] + summary["lost"] == 1_000_000


def test_expr_shows_the_result_for_each_hit():
    words = ["-e", "syscalls:sys_enter_write/count==1/", "count*255", "--", KNOWN, "pingpong", 50]
    text = kscope("expr", *words).clean().stdout
    assert text.startswith("expression: count*255\n") and text.count("\nresult: 0xff\n") == 5
    assert [event["result"] for event in kscope_json("expr", "-N", 2, *words).objects("event")] \
        == [255, 255]


def test_expr_reports_a_fault_instead_of_a_number():
    result = kscope("expr", "-e", ENTER, "1/(_cpu-_cpu)", "--", KNOWN, "syscalls", 2)
    assert result.stdout.count("no result:") == 2 and "for 2 events" in result.stderr
