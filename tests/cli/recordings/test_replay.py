# SPDX-License-Identifier: GPL-2.0-only
"""--input on constructed recordings, whose answers are exact. kscope runs as nobody."""

import random
import struct
from collections import Counter
from pathlib import Path

import pytest

from recorded import (BREAK, HITS, INTERVAL, MARKER, MS, PREAMBLE, SECOND, START_NS, Recording,
                      replay)
from streams import frame

HERE = Path(__file__).parent
WORK = "app:work"


def busy(**about):
    """Each 100 ms for 3 s: thread 11 of process 10 on CPU 0, and process 20 on CPU 1."""
    run = Recording(**about).event(WORK, "int size")
    run.task(10, "server", cgroup="/web").task(11, "worker", 10, cgroup="/web/pool")
    run.task(20, "backup", cgroup="/batch")
    for step in range(30):
        run.hit(step * 100 * MS + MS, WORK, 11, 0, size=step)
        run.hit(step * 100 * MS + 2 * MS, WORK, 20, 1, size=-step)
    return run


def sizes(result):
    return [event["fields"]["size"] for event in result.clean().objects("event")]


def counts_by_interval(result):
    counts = Counter()
    for row in result.clean().objects("row"):
        counts[row["interval"]] += row["values"]["work"]
    return [counts[interval] for interval in range(max(counts) + 1)]


def test_a_line_has_the_recorded_time_task_and_fields():
    assert busy().run("trace", "-N", 1).clean().stdout.split() == [
        "1970-01-02", "00:00:00.001000", "worker", "11", ".....", "[000]", "1000.001000:",
        "app:work:", "size=0"]


@pytest.mark.parametrize("words, expected", [
    (["-p", 10], range(30)), (["-p", 11], range(30)), (["-t", 20], range(0, -30, -1)),
    (["-C", 1], range(0, -30, -1)), (["--cgroups", "web"], range(30)),
    (["--cgroups", "/sys/fs/cgroup/web/pool/"], range(30)),
    (["--cgroups", "^/web$"], range(30)), (["--cgroups", "ba.*"], range(0, -30, -1)),
    (["-e", f"{WORK}/size>27/"], [28, 29]),
    (["-e", f'{WORK}/size>27 && comm=="worker"/'], [28, 29]),
    (["-e", f"{WORK}//cpus=0/"], range(30)),
    (["-p", 10, "--from", "1s", "--to", "1.25"], [10, 11, 12]),
    (["-p", 10, "--from", "@1002.8"], [28, 29]),
    (["-p", 10, "--from", "00:00:01", "--duration", "150ms"], [10, 11]),
    (["-p", 10, "--to", "1970-01-02 00:00:00.101"], [0, 1]),
], ids=str)
def test_targets_filters_and_times_select_as_they_do_live(words, expected):
    assert sizes(busy().json("trace", *words)) == list(expected)


def test_a_process_brings_what_it_creates_and_may_be_born_during_the_run():
    run = Recording().event(WORK, "int size").task(1, "shell").task(9, "other")
    run.fork(1 * MS, 1, 2)
    run.fork(2 * MS, 2, 3, thread=True)
    run.fork(3 * MS, 3, 4)
    for tid in 1, 2, 3, 4, 9:
        run.hit((10 + tid) * MS, WORK, tid, size=tid)
    run.exit(20 * MS, 4)
    run.fork(21 * MS, 9, 4)
    run.hit(22 * MS, WORK, 4, size=44)
    assert sizes(run.json("trace", "-p", 2)) == [2, 3, 4]
    assert sizes(run.json("trace", "-p", 1, "--no-inherit")) == [1]
    assert sizes(run.json("trace", "-p", 1, "--from", "12.5ms")) == [3, 4]


def test_a_recording_of_tasks_can_be_narrowed_to_a_cpu():
    assert sizes(busy(pids=[10, 20]).json("trace", "-C", 0)) == list(range(30))


def test_the_same_profiler_gets_the_recorded_intervals_and_another_period_its_own():
    run = Recording(device=f"top {SECOND}", interval=SECOND).event(WORK, "int size")
    for step in range(30):
        run.hit(step * 100 * MS + MS, WORK, 5)
        if step in (12, 20):
            run.tick(INTERVAL, step * 100 * MS + 2 * MS, 1)
    assert counts_by_interval(run.json("top")) == [13, 8, 9]
    assert counts_by_interval(run.json("top", "-i", "700ms")) == [7, 7, 7, 7, 2]
    assert counts_by_interval(run.json("top", "-i", 0)) == [30]
    assert counts_by_interval(run.json("top", "--from", "1s", "--to", "2.5s")) == [3, 8, 4]


def test_a_marker_ends_the_interval_of_any_profiler():
    run = Recording().event(WORK, "int size")
    run.hit(MS, WORK, 5)
    run.tick(BREAK, 2 * MS)
    run.tick(MARKER, 2 * MS, text="warm")
    run.hit(3 * MS, WORK, 5)
    run.hit(4 * MS, WORK, 5)
    result = run.json("top")
    assert counts_by_interval(result) == [1, 2]
    assert result.objects("marker") == [
        {"type": "marker", "time_ns": START_NS + 2 * MS, "text": "warm"}]


def test_a_jump_in_time_makes_no_endless_intervals():
    run = Recording().event(WORK, "int size")
    run.hit(MS, WORK, 5)
    for jump in range(1, 2000):
        run.hit(jump * 900 * SECOND, WORK, 5)
    run.hit(2**63, WORK, 5)
    assert run.json("top", "-i", 1).clean().summary["events"] == 2001


def test_a_loss_is_counted_and_nothing_pairs_across_it():
    run = Recording().event("app:begin", "int id").event("app:end", "int id")
    run.hit(1 * MS, "app:begin", 5, id=1)
    run.lose(2 * MS, 3 * MS, 0, 7)
    run.hit(4 * MS, "app:end", 5, id=1)
    run.hit(5 * MS, "app:begin", 5, id=2)
    run.hit(8 * MS, "app:end", 5, id=2)
    result = run.json("multi-trace", "-e", "app:begin", "-e", "app:end", "-k", "id")
    [row] = result.objects("row")
    assert (row["values"]["calls"], row["values"]["total_ns"]) == (1, 3 * MS)
    assert result.summary["lost"] == 7 and "lacks 7 events that were lost" in result.stderr
    assert run.json("trace", "--from", "4ms").clean().summary["lost"] == 0


@pytest.mark.parametrize("words", [["--from", "3ms"], ["--from", "3ms", "--to", "4ms"]], ids=str)
def test_a_loss_that_reaches_into_the_selected_time_is_a_gap(words):
    run = Recording().event(WORK, "int size")
    run.hit(1 * MS, WORK, 5)
    run.lose(2 * MS, 5 * MS, 0, 7)
    run.hit(6 * MS, WORK, 5)
    [gap] = run.json("top", *words).summary["gaps"]
    assert "lost events across an edge of the selected time" in gap
    run.json("top", "--from", "5ms").clean()


def test_an_ignored_cgroup_is_said_once_and_is_no_gap():
    run = Recording(pids=[5]).task(5, "app", cgroup="/web")
    run.hit(MS, "raw_syscalls:sys_enter", 5, id=1)
    run.hit(2 * MS, "raw_syscalls:sys_exit", 5, id=1)
    result = run.json("syscalls", "--cgroups", "web")
    assert result.stderr.count("--cgroups is ignored") == 1 and result.summary["gaps"] == []


def test_a_time_of_day_needs_a_wall_clock():
    run = busy()
    del run.head[0]
    result = run.run("trace", "--from", "23:00")
    assert result.status == 2 and "has no wall clock" in result.stderr


def test_random_selections_add_up():
    rng = random.Random(12)
    run = Recording(cpus="0-3").event(WORK, "int size")
    hits = sorted((rng.randrange(1, SECOND), rng.randrange(5, 9), rng.randrange(4))
                  for _ in range(500))
    for number, (time, tid, cpu) in enumerate(hits):
        run.hit(time, WORK, tid, cpu, size=number)
    for _ in range(10):
        first, last = sorted(rng.sample([time for time, _, _ in hits], 2))
        option, place, wanted = rng.choice([("-p", 1, rng.randrange(5, 9)),
                                            ("-C", 2, rng.randrange(4))])
        result = run.json("trace", option, wanted, "--from", f"{first}ns", "--to", f"{last}ns")
        assert sizes(result) == [number for number, hit in enumerate(hits)
                                 if first <= hit[0] <= last and hit[place] == wanted]


@pytest.mark.parametrize("words, gap", [
    (["-p", 99], "has no task 99"), (["--cgroups", "nowhere"], "no sample is of a cgroup"),
    (["-g"], "has no stacks for app:work"),
], ids=str)
def test_what_the_file_cannot_give_is_a_gap(words, gap):
    result = busy().json("trace", *words)
    assert result.status == 0 and [gap in each for each in result.summary["gaps"]] == [True]


def test_a_filter_of_the_recorded_run_is_a_gap_only_for_another():
    run = Recording().event(WORK, "int size", filter="size>5")
    run.hit(MS, WORK, 5, size=6)
    assert sizes(run.json("trace", "-e", f"{WORK}/size>5/")) == [6]
    assert "only the hits of app:work that passed the filter size>5" in run.run("trace").stderr


@pytest.mark.parametrize("words, message", [
    (["trace", "-e", "app:rest"], "lacks app:rest; it has app:work"),
    (["syscalls"], "lacks raw_syscalls:sys_enter"),
    (["profile"], "lacks the samples of a clock or counter"),
    (["hwstat"], "no recording holds"),
    (["trace", "--from", "9s"], "after the end of stdin, which has 2.902 s"),
    (["trace", "--from", "1001"], "write @1001"),
    (["trace", "--from", "2", "--to", "1"], "--to 1 is not after --from"),
    (["trace", "--from", "noon"], "'noon' is not a time"),
    (["trace", "-C", 5], "none of these CPUs"),
    (["trace", "--ptrace"], "--ptrace is for a live run"),
    (["top", "--engine", "bpf"], "is for a live run"),
], ids=str)
def test_a_mistake_is_named_and_nothing_is_reported(words, message):
    result = busy().run(*words)
    assert (result.status, result.stdout) == (2, "") and message in result.stderr


def test_with_no_profiler_it_says_what_the_file_holds():
    rows = busy().run("--format", "json").clean().objects("row")

    def table(name, key, value):
        return {row["key"][key]: {**row["values"], **row.get("labels", {})}[value]
                for row in rows if row["table"] == name}
    assert table("file", "property", "value")["length"] == "2.902 s"
    assert table("events", "event", "samples") == {WORK: 60}
    assert table("processes", "pid", "samples") == {10: 30, 20: 30}
    assert table("cgroups", "cgroup", "samples") == {"/web/pool": 30, "/batch": 30}
    ready = [name for name, needs in table("profilers", "profiler", "needs").items() if not needs]
    assert {"trace", "top"} <= set(ready) and not {"rundelay", "record", "hwstat"} & set(ready)
    for profiler in ready:
        assert busy().run(profiler).status == 0, profiler


def test_text_from_the_file_stays_text():
    run = Recording(title="\x1b]0;x\a").event(WORK, "char note[8]", '"%s", REC->note')
    run.task(5, "\x1b[2J", cgroup="/\x1b[1m").hit(MS, WORK, 5, note="\x1b[31m")
    for words in [], ["trace"], ["top", "-k", "note"]:
        result = run.run(*words).clean()
        assert "\\x1b" in result.stdout and "\x1b" not in result.stdout


def test_a_file_that_is_cut_anywhere_opens_up_to_there_or_says_why_not():
    run = Recording().event(WORK, "int size")
    for number in range(3):
        run.hit(MS + number, WORK, 5, size=number)
    data = run.data()
    first = data.index(run.body[0])
    for size in [*range(0, first, 97), *range(first, len(data), 29)]:
        result = replay(data[:size], "trace", "--format", "json")
        if size < first:
            assert result.status == 1 and ("cut short" in result.stderr or not size)
        else:
            whole = min((size - first) // len(run.body[0]), 3)
            assert result.status == 0 and len(result.objects("event")) == whole
            assert f"cut short at byte {size}, after {whole} samples" in result.summary["gaps"][0]


def spoiled(old, new):
    data = busy().data()
    at = data.rindex(old)
    return data[:at] + new + data[at + len(new):]


LAST_ROW = struct.pack("<4H2i", 0, 12, 1, 0, 20, 20)
DAMAGE = {
    "it is empty": b"",
    "neither a recording nor perf.data": b"#!/bin/sh\n",
    "it is gzipped": b"\x1f\x8b\x08" + bytes(20),
    "version 3.0": PREAMBLE[:8] + struct.pack("<II", 3, 0),
    "which CPUs were watched": busy().data().replace(b"cpus: 0-1", b"cpus: 1-0"),
    "event 7, which was never described": spoiled(LAST_ROW, b"\7"),
    "overruns its frame": spoiled(LAST_ROW, struct.pack("<2H", 0, 4000)),
    "does not fit its format": spoiled(LAST_ROW, struct.pack("<2H", 0, 9)),
    "60 samples, but 61": busy().data()[:-8] + struct.pack("<Q", 61),
    "more follows its end": busy().data() + frame(HITS),
}


@pytest.mark.parametrize("reason", DAMAGE)
def test_a_damaged_file_is_refused_with_the_reason(reason):
    result = replay(DAMAGE[reason], "top", "-i", 0)
    assert (result.status, result.stdout) == (1, "")
    assert "cannot read stdin: " in result.stderr and reason in result.stderr


def test_what_a_later_minor_version_may_add_is_skipped():
    run = Recording(mood="calm").event(WORK, "int size", colour="red")
    run.body.append(frame(200, bytes(16), b"later"))
    run.hit(MS, WORK, 5, size=3)
    assert sizes(replay(run.data().replace(PREAMBLE, PREAMBLE[:12] + struct.pack("<I", 9)),
                        "trace", "--format", "json")) == [3]


def stored(name):
    return bytes.fromhex((HERE / name).read_text())


def test_the_stored_file_of_version_1_opens_whole():
    result = replay(stored("stream-1.0.hex"), "trace", "--format", "json").clean()
    assert [(each["comm"], each["fields"]["filename"]) for each in result.objects("event")] == [
        ("sh", "/bin/sh"), ("true", "/bin/true")]
    assert replay(stored("stream-1.0.hex"), "top", "-k", "filename", "--format", "json").totals(
        "filename", "sched_process_exec") == {"/bin/sh": 1, "/bin/true": 1}


def test_the_stored_recording_of_events_opens_whole():
    """`trace -g` of `sh -c 'exec /bin/true'`, under Debian's Linux 6.1."""
    result = replay(stored("trace-2.0.hex"), "trace", "-g").clean()
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert len(lines) == 14 and lines[7:9] + lines[13:] == [
        "2026-12-31 07:37:27.531725 true 152 ...1. [000] 8.604890: sched:sched_process_exec: "
        "filename=/bin/true pid=152 old_pid=152",
        "ffffffffbc1728fb bprm_execve+0x5eb ([kernel.kallsyms])",
        "7f2ca2bbbb70 _start+0x0 (/usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2)"]


def test_the_stored_recording_of_intervals_opens_whole():
    """`why` of `sleep 0.2`, likewise. The figures are those that the live run printed."""
    text = replay(stored("why-2.0.hex"), "why").stdout
    for line in ("/usr/bin/sleep 0.2: 365 ms, 1 thread", "55.7%  203 ms  sleeping: once",
                 "in clock_nanosleep() from [sleep+0x64ae]", "30.1%  110 ms  running",
                 "waiting for the disk: 49 times, mean 400 µs, max 3.56 ms"):
        assert line in text
