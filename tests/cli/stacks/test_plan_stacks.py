# SPDX-License-Identifier: GPL-2.0-only
"""top, num-dist and stat split their rows by stack, and both engines find the same stacks."""

import re
import shutil
import signal
import subprocess
from collections import Counter

import pytest
from harness import (ENGINES, GETPPID, KNOWN, WORKLOADS, finish, kscope, kscope_json, running,
                     started)

FRAMED = str(WORKLOADS / "framed")
GETPPID_EVENT = "syscalls:sys_enter_getppid"
ANY_CALL = f"raw_syscalls:sys_enter/id=={GETPPID}/"
BY_FRAME_POINTERS = "--user-callchain=fp"

both_methods = pytest.mark.parametrize("method", [[], [BY_FRAME_POINTERS, "--no-kernel-callchain"]],
                                       ids=["whole", "fp"])
both_engines = pytest.mark.parametrize("engine", ENGINES)


def profile(engine, *words, profiler="top"):
    result = kscope_json(profiler, "--engine", engine, *words)
    assert result.status == 0, result.stderr
    assert result.summary["engine"] == engine
    return result


def names(item):
    """Up to main: libc has no frame pointers."""
    symbols = [frame["symbol"] for frame in item.get("stack", [])]
    return tuple(symbols[:symbols.index("main") + 1] if "main" in symbols else symbols)


def hits(result, column=None):
    totals = Counter()
    for row in result.objects("row"):
        totals[names(row)] += row["values"][column] if column else sum(row["values"].values())
    return totals


def folded(path):
    return Counter({stack: int(weight) for stack, weight
                    in (line.rsplit(" ", 1) for line in path.read_text().splitlines())})


def weight_under(stacks, function):
    return sum(weight for stack, weight in stacks.items() if f";{function};" in stack)


PATHS = {("hit", "often", "main"): 300000, ("hit", "seldom", "main"): 100000}


@both_engines
def test_each_caller_has_its_exact_count_over_many_intervals(engine):
    result = profile(engine, "-e", GETPPID_EVENT, "-g", "-i", 20, "--", FRAMED, "paths", 30000)
    assert hits(result) == {stack: count // 10 for stack, count in PATHS.items()}
    assert result.summary["lost"] == 0


@both_engines
@both_methods
def test_no_two_of_many_stacks_are_merged(engine, method):
    result = profile(engine, "-e", GETPPID_EVENT, "-g", *method, "-m", 4096, "--", FRAMED, "tree",
                     12)
    assert Counter(hits(result).values()) == {1: 4096}


@both_engines
def test_stacks_beyond_the_table_are_counted_as_lost(engine):
    result = profile(engine, "-e", GETPPID_EVENT, "-g", "-i", 0, "--max-keys", 100, "--", FRAMED,
                     "tree", 10)
    assert (sum(hits(result).values()), result.summary["lost"]) == (100, 924)


def with_a_full_ring(*words):
    with started("sh", "-c", f"read go; exec {FRAMED} tree 10", stdin=subprocess.PIPE) as target, \
            running("top", "--format", "json", "--engine", "bpf", "-e", GETPPID_EVENT, "-g",
                    "-m", 4, *words, "-p", target.pid) as top:
        top.send_signal(signal.SIGSTOP)
        finish(target, "go\n")
        top.send_signal(signal.SIGCONT)
        return finish(top)


def test_stacks_that_find_the_ring_full_are_counted_as_lost():
    result = with_a_full_ring(BY_FRAME_POINTERS)
    assert 0 < result.summary["lost"] == 1024 - sum(hits(result).values())
    assert "full ring" in result.stderr


def test_whole_stacks_are_cut_before_their_hits_are_lost():
    result = with_a_full_ring()
    assert (result.summary["lost"], sum(hits(result).values())) == (0, 1024)
    assert 1000 < result.summary["cut_stacks"] < 1024 and "(raise -m)" in result.stderr


@pytest.mark.alone
def test_the_room_for_stacks_is_reused_in_each_interval():
    script = f"for i in 1 2 3 4 5 6; do {FRAMED} tree 5; sleep 0.3; done"
    result = profile("bpf", "-e", GETPPID_EVENT, "-g", "-i", 50, "--max-keys", 70, "--", "sh", "-c",
                     script)
    assert sum(count for stack, count in hits(result).items() if "hit" in stack) == 6 * 32


@pytest.mark.parametrize("words", [
    ("-e", ANY_CALL, "-g"),
    ("-e", ANY_CALL, "-g", "--user-callchain"),
    ("-e", ANY_CALL, "-g", BY_FRAME_POINTERS),
    ("-e", ANY_CALL, "-g", "--user-callchain", "--no-kernel-callchain"),
    ("-e", f"{GETPPID_EVENT}//max-stack=2/,syscalls:sys_exit_getppid"),
    ("-e", f'uprobe:keep_frame@"{FRAMED}"', "-g", "--user-callchain=fp", "--no-inherit"),
], ids=["kernel", "both", "both by fp", "user", "only one event", "uprobe"])
def test_the_engines_find_the_same_stacks(words):
    def stacks(engine):
        """The kernel adds this frame while a tracepoint has several users."""
        totals = Counter()
        for stack, count in hits(profile(engine, *words, "--", FRAMED, "paths", 30)).items():
            totals[tuple(name for name in stack if not name.startswith("__traceiter"))] += count
        return totals

    ring = stacks("ring")
    assert any(ring) and ring == stacks("bpf")


@both_engines
@pytest.mark.parametrize("depth", [2, 9])
def test_max_stack_limits_both_halves_together(engine, depth):
    result = profile(engine, "-e", f"{ANY_CALL}max-stack={depth}/", "--user-callchain", "--",
                     FRAMED, "deep", 20)
    row, = result.objects("row")
    assert len(row["stack"]) == depth and ("hit" in names(row)) == (depth == 9)


@both_engines
def test_a_sleep_has_the_schedulers_frames_and_none_of_bpf(engine):
    result = profile(engine, "-e", "sched:sched_switch/prev_state==1/", "-g", "--", KNOWN, "sleeps",
                     20, 1000)
    stack, count = hits(result).most_common(1)[0]
    assert count >= 10 and "do_nanosleep" in stack
    assert not [name for name in stack if "bpf" in name]


@both_engines
def test_a_stack_deeper_than_the_kernel_walks_is_marked(engine):
    result = profile(engine, "-e", GETPPID_EVENT, "-g", BY_FRAME_POINTERS, "--no-kernel-callchain",
                     "--", FRAMED, "deep", 200)
    assert hits(result) == {("hit",) + 126 * ("descend",) + ("[truncated]",): 1}


@both_engines
@both_methods
def test_programs_at_the_same_addresses_keep_their_own_names(engine, method, tmp_path):
    """Both have exited, and the first was replaced by an exec, before the only report."""
    twin = str(tmp_path / "twin")
    shutil.copy(FRAMED, twin)
    script = f"{FRAMED} paths 3; exec {FRAMED} exec {twin}"
    result = profile(engine, "-e", GETPPID_EVENT, "-g", *method, "-i", 0, "--", "setarch", "-R",
                     "sh", "-c", script)
    found = Counter()
    for row in result.objects("row"):
        if names(row)[0] == "hit":
            found[row["stack"][1]["symbol"], row["stack"][1]["module"]] += sum(
                row["values"].values())
    assert found == {("often", FRAMED): 3, ("seldom", FRAMED): 1, ("before_exec", FRAMED): 1,
                     ("often", twin): 3, ("seldom", twin): 1}


def test_perfs_copies_are_left_to_the_ring_engine():
    result = kscope_json("top", "-v", "-e", GETPPID_EVENT, "-g", "--user-callchain=dwarf,32000",
                         "--", KNOWN, "syscalls", 10)
    assert result.summary["engine"] == "ring" and re.search("cop(y|ies)", result.stderr)
    assert sum(count for stack, count in hits(result).items() if "getppid_loop" in stack
               or "syscalls" in stack) == 10


def test_text_shows_each_stack_under_its_row():
    text = kscope("top", "-e", GETPPID_EVENT, "-g", "-i", 0, "--", FRAMED, "paths", 30).stdout
    assert re.search(r" 30  framed\n.* hit\+.*\n.* often\+(?s:.*)"
                     r" 10  framed\n.* hit\+.*\n.* seldom\+", text)


@both_engines
def test_num_dist_has_a_row_for_each_stack(engine):
    result = profile(engine, "-e", f"{GETPPID_EVENT}//num=7/stack/", "--", FRAMED, "paths", 30000,
                     profiler="num-dist")
    assert hits(result, "total") == {stack: 7 * count // 10 for stack, count in PATHS.items()}


def test_with_than_the_stack_goes_with_each_event():
    result = profile("ring", "-e", f"{GETPPID_EVENT}//num=7/", "-g", "--than", 6, "--", FRAMED,
                     "paths", 3, profiler="num-dist")
    assert [names(event)[1] for event in result.objects("event")] == 3 * ["often"] + ["seldom"]
    assert hits(result, "calls") == {(): 4}


@both_engines
@pytest.mark.parametrize("profiler, attributes, weight", [
    ("top", "//top-add=2/top-by=5/", 5), ("num-dist", "//num=7/", 1), ("stat", "", 1)])
def test_exports_are_weighted_by_the_leading_column(engine, profiler, attributes, weight, tmp_path):
    path = tmp_path / "stacks.folded"
    profile(engine, "-e", GETPPID_EVENT + attributes, "--export", path, "--", FRAMED, "paths", 30,
            profiler=profiler)
    stacks = folded(path)
    assert weight_under(stacks, "often") == 3 * weight_under(stacks, "seldom") == 30 * weight


def test_stat_with_stacks_and_no_export_points_to_top():
    result = kscope("stat", "-e", GETPPID_EVENT, "-g", "--", "true")
    assert result.status == 2 and "top -g" in result.stderr


def test_a_heat_map_has_each_number_in_time_order(tmp_path):
    result = kscope_json("num-dist", "-e", "syscalls:sys_enter_write/fd>2/num=count/", "--heatmap",
                         tmp_path / "size", "--", KNOWN, "pingpong", 50).clean()
    lines, picture = (tmp_path / f"size-sys_enter_write.{suffix}" for suffix in ("lat", "svg"))
    times, numbers = zip(*(map(int, line.split()) for line in lines.read_text().splitlines()))
    assert numbers == 100 * (1,) and list(times) == sorted(times)
    assert "<svg" in picture.read_text()
    assert result.summary["files"] == [str(lines), str(picture)]


def test_an_unwritable_heat_map_is_refused_before_the_run(tmp_path):
    result = kscope("num-dist", "-e", f"{GETPPID_EVENT}//num=1/", "--heatmap", tmp_path / "no/map",
                    "--", "touch", tmp_path / "ran")
    assert result.status and "no/map" in result.stderr and not (tmp_path / "ran").exists()
