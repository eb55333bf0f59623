# SPDX-License-Identifier: GPL-2.0-only
"""multi-trace, on chains of system calls whose order is known."""

import re
import signal
from collections import Counter

import pytest

from harness import ENGINES, KNOWN, WORKLOADS, finish, kscope, kscope_json, running, started

ENTER, EXIT = "syscalls:sys_enter_getpgid", "syscalls:sys_exit_getpgid"
SLEEP = ["-e", "syscalls:sys_enter_clock_nanosleep", "-e", "syscalls:sys_exit_clock_nanosleep"]
GETPPID = ["-e", "syscalls:sys_enter_getppid", "-e", "syscalls:sys_exit_getppid"]
# 100 times: getpgid(-1), which fails, then getpgid(0) twice.
CALLS = ["--", WORKLOADS / "timed", "fail", 100]
FAILING, WORKING = f"{ENTER}/pid!=0/alias=bad/", f"{ENTER}/pid==0/alias=good/"
each_engine = pytest.mark.parametrize("engine", ENGINES)


def trace(engine, *words):
    result = kscope_json("multi-trace", "--engine", engine, *words).clean()
    assert result.summary["engine"] == engine
    return result


def pairs(result, value="calls"):
    totals = Counter()
    for row in result.objects("row"):
        if row["table"] == "multi-trace":
            totals[row["key"]["start"], row["key"]["end"]] += row["values"][value]
    return totals


def unpaired(result):
    return {why: count for why, count in result.summary["unpaired"].items() if count}


@each_engine
def test_the_events_of_a_group_are_alternatives(engine):
    result = trace(engine, "-e", f"{FAILING},{WORKING}", "-e", EXIT, *CALLS)
    assert pairs(result) == {("bad", EXIT): 100, ("good", EXIT): 200}
    assert unpaired(result) == {}


@each_engine
def test_a_chain_pairs_only_neighbours(engine):
    result = trace(engine, "-e", FAILING, "-e", WORKING, "-e", f"{EXIT}/ret>0/", *CALLS)
    assert pairs(result) == {("bad", "good"): 100, ("good", EXIT): 200}
    result = trace(engine, "-e", FAILING, "-e", WORKING, "-e", EXIT, *CALLS)
    assert pairs(result) == {("good", EXIT): 200}
    assert unpaired(result) == {"discarded": 100}


@each_engine
def test_a_second_start_replaces_the_first_and_is_counted(engine):
    result = trace(engine, "-e", WORKING, "-e", f"{EXIT}/ret<0/", *CALLS)
    assert pairs(result) == {("good", EXIT): 99}
    assert unpaired(result) == {"replaced": 100, "thread_exited": 1}


@each_engine
def test_cycle_times_the_gaps_between_hits(engine):
    assert pairs(trace(engine, "-e", ENTER, "--cycle", *CALLS)) == {(ENTER, ENTER): 299}
    assert pairs(trace(engine, "-e", ENTER, "-e", EXIT, "--cycle", *CALLS)) == {
        (ENTER, EXIT): 300, (EXIT, ENTER): 299}


@each_engine
def test_role_takes_steps_away_and_untraced_events_never_pair(engine):
    result = trace(engine, "-e", f"{ENTER}//role=pid?1:2/,{EXIT}//untraced/", "--cycle", *CALLS)
    assert pairs(result) == {(ENTER, ENTER): 100}


@each_engine
def test_keys_keep_pairs_apart_and_printkey_shows_them(engine):
    words = ["-e", f'{ENTER}//printkey=printf("<%d>",key)/', "-k", "(int)pid", "--cycle"]
    result = trace(engine, *words, "--perins", *CALLS)
    rows = [row for row in result.objects("row") if "end" in row["key"]]
    assert [(row["key"]["(int)pid"], row["labels"]["(int)pid"], row["values"]["calls"])
            for row in rows] == [(-1, "<-1>", 99), (0, "<0>", 199)]


@each_engine
def test_outliers_are_printed_with_both_events_and_counted(engine):
    script = f"{KNOWN} sleeps 3 300000; {KNOWN} sleeps 20 100"
    result = trace(engine, *SLEEP, "--than", "299ms", "--", "sh", "-c", script)
    # A busy machine may stretch a short sleep too.
    slow = sum(pairs(result, "than").values())
    lines = [line for line in result.objects() if line["type"] in ("pair", "event")]
    assert [line["type"] for line in lines] == ["pair", "event", "event"] * slow
    for pair, start, end in zip(lines[::3], lines[1::3], lines[2::3]):
        assert (start["event"], end["event"]) == tuple(SLEEP[1::2])
        assert start["fields"]["which_clock"] == 1 and start["comm"] == "known"
        assert pair["delay_ns"] == end["time_ns"] - start["time_ns"] > 299e6
    assert sum(pairs(result).values()) == 23 and slow >= 3

    result = trace(engine, *SLEEP, "--lower", "1h", "--", KNOWN, "sleeps", 20, 100)
    assert len(result.objects("pair")) == 20


@each_engine
def test_stacks_of_outliers_are_exported_by_their_delay(engine, tmp_path):
    result = trace(engine, *SLEEP, "--than", "1ms", "--export", tmp_path / "out.folded", "--",
                   KNOWN, "sleeps", 5, 2000)
    lines = (tmp_path / "out.folded").read_text().splitlines()
    assert lines and all(line.startswith("known;") for line in lines)
    assert sum(int(line.split()[-1]) for line in lines) == sum(pairs(result, "total_ns").values())


def test_the_heat_map_has_each_delay(tmp_path):
    result = trace("ring", "-e", f"{FAILING},{WORKING}", "-e", f"{EXIT}//alias=end/",
                   "--heatmap", tmp_path / "map", *CALLS)
    for start in "bad", "good":
        lines = (tmp_path / f"map-{start}-end.lat").read_text().splitlines()
        assert len(lines) == pairs(result)[start, "end"]
        assert sum(int(line.split()[1]) for line in lines) == pairs(result, "total_ns")[
            start, "end"]
        assert (tmp_path / f"map-{start}-end.svg").exists()


def test_impl_pair_prints_what_is_left_over():
    result = trace("ring", "-e", WORKING, "-e", FAILING, "--impl", "pair", *CALLS)
    assert pairs(result, "paired") == {("good", "bad"): 99}
    assert [(row["key"], row["values"]) for row in result.objects("row")
            if row["table"] == "unpaired"] == [({"start": "good"}, {"unpaired": 1})]
    assert [event["fields"]["pid"] for event in result.objects("event")] == [0]


def test_a_trigger_reports_at_each_hit_and_then_prints_it():
    result = trace("ring", "-e", WORKING, "-e", f"{EXIT},{ENTER}/pid!=0/trigger/untraced/", *CALLS)
    assert [line["type"] for line in result.objects()] == ["event", "row"] * 100 + ["summary"]
    assert {row["values"]["calls"] for row in result.objects("row")} == {2}


def test_a_nested_profiler_never_pairs():
    result = kscope_json("multi-trace", "-e", ENTER, "-e", f"{EXIT},trace/-e {ENTER}/untraced/",
                         *CALLS).clean()
    assert pairs(result) == {(ENTER, EXIT): 300}


def test_nothing_pairs_across_lost_events():
    result = kscope_json("multi-trace", "--engine", "ring", "-m", 1, *GETPPID, "--",
                         KNOWN, "syscalls", 300000)
    assert result.summary["lost"] > 0 and "raise -m" in result.stderr
    # A pair that spanned a gap would leave its neighbours' starts replaced.
    assert set(unpaired(result)) <= {"lost"}
    assert sum(pairs(result).values()) <= 300000 - result.summary["lost"] / 2


@each_engine
def test_a_full_table_of_starts_is_reported(engine):
    result = kscope_json("multi-trace", "--engine", engine, "--max-keys", 8,
                         "-e", "syscalls:sys_enter_getppid//key=_tid+0/", "-e", f"{EXIT}//key=ret/",
                         "--", KNOWN, "churn", 1, 50)
    assert unpaired(result) == {"refused": 42, "never_ended": 8}
    assert result.summary["lost"] == 42 and "raise --max-keys" in result.summary["gaps"][0]


def test_sigusr1_tells_what_is_pending():
    with started(WORKLOADS / "timed", "hang", stdin=-1) as target:
        with running("multi-trace", "--engine", "ring", "-p", target.pid, "-e",
                     "syscalls:sys_enter_write", "-e", EXIT) as process:
            print(file=target.stdin, flush=True)
            target.stdout.readline()
            process.send_signal(signal.SIGUSR1)
            assert "0 pairs, 1 starts pending of at most 32768" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert "Starts without a pair: 1 never ended" in finish(process).stdout


def test_text_has_the_columns_and_the_bars():
    stdout = kscope("multi-trace", *GETPPID, "--than", "10s", "--hist", "--perins", "--",
                    KNOWN, "syscalls", 1000).clean().stdout
    _, titles, row, *bars = stdout.splitlines()
    assert titles.split() == ("THREAD comm start => end calls total(us) min(us) p50(us) p95(us) "
                              "p99(us) max(us) than(reqs)").split()
    assert re.fullmatch(r" *\d+ +known +sys_enter_getppid => sys_exit_getppid +1000"
                        r"( +\d+\.\d{3}){6} +0 \( +0%\)", row)
    assert sum(int(re.search(r" us +(\d+) \|#* *\|$", bar)[1]) for bar in bars) == 1000


@pytest.mark.parametrize("words, reason", [
    (["-e", f"{ENTER},{EXIT}"], "-e START -e END"),
    (["-e", ENTER, "-e", f"{EXIT}//untraced/"], "only one -e has a traced event"),
    (["-e", f"{ENTER}//untraced/", "--cycle"], "every event is untraced"),
    (["-e", ENTER, "-e", ENTER], "would pair with itself"),
    (["-e", "raw_syscalls:sys_enter", "-e", ENTER, "-k", "common_pid"], "are one hit"),
    (["-e", EXIT, "-e", "raw_syscalls:sys_exit", "-k", "common_pid"], "are one hit"),
    (["-e", f"{ENTER}//role=2/", "-e", EXIT], "start a pair"),
    (["-e", ENTER, "-e", f"{EXIT}//role=1/"], "end a pair"),
    (["-e", f"{ENTER}//key=pid/", "-e", EXIT], f"{EXIT} has none"),
    (["-e", ENTER, "-e", EXIT, "-k", "pid"], f"-k of {EXIT}"),
    (["-e", ENTER, "-e", EXIT, "-k", "_comm"], "paired by numbers"),
    (["-e", ENTER, "-e", EXIT, "-k", "_tag"], "_tag"),
    (["-e", ENTER, "-e", EXIT, "--than", "1ms", "--lower", "2ms"], "every pair would be printed"),
    (["-e", ENTER, "-e", EXIT, "--than", "1ms", "--only-than", "2ms"], "give one"),
    (["-e", ENTER, "-e", EXIT, "--impl", "dealy"], "delay"),
])
def test_bad_input_is_refused_with_the_reason(words, reason):
    result = kscope("multi-trace", *words, "--", "true")
    assert result.status == 2 and reason in result.stderr


@each_engine
def test_a_hit_that_is_listed_twice_ends_a_pair_before_it_starts_one(engine):
    result = trace(engine, "-e", f"{ENTER}//alias=any/", "-e", FAILING, *CALLS)
    assert pairs(result) == {("any", "bad"): 99}
    result = trace(engine, "-e", f"{ENTER}//alias=in/", "-e", EXIT, "-e", f"{ENTER}//alias=next/",
                   *CALLS)
    assert pairs(result) == {("in", EXIT): 300, (EXIT, "next"): 299}
    raw = "raw_syscalls:sys_enter"
    result = trace(engine, "-e", f"{raw}//alias=any/", "-e", f"{raw}/args[2]&&id>100/alias=late/",
                   "--", KNOWN, "sleeps", 20, 5000)
    assert pairs(result, "total_ns")["any", "late"] >= 19 * 5e6


def test_bpf_declines_listings_whose_order_it_cannot_keep():
    result = kscope("multi-trace", "--engine", "bpf", "-e", "signal:signal_generate",
                    "-e", "signal:signal_generate/sig==10/", "--", "true")
    assert result.status != 0 and "is listed twice" in result.stderr


@each_engine
def test_system_calls_that_pair_by_cpu_draw_a_warning(engine):
    words = ["multi-trace", "--engine", engine, "-e", ENTER, *SLEEP[2:], "--duration", "10ms"]
    assert "add -k common_pid" in kscope(*words).stderr
    assert "add -k common_pid" not in kscope(*words, "-k", "common_pid").stderr


@each_engine
def test_starts_without_any_pair_suggest_keys(engine):
    words = ["multi-trace", "--engine", engine]
    result = kscope(*words, "-e", f"{ENTER}//key=1/", "-e", f"{EXIT}//key=2/", *CALLS)
    assert "no start found its end; the key must" in result.stderr
    result = kscope(*words, "-e", "sched:sched_wakeup//key=-5/", "-e",
                    "sched:sched_switch//key=next_pid/", "--", KNOWN, "pingpong", 100)
    assert "key=next_pid, or use rundelay" in result.stderr
