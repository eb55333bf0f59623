# SPDX-License-Identifier: GPL-2.0-only
"""Pairing in BPF gives what the ring engine and a model give, and counts all that it leaves out."""

import os
import random
import signal
from collections import Counter

import pytest
from harness import (ENGINES, GETPPID, KNOWN, WORKLOADS, finish, kscope, kscope_json, running,
                     started)
from test_engines import SEEDED, WAITING, asleep, count_in_gaps, seeded_arguments

ENTER, EXIT = "syscalls:sys_enter_getppid", "syscalls:sys_exit_getppid"
FRAMED = str(WORKLOADS / "framed")

both_engines = pytest.mark.parametrize("engine", ENGINES)


def profile(engine, profiler, *words):
    result = kscope_json(profiler, "--engine", engine, *words)
    assert result.status == 0, result.stderr
    assert result.summary["engine"] == engine
    return result


def calls(result, *keys):
    totals = Counter()
    for row in result.objects("row"):
        if row["table"] != "overdue":
            totals[tuple(row["key"][key] for key in keys)] += row["values"]["calls"]
    return totals


def unpaired(result):
    return +Counter(result.summary["unpaired"])


def model_chain(hits, groups, cycle, max_starts):
    """`hits` are (group, key, role). Returns the pairs, and the starts that formed none."""
    pending, pairs, left = {}, Counter(), Counter()
    for group, key, role in hits:
        if (group or cycle) and role & 2 and key in pending:
            start = pending.pop(key)
            if start == (group - 1) % groups:
                pairs[key, f"g{start}", f"g{group}"] += 1
            else:
                left["discarded"] += 1
        if (group < groups - 1 or cycle) and role & 1:
            if key in pending or len(pending) < max_starts:
                left["replaced"] += key in pending
                pending[key] = group
            else:
                left["refused"] += 1
    return pairs, +(left + Counter(never_ended=len(pending)))


@both_engines
@pytest.mark.parametrize("seed", range(6))
def test_generated_chains_give_the_models_counts(engine, seed):
    rng = random.Random(seed)
    groups, cycle = rng.choice([2, 3, 4]), seed % 2
    nr_keys, max_starts = rng.choice([1, 7, 300]) if seed < 4 else 5000, 32768 if seed < 4 else 2000
    hits = [(args[0] % groups, args[1] % nr_keys, args[2] % 4 if seed % 3 else 3)
            for args in seeded_arguments(5000 if seed < 4 else 12000, seed)]
    role = "role=args[2]%4/" if seed % 3 else ""
    words = [word for group in range(groups) for word in (
        "-e", f"raw_syscalls:sys_enter/id=={GETPPID} && args[0]%{groups}=={group}/"
              f"key=args[1]%{nr_keys}/alias=g{group}/{role}")]
    result = profile(engine, "multi-trace", *words, *["--cycle"] * cycle, "--max-keys", max_starts,
                     *["--perins"] * (seed < 4), "-i", 5, "--", SEEDED, "numbers", len(hits), seed)
    pairs, left = model_chain(hits, groups, cycle, max_starts)
    assert unpaired(result) == left
    if seed < 4:
        assert calls(result, f"args[1]%{nr_keys}", "start", "end") == pairs
    else:
        assert calls(result)[()] == sum(pairs.values())


@pytest.mark.parametrize("words", [("-k", "0"), ("-k", "0", "--than", "1s")])
def test_each_start_is_counted_once_when_cpus_race_for_a_key(words):
    result = profile("bpf", "multi-trace", "-e", ENTER, "-e", EXIT, *words, "--", KNOWN, "syscalls",
                     100000, 4)
    assert calls(result)[()] + sum(unpaired(result).values()) + result.summary["lost"] == 400000


def test_threads_that_share_a_slot_are_kept_apart():
    """There are as many slots as --max-keys allows starts."""
    result = profile("bpf", "multi-trace", "-e", ENTER, "-e", EXIT, "--max-keys", 4, "--", KNOWN,
                     "syscalls", 20000, 5)
    assert (calls(result)[()], unpaired(result)) == (100000, {})


@both_engines
def test_the_starts_of_dead_threads_do_not_pile_up(engine):
    result = profile(engine, "multi-trace", "-e", ENTER, "-e", "syscalls:sys_enter_sync",
                     "--max-keys", 8, "--", KNOWN, "churn", 2, 500)
    assert unpaired(result) == {"replaced": 500, "thread_exited": 500}


def test_whole_cpus_pair_by_cpu():
    cpu = max(os.sched_getaffinity(0))
    with started("taskset", "-c", cpu, SEEDED, "numbers", 1000, 5, **WAITING) as target:
        start, end = (f"raw_syscalls:sys_enter/common_pid=={target.pid} && id=={GETPPID} && "
                      f"args[0]=={group}/alias=g{group}/" for group in range(2))
        with running("multi-trace", "--format", "json", "--engine", "bpf", "-C", cpu, "--perins",
                     "-e", start, "-e", end) as tool:
            finish(target, "go")
            tool.send_signal(signal.SIGINT)
            result = finish(tool)
    hits = [(args[0], cpu, 3) for args in seeded_arguments(1000, 5) if args[0] < 2]
    assert calls(result, "cpu", "start", "end") == model_chain(hits, 2, False, 1)[0]


def test_a_glob_of_system_calls_is_paired_by_shared_programs():
    words = ("-e", "syscalls:sys_enter_get*id", "-e", "syscalls:sys_exit_get*id", "--", KNOWN,
             "syscalls", 1000)
    assert calls(profile("bpf", "multi-trace", *words), "start", "end")[ENTER, EXIT] == 1000


def outliers(result):
    """Each pair's delay and two events."""
    objects = [item for item in result.objects() if item["type"] in ("pair", "event")]
    return [(pair["delay_ns"], start, end) for pair, start, end in zip(*[iter(objects)] * 3)]


@pytest.mark.parametrize("words, workload", [
    (("-e", f"raw_syscalls:sys_enter/id=={GETPPID}/",
      "-e", f"raw_syscalls:sys_exit/id=={GETPPID}/"), "numbers"),
    (("-e", "syscalls:sys_enter_splice", "-e", "syscalls:sys_exit_splice"), "parameters"),
    (("-e", "task:task_rename", "-e", ENTER), "names"),
], ids=["raw", "single call", "record"])
def test_outliers_have_the_same_events_in_both_engines(words, workload):
    def events(engine):
        result = profile(engine, "multi-trace", *words, "--lower", "100s", "--", SEEDED, workload,
                         50, 3)
        found = []
        for delay_ns, start, end in outliers(result)[-50:]:
            assert end["time_ns"] - start["time_ns"] == delay_ns > 0
            assert start["pid"] == start["tid"] == end["tid"]
            assert start["fields"].pop("pid", end["tid"]) == end["tid"]
            if end["fields"].get("ret", 0) > 0:
                del end["fields"]["ret"]  # kscope's own pid
            found.append([(each["event"], each["fields"]) for each in (start, end)] + [end["comm"]])
        return found[1:]

    ring = events("ring")
    assert len(ring) == 49 and ring == events("bpf")


def test_the_schedulers_records_are_rebuilt_whole():
    result = profile("bpf", "rundelay", "--lower", "100s", "--", KNOWN, "sleeps", 5, 1000)
    woken = [(start, end) for _, start, end in outliers(result) if "wakeup" in start["event"]]
    assert woken
    for start, end in woken:
        assert start["fields"]["comm"] == end["fields"]["next_comm"] == "known"
        assert start["fields"]["pid"] == end["fields"]["next_pid"]
        assert start["fields"]["prio"] == end["fields"]["next_prio"] == 120 + os.nice(0)
        assert end["fields"]["prev_pid"] == end["tid"]


@pytest.mark.parametrize("length, cut", [(20, False), (250, True)])
def test_a_long_string_in_an_outlier_is_cut_and_counted(length, cut, tmp_path):
    program = tmp_path / ("x" * length)
    program.symlink_to("/bin/true")
    result = profile("bpf", "multi-trace", "-e", "sched:sched_process_exec", "-e",
                     "syscalls:sys_enter_exit_group", "--lower", "100s", "--", program)
    (_, start, _), = outliers(result)
    name = start["fields"]["filename"]
    assert str(program).startswith(name) and len(name) >= min(len(str(program)), 200)
    assert count_in_gaps(result, r"printed (\d+) outliers") == cut == (name != str(program))


def test_outliers_are_on_the_clock_of_the_ring_engine():
    with started(SEEDED, "numbers", 1, 1, **WAITING) as target:
        words = ("--format", "json", "-p", asleep(target))
        with running("multi-trace", "--engine", "bpf", "-e", ENTER, "-e", EXIT, "--lower", "100s",
                     *words) as paired, running("trace", "-e", "raw_syscalls:sys_exit,"
                                                "syscalls:sys_enter_exit_group", *words) as traced:
            finish(target, "go")
            (_, start, end), = outliers(finish(paired))
            read, *_, last = finish(traced).objects("event")
    assert read["time_ns"] < start["time_ns"] < end["time_ns"] < last["time_ns"]


def test_outliers_that_find_the_ring_full_are_counted_and_stay_in_the_table():
    with started(SEEDED, "numbers", 5000, 1, **WAITING) as target, running(
            "multi-trace", "--format", "json", "--engine", "bpf", "-e", ENTER, "-e", EXIT,
            "--lower", "100s", "-m", 4, "-p", asleep(target)) as tool:
        tool.send_signal(signal.SIGSTOP)
        finish(target, "go")
        tool.send_signal(signal.SIGCONT)
        result = finish(tool)
    unshown = count_in_gaps(result, r"counted (\d+) outliers")
    assert 0 < unshown == 5000 - len(outliers(result))
    assert calls(result)[()] == 5000


@both_engines
def test_both_events_of_an_outlier_have_their_stacks(engine):
    result = profile(engine, "multi-trace", "-e", ENTER, "-e", EXIT, "-g", "--lower", "100s", "--",
                     FRAMED, "paths", 3)
    assert [(start["stack"][1]["symbol"], end["stack"][1]["symbol"])
            for _, start, end in outliers(result)] == 3 * [("often",) * 2] + [("seldom",) * 2]


def test_a_pending_start_keeps_its_stack_while_others_come_and_go():
    script = f"sleep 100 & for i in 1 2 3 4 5 6 7 8; do {FRAMED} tree 4; sleep 0.05; done; kill $!"
    result = profile("bpf", "multi-trace", "-e", f"{ENTER},syscalls:sys_enter_clock_nanosleep",
                     "-e", f"{EXIT},syscalls:sys_exit_clock_nanosleep", "-g", "--than", "1ms",
                     "--max-keys", 8, "-i", 20, "--", "sh", "-c", script + "; wait")
    _, start, _ = max(outliers(result), key=lambda outlier: outlier[0])
    assert "nanosleep" in start["stack"][0]["symbol"]


def test_the_flags_that_bpf_cannot_read_are_shown_as_unknown():
    text = kscope("syscalls", "--engine", "bpf", "--than", "4ms", "--", KNOWN, "sleeps", 1,
                  5000).stdout
    assert " ????? [" in text


@pytest.mark.parametrize("words, reason", [
    (("-e", ENTER, "-e", EXIT, "--than", "1s", "--detail"), "--detail"),
    (("-e", ENTER, "-e", EXIT, "-g", "--user-callchain=dwarf,8192", "--than", "1s"), "perf's copy"),
    (("-e", f'uprobe:probed@"{KNOWN}"', "-e", EXIT, "--than", "1s"), "probe's addresses"),
    (("-e", ENTER, "-e", f"{EXIT},page-faults//untraced/"), "nested profilers"),
])
def test_what_bpf_cannot_pair_is_declined_with_the_reason(words, reason):
    result = kscope("multi-trace", "--engine", "bpf", *words, "--", "true")
    assert result.status and reason in result.stderr
