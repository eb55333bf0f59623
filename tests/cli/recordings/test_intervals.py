# SPDX-License-Identifier: GPL-2.0-only
"""The scheduler's profilers on constructed recordings, whose every answer is known."""

import os
import shlex
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from recorded import MS, SECOND, US, Recording, fact, replay
from scheduled import (BLOCKED, BY_INTERRUPT, EXITED, IO, ON_PIPE, PENDING, RUNNABLE, RUNNING,
                       STOPPED, UNSEEN, WAKEUP, Interval, Intervals, Schedule)

FORMS = {
    "intervals": Schedule.as_intervals,
    "wakeup": Schedule.as_tracepoints,
    "waking": lambda schedule: schedule.as_tracepoints("sched:sched_waking"),
}
each_form = pytest.mark.parametrize("form", FORMS)
each_part = pytest.mark.parametrize("begin, end, period", [
    (0, Schedule.END, Schedule.END), (0, Schedule.END, 30 * MS), (95 * MS, 260 * MS, 50 * MS)])
READ = 0


def run_on(form, schedule, profiler, *words, begin=0, end=Schedule.END, period=None):
    part = ["--from", f"{begin}ns", "--to", f"{end}ns"] if begin else []
    part += ["-i", f"{period}ns"] if period else []
    result = FORMS[form](schedule).json(profiler, *words, *part, end=Schedule.END)
    assert result.status == 0, result.stderr
    return result


def rows(result, table):
    return [row for row in result.objects("row") if row["table"] == table]


def figures(result, table, key):
    return Counter({((row["interval"], key(row["key"])), value): row["values"][value]
                    for row in rows(result, table) for value in ("calls", "total_ns")})


def letter(interval):
    return ["R", "RD", interval.sleep][interval.state]


@each_form
@each_part
def test_task_state_counts_each_interval_in_the_report_that_it_ends_in(form, begin, end, period):
    schedule = Schedule(1)
    result = run_on(form, schedule, "task-state", "--perins", begin=begin, end=end, period=period)
    expected = schedule.pairs(lambda each: (each.tid, letter(each)), begin, end, period)
    assert len(expected) > 40
    assert figures(result, "task-state", lambda key: (key["tid"], key["state"])) == expected


@each_form
@each_part
def test_rundelay_names_what_began_each_wait(form, begin, end, period):
    schedule = Schedule(2)
    starts = [None, "switch", "waking" if form == "waking" else "wakeup", "wakeup_new"]
    result = run_on(form, schedule, "rundelay", begin=begin, end=end, period=period)
    assert figures(result, "rundelay", lambda key: key["start"]) == schedule.pairs(
        lambda each: each.state == RUNNABLE and f"sched:sched_{starts[each.began]}",
        begin, end, period)


@each_form
@each_part
def test_oncpu_gives_each_report_its_part_of_a_run(form, begin, end, period):
    schedule = Schedule(3)
    result = run_on(form, schedule, "oncpu", begin=begin, end=end, period=period)
    for number, start in enumerate(range(begin, end, period)):
        assert {(row["key"]["cpu"], row["key"]["tid"]): row["values"]["total_ns"]
                for row in rows(result, "oncpu") if row["interval"] == number} == schedule.time(
            lambda each: each.state == RUNNING and (each.cpu, each.tid),
            start, min(end, start + period))


@each_form
def test_outliers_come_in_order_and_only_for_the_chosen_thread(form):
    schedule = Schedule(4)
    result = run_on(form, schedule, "rundelay", "--than", "3ms", "-t", 13)
    slow = [each.end - each.begin for each in schedule.intervals
            if (each.tid, each.state) == (13, RUNNABLE) and each.ended != STOPPED
            and each.end - each.begin > 3 * MS]
    assert slow and [pair["delay_ns"] for pair in result.objects("pair")] == slow
    assert len(result.objects("event")) == 2 * len(slow)


@each_form
@pytest.mark.parametrize("words, letters", [
    (["-S"], ["S"]), (["-D"], ["D"]), (["--no-interruptible"], ["R", "D", "RD"])])
def test_task_state_chooses_states_and_names(form, words, letters):
    schedule = Schedule(5)
    result = run_on(form, schedule, "task-state", *words, "--filter", "task1[23]")
    assert figures(result, "task-state", lambda key: key["state"]) == schedule.pairs(
        lambda each: each.tid in (12, 13) and letter(each) in letters and letter(each))


def times_by_thread(result):
    return {(row["key"]["tid"], row["key"]["cause"]): row["values"]["total_ns"]
            for row in rows(result, "threads") if row["labels"]["role"] != "waker"}


@pytest.mark.parametrize("begin, end", [(0, Schedule.END), (95 * MS, 260 * MS)])
def test_why_has_all_of_each_threads_time_in_the_selected_part(begin, end):
    schedule = Schedule(6)
    result = run_on("intervals", schedule, "why", begin=begin, end=end)
    assert times_by_thread(result) == schedule.time(
        lambda each: (each.tid, ["running", "runnable", "page-fault"][each.state]), begin, end)


def test_why_tells_what_tracepoints_can_and_says_what_they_lack():
    schedule = Schedule(7)
    result = run_on("waking", schedule, "why", "-t", 12)
    assert times_by_thread(result) == schedule.time(
        lambda each: each.tid == 12 and (12, ["running", "runnable", "other"][each.state]))
    assert {row["labels"]["tid"]: row["values"]["total_ns"] for row in rows(result, "wakers")
            if row["key"]["cause"] == "other" and row["labels"]["tid"]} == schedule.time(
        lambda each: (each.tid, each.state) == (12, BLOCKED) and max(each.other, 0))
    assert "do not say what a wait is for" in result.summary["gaps"][0]
    assert "blocked; the file does not say on what" in FORMS["waking"](schedule).run(
        "why", "-t", 12).stdout


@pytest.mark.parametrize("profiler, missing", [
    ("rundelay", "sched:sched_wakeup and sched:sched_switch"),
    ("task-state", "sched:sched_wakeup and sched:sched_switch"),
    ("syscalls", "raw_syscalls:sys_enter and raw_syscalls:sys_exit"),
    ("oncpu", "switch records, intervals or sched:sched_switch"),
    ("why -p 11", "or else sched:sched_switch and sched:sched_waking")])
def test_every_missing_event_is_named(profiler, missing):
    result = Recording().event("app:work", "int size").run(*profiler.split())
    assert result.status == 2 and f"{missing}; it has app:work" in result.stderr


def test_a_wake_up_just_before_the_switch_still_ends_the_sleep():
    recording = Recording().task(11, "app").task(12, "waker")
    recording.switch(0, 0, 11)
    recording.switch(0, 1, 12)
    recording.wake(10 * MS - US, 1, 11, "sched:sched_waking")
    recording.switch(10 * MS, 0, 0)
    recording.switch(14 * MS, 0, 11)
    assert times_by_thread(recording.json("why", "-p", 11, end=15 * MS)) == {
        (11, "running"): 11 * MS, (11, "runnable"): 4 * MS}


def test_time_around_a_missing_switch_or_a_loss_is_not_guessed():
    recording = Recording().task(11, "app")
    recording.switch(0, 0, 11)
    recording.switch(MS, 0, 0)
    recording.wake(3 * MS, 0, 11, "sched:sched_waking")
    recording.on_cpu[0] = 11
    recording.switch(7 * MS, 0, 0)
    recording.lose(8 * MS, 20 * MS, 1, 5)
    recording.switch(24 * MS, 0, 11)
    result = recording.json("why", "-p", 11, end=25 * MS)
    assert times_by_thread(result) == {
        (11, "running"): 2 * MS, (11, "other"): 3 * MS, (11, "lost"): 20 * MS}
    assert "1 switches are missing" in result.stderr


@pytest.mark.parametrize("words, total_ms", [
    ([], 7), (["--prio", "0-99"], 2), (["--filter", "prev_pid != 12 && next_pid != 12"], 1)])
def test_oncpu_judges_runs_by_their_switches(words, total_ms):
    recording = Recording().task(11, "first").task(12, "second").task(13, "third")
    recording.switch(MS, 0, 11)
    recording.switch(2 * MS, 0, 0)
    recording.hit(3 * MS, "sched:sched_switch", 0, next_pid=12, next_prio=50)
    recording.on_cpu[0] = 12
    recording.switch(5 * MS, 0, 13)
    recording.switch(9 * MS, 0, 0)
    assert recording.json("oncpu", *words).totals("cpu", "total_ns") == {0: total_ms * MS}


def switches_away(**about):
    """11 gets the CPU unseen, and runs from 101 to 103 ms after 12. 99 is outside the target."""
    recording = Recording(**about).task(11, "app").task(12, "app", 11).task(99, "other")
    recording.event("sched:sched_wakeup").event("sched:sched_wakeup_new")
    for time, left, to in (100, 11, 99), (101, 12, 11), (103, 11, 99), (110, 11, 99):
        recording.on_cpu[0] = left
        recording.switch(time * MS, 0, to)
    return recording


@pytest.mark.parametrize("about", [{"pids": [11]}, {"target": "cgroups", "cgroup": "/app"}])
def test_a_file_with_only_the_switches_away_has_only_whole_runs_and_says_so(about):
    results = {profiler: switches_away(**about).json(profiler, "-p", 11, end=200 * MS)
               for profiler in ("oncpu", "why", "task-state", "rundelay")}
    for result in results.values():
        assert any("lacks the switches from other tasks" in gap for gap in result.summary["gaps"])
    assert results["oncpu"].totals("tid", "total_ns") == {11: 2 * MS}
    assert times_by_thread(results["why"])[11, "running"] == 2 * MS
    assert results["task-state"].totals("state", "total_ns")["R"] == 2 * MS
    assert not rows(switches_away(**about).json("oncpu", "-p", 99, end=200 * MS), "oncpu")


def test_a_cgroups_file_is_refused_with_a_remedy_that_works():
    result = switches_away(target="cgroups", cgroup="/app").run("rundelay", "--filter", "app")
    assert result.status == 2 and result.stderr.endswith("choose the tasks with -p\n")


def test_oncpu_tells_of_runs_whose_start_is_missing():
    result = switches_away().json("oncpu", "-p", 11)
    assert "switches are missing" in result.summary["gaps"][0]


def test_why_does_not_take_the_recorders_command_line_for_the_programs():
    text = switches_away(pids=[11], launched="yes", title="perf record -- app").run("why").stdout
    assert text.startswith("app (11): ") and "perf record" not in text


@pytest.mark.parametrize("flags, words", [
    (0x10, "woken by an interrupt"), (0x08, "not seen"), (0x18, "not seen")])
def test_only_a_soft_interrupt_is_sure_to_be_the_waker_in_sched_wakeup(flags, words):
    recording = Recording().task(11, "app")
    recording.switch(0, 0, 11)
    recording.switch(MS, 0, 0)
    recording.hit(9 * MS, "sched:sched_wakeup", 12, 1, pid=11, common_flags=flags)
    assert words in recording.run("why", "-p", 11).stdout


def test_samepid_does_not_ask_this_machine_for_a_threads_process():
    """Here that id is a thread of this process, and in the file it is not."""
    with ThreadPoolExecutor() as pool:
        tid = pool.submit(threading.get_native_id).result()
        recording = Recording().task(tid, "victim").task(os.getpid(), "bystander")
        recording.wake(MS, 0, tid)
        recording.switch(2 * MS, 1, os.getpid())
        recording.switch(5 * MS, 0, tid)
        result = recording.json("rundelay", "--than", "1ms", "--detail=samepid")
    assert len(result.objects("pair")) == 1 and "bystander" not in result.stdout


def pipeline(**about):
    """11 reads from 20, which is outside the target and waits for the disk."""
    recording = Intervals(11, **{"machine": "x86_64", **about}).task(11, "app").task(20, "feeder")
    for start in range(0, SECOND, 50 * MS):
        recording.add(
            Interval(11, RUNNING, start, start + MS),
            Interval(11, BLOCKED, start + MS, start + 45 * MS, other=20, call=READ, object=ON_PIPE),
            Interval(11, RUNNABLE, start + 45 * MS, start + 50 * MS, WAKEUP, other=20,
                     throttled=3 * MS),
            Interval(20, BLOCKED, start, start + 45 * MS, other=BY_INTERRUPT, sleep="D",
                     blocked=IO, call=READ, depth=1),
            Interval(20, RUNNING, start + 45 * MS, start + 50 * MS, depth=1))
    return recording


def test_why_finds_causes_and_chains_and_points_back_to_the_file():
    text = pipeline().run("why").clean().stdout
    assert " 88.0%  880 ms  waiting on a pipe: 20 times" in text
    assert "  6.0%   60 ms  throttled" in text and "  4.0%   40 ms  waiting for a CPU" in text
    assert "in read(), whose callers were not seen" in text
    assert "woken by feeder (20)\n                which was waiting for the disk" in text
    assert shlex.split(text.splitlines()[-1])[-2:] == ["--input", "FILE"]
    advice = pipeline().run("why", "--from", "100ms").stdout.splitlines()[-1]
    assert advice.endswith("--input FILE --from 100ms")


@pytest.mark.parametrize("profiler", ["why", "task-state", "oncpu"])
def test_a_saved_part_keeps_its_wakers_and_their_names(profiler, tmp_path):
    tmp_path.chmod(0o777)
    part = "--from", "100ms", "--to", "300ms"
    assert pipeline().run(profiler, *part, "--export", "part.ks", cwd=tmp_path).status == 0
    again = replay(tmp_path / "part.ks", "why").clean().stdout
    assert "woken by feeder (20)\n                which was waiting for the disk" in again
    assert again.splitlines()[:-1] == pipeline().run("why", *part).stdout.splitlines()[:-1]


def test_a_waker_outside_the_target_is_only_for_why():
    assert set(pipeline().json("oncpu").clean().totals("tid", "total_ns")) == {11}


def test_system_calls_are_those_of_the_files_machine():
    assert "io_setup()" in pipeline(machine="aarch64").run("why").stdout
    assert "()" not in pipeline(machine="s390x").run("why").stdout
    recording = pipeline(machine="s390x")
    recording.head.append(fact("syscall-names", 0, b"re\x1bad\n", lasting=True))
    assert "in re\\x1bad()" in recording.run("why").stdout


def test_intervals_are_an_event_for_any_profiler():
    result = pipeline().json("top", "-e", "thread:interval/state==0/", "-k", "other").clean()
    assert result.summary["events"] == 20
    assert "thread:interval       60" in pipeline().run().stdout


def test_a_thread_that_sleeps_throughout_is_overdue():
    recording = Intervals(11).add(Interval(11, BLOCKED, 0, SECOND, UNSEEN, STOPPED, sleep="D"))
    (row,) = recording.json("task-state").objects("row")
    assert (row["table"], row["key"]["start"], row["values"]["age_ns"]) == ("overdue", "D", SECOND)
    assert "before the run" in row["labels"]["note"]


def test_a_file_that_was_cut_short_counts_until_it_was_last_complete():
    recording = Intervals(11).add(
        Interval(11, RUNNING, 0, 10 * MS), Interval(12, RUNNING, 0, 5 * MS, ended=EXITED),
        Interval(11, BLOCKED, 10 * MS, 250 * MS, ended=PENDING), settled=250 * MS)
    recording.add(settled=500 * MS)
    recording.exit(600 * MS, 99)
    data = recording.data()
    result = replay(data[:data.rindex(b"exited") - 32], "why", "--format", "json")
    assert "cut short" in result.stderr
    assert times_by_thread(result) == {
        (11, "running"): 10 * MS, (11, "page-fault"): 490 * MS, (12, "running"): 5 * MS}


def test_a_part_can_be_saved_and_cut_again(tmp_path):
    schedule = Schedule(8)
    tmp_path.chmod(0o777)
    schedule.as_intervals().run("why", "--from", "50ms", "--to", "350ms", "--export", "part.ks",
                                cwd=tmp_path, end=Schedule.END).clean()
    result = replay(tmp_path / "part.ks", "oncpu", "--format", "json", "--from", "40ms", "--to",
                    "130ms").clean()
    assert result.totals("tid", "total_ns") == schedule.time(
        lambda each: each.state == RUNNING and each.tid, 90 * MS, 180 * MS)


@pytest.mark.parametrize("interval, reason", [
    (Interval(11, 9, 0, MS), "no valid thread or state"),
    (Interval(11, RUNNING, 0, 1 << 62), "no valid time")])
def test_a_senseless_interval_is_refused(interval, reason):
    result = Intervals(11).add(interval).run("why", end=MS)
    assert result.status == 1 and reason in result.stderr


def test_blktrace_takes_a_disks_numbers_and_asks_nothing_of_this_machine():
    recording = Recording()
    for stage in "issue", "complete":
        recording.event(f"block:block_rq_{stage}",
                        "dev_t dev; sector_t sector; unsigned int nr_sector")
    for disk in 8 << 20, 8 << 20 | 16:
        recording.hit(MS, "block:block_rq_issue", 11, dev=disk, sector=8, nr_sector=8)
    for disk, length in (8 << 20, 3 * MS), (8 << 20 | 16, 7 * MS):
        recording.hit(MS + length, "block:block_rq_complete", 0, dev=disk, sector=8, nr_sector=8)
    result = recording.json("blktrace", "-d", "8:16")
    assert result.totals("end", "total_ns") == {"complete": 7 * MS}
    result = recording.run("blktrace", "-d", "/dev/vda")
    assert result.status == 2 and "-d 8:0" in result.stderr


def timed_calls():
    """Calls of 1, 2, 3, 4 and 5 ms, one in each 10 ms."""
    recording = Recording().event("app:begin", "int id").event("app:end", "int id")
    for number in range(5):
        recording.hit((10 * number + 1) * MS, "app:begin", 11, id=number)
        recording.hit((11 * number + 2) * MS, "app:end", 11, id=number)
    return recording


@pytest.mark.parametrize("words, printed_ms, reports", [
    (["--than", "3ms"], [4, 5], 5), (["--lower", "3ms"], [1, 2], 5),
    (["--than", "4ms", "--lower", "2ms"], [1, 5], 5), (["--only-than", "3ms"], [4, 5], 2)])
def test_thresholds_are_exclusive_and_only_than_withholds_reports(words, printed_ms, reports):
    result = timed_calls().json("multi-trace", "-e", "app:begin", "-e", "app:end", "-i", 10, *words)
    assert [pair["delay_ns"] for pair in result.objects("pair")] == [ms * MS for ms in printed_ms]
    assert len(rows(result.clean(), "multi-trace")) == reports
