# SPDX-License-Identifier: GPL-2.0-only
"""Leaks of programs whose allocations are known."""

import contextlib
import os
import platform
import re
import signal
import subprocess
from collections import Counter

import pytest

from harness import KNOWN, WORKLOADS, finish, kscope, kscope_json, running, started

HEAP = str(WORKLOADS / "heap")
POOL_FREE = ["--free", f'uprobe:pool_given@"{HEAP}"']
POOL = ["--alloc", f'uprobe:pool_taken@"{HEAP}"//ptr=arg1/size=arg2/', *POOL_FREE]


def rows(result, table="kmemleak"):
    return [row for row in result.objects("row") if row["table"] == table]


def values(result, table="kmemleak"):
    return [row["values"] for row in rows(result, table)]


def by_caller(result):
    """(bytes, objects), by the innermost function of the workload."""
    sizes, counts = Counter(), Counter()
    for row in rows(result):
        name = next(frame["symbol"] for frame in row["stack"]
                    if frame["module"].startswith(str(WORKLOADS.resolve())))
        sizes[name] += row["values"]["bytes"]
        counts[name] += row["values"]["objects"]
    return {name: (sizes[name], counts[name]) for name in sizes}


@contextlib.contextmanager
def attached(mode, count, *options):
    """A waiting workload, and kscope on it."""
    with started(HEAP, mode, count, stdin=subprocess.PIPE) as target:
        assert target.stdout.readline() == "ready\n"
        with running("kmemleak", "--format", "json", *options, "-p", target.pid) as tool:
            yield target, tool


def test_known_leaks_have_whole_stacks_and_export_by_bytes(tmp_path):
    # The ring holds the whole run, however late kscope is to read it.
    result = kscope_json("kmemleak", "-g", "--export", tmp_path / "leaks.folded", "--",
                         KNOWN, "leaks", 100).clean()
    [row] = rows(result)
    names = [frame["symbol"] for frame in row["stack"]]
    assert row["values"] == {"bytes": 100_000, "objects": 100}
    assert (names[:4], names[-1]) == (["malloc", "leaky", "leaks", "main"], "_start")
    assert values(result, "stats") == \
        [{"allocs": 1100, "frees": 1000, "unknown_frees": 0, "replaced": 0}]
    assert re.fullmatch(r"known;_start;.*;leaky;malloc 100000\n",
                        (tmp_path / "leaks.folded").read_text())


@pytest.mark.skipif(platform.machine() != "x86_64", reason="posix_memalign needs the decoder")
def test_each_function_of_the_family_counts_once_and_failures_not_at_all():
    with attached("family", 20, "-g") as (target, tool):
        finish(target, "\n")
        result = finish(tool).clean()
    sizes = {"by_malloc": 11, "by_calloc": 21, "by_realloc_of_null": 31, "by_realloc": 4100,
             "by_reallocarray": 51, "by_memalign": 61, "by_aligned_alloc": 72, "by_valloc": 81,
             "by_pvalloc": 91, "by_posix_memalign": 101, "by_small_posix_memalign": 111,
             "by_strdup": 5, "before_failed_realloc": 121}
    assert by_caller(result) == {name: (20 * size, 20) for name, size in sizes.items()}
    assert values(result, "stats") == \
        [{"allocs": 20 * 16, "frees": 20 * 3, "unknown_frees": 0, "replaced": 0}]
    assert {row["stack"][-1]["symbol"] for row in rows(result)} == {"_start"}


def test_blocks_that_threads_pass_around_are_followed():
    with attached("threads", 200, "-g") as (target, tool):
        left = tuple(map(int, finish(target, "\n").stdout.split()))
        result = finish(tool).clean()
    assert by_caller(result)["shuffle"] == left


def test_processes_with_the_same_addresses_are_kept_apart():
    result = kscope_json("kmemleak", "-g", "--comm", "--ptrace", "--", HEAP, "twins", 1)
    assert by_caller(result) == {"by_malloc": (11, 1), "by_calloc": (42, 2)}
    assert rows(result)[-1]["labels"] == {"comms": "heap(11/1)"}
    assert values(result, "stats")[0]["unknown_frees"] == 1


def test_an_allocator_that_replaces_libcs_is_found_and_a_static_stripped_one_explained(tmp_path):
    source = """
        static char arena[4096], *top = arena;
        __attribute__((noipa)) void *malloc(unsigned long size) { return top += size; }
        __attribute__((noipa)) void free(void *block) { }
        void *volatile sink;
        int main() { sink = malloc(48); sink = malloc(16); free(sink); }"""
    program = tmp_path / "own"
    subprocess.run(["gcc", "-O1", "-fno-builtin", "-xc", "-", "-o", program],
                   input=source, text=True, check=True)
    leaks = rows(kscope_json("kmemleak", "-g", "--", program).clean())
    assert [row["values"] for row in leaks if row["stack"][1]["symbol"] == "main"] == \
        [{"bytes": 48, "objects": 1}]

    subprocess.run(["gcc", "-static", "-s", "-xc", "-", "-o", program], input="int main() { }",
                   text=True, check=True)
    result = kscope("kmemleak", "--", program)
    assert result.status == 2 and "name that with --alloc and --free" in result.stderr


def test_sizes_without_stacks_give_one_row_and_null_is_no_leak():
    result = kscope_json("kmemleak", *POOL, "--", HEAP, "pool", 100)
    assert values(result) == [{"bytes": 500, "objects": 50}]
    assert values(result, "stats") == \
        [{"allocs": 100, "frees": 51, "unknown_frees": 1, "replaced": 0}]


def test_without_sizes_the_survivors_are_listed_oldest_first_and_exported(tmp_path):
    result = kscope("kmemleak", "--alloc", f'uprobe:pool_taken@"{HEAP}"//ptr=arg1/stack/',
                    *POOL_FREE, "--flame-graph", tmp_path / "f", "--", HEAP, "pool", 10)
    times = re.findall(r" (\d+\.\d+): uprobe:pool_taken: \(0x",
                       result.stdout.split("KMEMLEAK REPORT: 5\n")[1])
    assert len(times) == 5 and times == sorted(times, key=float)
    assert (tmp_path / "f.folded").read_text().endswith(";pool;pool_taken 5\n")


@pytest.mark.parametrize("age, left", [("1h", []), ("1ns", [{"bytes": 50, "objects": 5}])])
def test_than_keeps_only_older_objects(age, left):
    assert values(kscope_json("kmemleak", *POOL, "--than", age, "--", HEAP, "pool", 10)) == left


@pytest.mark.parametrize("age, young", [("1h", 5), ("1ns", 0)])
def test_than_counts_the_objects_that_it_leaves_out(age, young):
    words = ["kmemleak", *POOL, "--than", age, "--", HEAP, "pool", 10]
    assert kscope_json(*words).objects("row")[0]["values"]["too_young"] == young
    assert re.search(rf"younger than --than\n.* {young}\n", kscope(*words).stdout)


def test_a_full_table_counts_what_it_turns_away():
    result = kscope_json("kmemleak", *POOL, "--max-objects", 32, "--", HEAP, "pool", 100)
    assert values(result) == [{"bytes": 320, "objects": 32}]
    assert result.summary["gaps"] == \
        ["36 allocations found the table of 32 live objects full; raise --max-objects"]


def test_objects_whose_frees_may_be_lost_are_not_called_leaks():
    with attached("pool", 5000, *POOL, "-m", 1) as (target, tool):
        tool.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, tool.pid, os.WSTOPPED)
        finish(target, "\n")
        tool.send_signal(signal.SIGCONT)
        result = finish(tool)
    assert result.summary["lost"] > 0
    assert values(result) == [] and values(result, "lost-track")
    assert any("since events were last lost" in gap for gap in result.summary["gaps"])


def test_intervals_and_sigusr1_show_what_is_live():
    with running("kmemleak", "--format", "json", *POOL, "-i", 20, "--",
                 "sh", "-c", f"{HEAP} pool 10 >/dev/null; exec sleep 100") as tool:
        assert any('"table":"live"' in line and '"bytes":50,' in line for line in tool.stdout)
        tool.send_signal(signal.SIGUSR1)
        assert any(re.search(r"\d allocs and \d frees; [45] objects are kept", line)
                   for line in tool.stderr)
        tool.terminate()
        assert tool.wait() == 0


def test_the_kernels_objects_leak_only_while_their_owner_keeps_them():
    script = ("import os, sys\n"
              "print('ready', flush=True); input()\n"
              "pipes = [os.pipe() for _ in range(50)]\n"
              "for pipe in pipes[:30]: os.close(pipe[0]); os.close(pipe[1])\n"
              "print('done', flush=True); input()")
    with started("/usr/bin/python3", "-c", script, stdin=subprocess.PIPE) as target:
        assert target.stdout.readline() == "ready\n"
        with running("kmemleak", "--format", "json", "--alloc", "kmem:kmalloc", "--free",
                     "kmem:kfree", "-g", "--no-user-callchain", "-p", target.pid) as tool:
            print(file=target.stdin, flush=True)
            assert target.stdout.readline() == "done\n"
            tool.terminate()
            result = finish(tool)
    # Each pipe has its structure and its ring of buffers.
    assert sum(row["values"]["objects"] for row in rows(result)
               if row["stack"][1]["symbol"] == "alloc_pipe_info") == 2 * 20


@pytest.mark.parametrize("words, message", [
    ([], "name a process"),
    (["--alloc", "kmem:kmalloc"], "--alloc and --free go together"),
    (["--alloc", "kmem:kmaloc", "--free", "kmem:kfree"], "did you mean kmem:kmalloc?"),
    (["--alloc", "kmem:mm_page_alloc", "--free", "kmem:kfree"], "kmem:mm_page_alloc//ptr=EXPR/"),
    (["--alloc", "kmem:kmalloc//size=_comm/", "--free", "kmem:kfree"], "is text"),
    (["--alloc", "kmem:kmalloc", "--free", "kmem:kfree//ptr=prt/"], "--free: ptr= of kmem:kfree"),
])
def test_bad_input_is_explained(words, message):
    result = kscope("kmemleak", *words)
    assert result.status == 2 and message in result.stderr
