# SPDX-License-Identifier: GPL-2.0-only
"""kmemleak on every form of new, on other allocators, behind wrappers and on single threads."""

import functools
import os
import platform
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from harness import ROOT, finish, kscope_json, running, started, wait_until
from test_uprobes import compile_c

ROUNDS = 5
SIZES = {"by_malloc": 10, "by_calloc": 20, "by_realloc": 30000, "by_new": 40, "by_array": 50,
         "by_nothrow": 60, "by_nothrow_array": 70, "by_aligned": 128, "by_aligned_array": 192,
         "by_aligned_nothrow": 256, "by_aligned_nothrow_array": 320, "by_own": 9000,
         "by_own_too": 90, "after_throw": 100}
if platform.machine() == "x86_64":
    SIZES["by_posix_memalign"] = 80
BUILDS = {
    "glibc": [],
    "jemalloc": ["-DJEMALLOC", "-ljemalloc"],
    "tcmalloc": ["-DTCMALLOC", "-ltcmalloc_minimal"],
    "static-glibc": ["-static"],
    "static-jemalloc": ["-DJEMALLOC", "-l:libjemalloc_pic.a"],
    "static-tcmalloc": ["-DTCMALLOC", "-l:libtcmalloc_minimal.a"],
}


def wide(*values):
    return pytest.param(*values, marks=pytest.mark.wide)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @functools.cache
    def build(name):
        program = tmp_path_factory.mktemp(name) / "leaker"
        subprocess.run(["g++", "-std=c++17", "-O1", "-fno-builtin", "-fno-allocation-dce",
                        ROOT / "tests/workloads/allocators.cc", "-o", program, *BUILDS[name]],
                       check=True)
        return program
    return build


def leaks(result):
    return [row for row in result.objects("row") if row["table"] == "kmemleak"]


def check(result, runs=1):
    """The functions that leak nothing must not show."""
    found = Counter()
    for row in leaks(result):
        names = [frame.get("symbol") for frame in row["stack"]]
        step = next((name for name in names if name in (*SIZES, "pairs", "throws")), None)
        # The allocator's own tables and the unwinder's, which are made at the first throw.
        if step and not (step == "throws" and names.index(step) > 2):
            found[step] += row["values"]["bytes"]
    assert found == {name: runs * ROUNDS * size for name, size in SIZES.items()}
    assert result.status == 0
    assert [gap for gap in result.summary["gaps"] if "alloc" in gap and "memalign" not in gap] == []


@pytest.mark.parametrize("build", ["glibc", "jemalloc", "tcmalloc", wide("static-glibc"),
                                   wide("static-jemalloc"), wide("static-tcmalloc")])
def test_every_way_to_allocate_is_seen_and_every_way_to_free(built, build):
    result = kscope_json("kmemleak", "-g", "--", built(build))
    check(result)
    stats = result.objects("row")[0]["values"]
    assert (stats["unknown_frees"], stats["replaced"]) == (0, 0)


@pytest.mark.parametrize("build", [wide("jemalloc"), wide("tcmalloc")])
def test_a_running_process(built, build):
    with started(built(build), "wait", stdin=subprocess.PIPE) as target:
        assert target.stdout.readline() == "ready\n"
        with running("kmemleak", "-g", "--format", "json", "-p", target.pid) as tool:
            finish(target, "\n")
            check(finish(tool))


@pytest.mark.parametrize("build, script, runs", [
    ("tcmalloc", "exec {}", 1),
    ("jemalloc", "cd $(dirname {0}); ./leaker & timeout 100 {0}; wait; {0}; true", 3),
    ("glibc", "LD_PRELOAD=libjemalloc.so.2 exec sh -c {}", 1),
    wide("glibc", "exec env LD_PRELOAD=libtcmalloc_minimal.so.4 {}", 1),
    wide("static-tcmalloc", "{0}; {0}", 2),
    wide("static-glibc", "exec {}", 1),
])
def test_a_wrapper_hides_no_allocator(built, tmp_path, build, script, runs):
    (tmp_path / "run").write_text(f"#!/bin/sh\n{script.format(built(build))}\n")
    (tmp_path / "run").chmod(0o755)
    check(kscope_json("kmemleak", "-g", "--", tmp_path / "run"), runs)


def test_programs_that_have_ended_hold_no_descriptors():
    run = "LD_PRELOAD=libjemalloc.so.2 /bin/true"
    script = f"for round in 1 2 3; do {run}; {run}; {run}; echo; read line; done"
    with running("kmemleak", "--format", "json", "--", "sh", "-c", script,
                 stdin=subprocess.PIPE) as tool:
        descriptors = f"/proc/{tool.pid}/fd"
        assert tool.stderr.readline() == "\n"
        before = len(os.listdir(descriptors))
        for _ in range(2):
            print(file=tool.stdin, flush=True)
            assert tool.stderr.readline() == "\n"
        # kscope has several more open for a moment, whenever it looks at a program.
        wait_until(lambda: len(os.listdir(descriptors)) <= before + 2, "descriptors to be closed")
        assert finish(tool, "\n").status == 0


def test_what_a_wrapper_had_before_its_exec_is_no_leak():
    result = kscope_json("kmemleak", "--", "sh", "-c", "a=b; exec /bin/true").clean()
    stats = result.objects("row")[0]["values"]
    assert stats["allocs"] > stats["frees"] and leaks(result) == []


def test_a_wrapper_keeps_its_signals_and_status_and_its_children_outlive_the_run():
    script = "trap 'echo caught' USR1; kill -USR1 $$; sleep 1000 >&- 2>&- & echo $!; exit 7"
    result = kscope_json("kmemleak", "--", "sh", "-c", script)
    caught, child = result.stderr.split()
    try:
        assert (result.status, caught) == (7, "caught")
        assert "TracerPid:\t0\n" in Path(f"/proc/{child}/status").read_text()
    finally:
        os.kill(int(child), 9)


def test_an_allocator_that_comes_too_late_is_a_gap(built):
    with started("sh", "-c", f"echo; read line; exec {built('jemalloc')} wait",
                 stdin=subprocess.PIPE) as target:
        target.stdout.readline()
        with running("kmemleak", "-p", target.pid) as tool:
            print(file=target.stdin, flush=True)
            assert any("libjemalloc.so.2, which may not be" in line for line in tool.stderr)


@pytest.mark.parametrize("option", ["-t", "--no-inherit -p"])
def test_what_another_thread_frees_is_no_leak(option):
    script = """if True:
        import ctypes, os, threading
        libc = ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p
        def other():
            libc.malloc(70_000_000)
            for block in blocks[1:]:
                libc.free(ctypes.c_void_p(block))
        print(flush=True), input()
        blocks = [libc.malloc(10_000_000) for _ in range(4)]
        thread = threading.Thread(target=other)
        thread.start(), thread.join(), os._exit(0)"""
    with started(sys.executable, "-c", script, stdin=subprocess.PIPE) as target:
        target.stdout.readline()
        with running("kmemleak", "--format", "json", *option.split(), target.pid) as tool:
            finish(target, "\n")
            [row] = leaks(finish(tool).clean())
    assert row["values"]["bytes"] // 10_000_000 == 1


def test_a_malloc_that_jumps_to_libcs_counts_once(tmp_path):
    program = compile_c(tmp_path / "forwards", """
        void *__libc_malloc(unsigned long), *volatile kept;
        void __libc_free(void *);
        __attribute__((noipa)) void *malloc(unsigned long n) { return __libc_malloc(n); }
        __attribute__((noipa)) void free(void *block) { __libc_free(block); }
        int main(void) {
            for (int i = 0; i < 10; i++) { kept = malloc(100); free(kept); kept = malloc(7); }
        }""", flags=["-O2", "-fno-builtin"])
    result = kscope_json("kmemleak", "--", program).clean()
    assert [row["values"] for row in leaks(result)] == [{"bytes": 70, "objects": 10}]


def test_a_calloc_that_jumps_to_memset_is_seen_to_return(tmp_path):
    program = compile_c(tmp_path / "clears", """
        void *memset(void *, int, unsigned long), *volatile kept;
        static char arena[1 << 16], *top = arena;
        __attribute__((noipa)) void *malloc(unsigned long n) { return (top += n) - n; }
        __attribute__((noipa)) void *calloc(unsigned long count, unsigned long n) {
            return memset(malloc(count * n), 0, count * n);
        }
        __attribute__((noipa)) void free(void *block) { }
        int main(void) {
            for (int i = 0; i < 10; i++) { kept = calloc(4, 16); free(kept); kept = calloc(2, 16); }
        }""", flags=["-O2", "-fno-builtin"])
    result = kscope_json("kmemleak", "--", program).clean()
    assert [row["values"] for row in leaks(result)] == [{"bytes": 320, "objects": 10}]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="elsewhere the entry stays in place")
@pytest.mark.parametrize("method, part, moves", [
    ("dwarf", "other", True), ("fp", "other", False), ("dwarf", "__rseq_cs", False)])
def test_an_entry_is_probed_past_its_start_only_where_that_is_safe(tmp_path, method, part, moves):
    program = compile_c(tmp_path / "late", f'__attribute__((section("{part}"))) int mark;' + """
        static char arena[4096], *top = arena;
        __attribute__((noipa)) void *refuse(void) { return 0; }
        __attribute__((noipa)) void *malloc(unsigned long n) {
            return n > 100 ? refuse() : (top += n);
        }
        __attribute__((noipa)) void free(void *block) { }
        void *volatile kept;
        __attribute__((noipa)) void leaky(void) { kept = malloc(48); kept = malloc(200); }
        int main(void) { leaky(); return 0; }
        """, flags=["-O2", "-fno-builtin", "-fcf-protection", "-fno-omit-frame-pointer"])
    [row] = leaks(kscope_json("kmemleak", "-g", f"--user-callchain={method}", "--", program))
    assert row["values"] == {"bytes": 48, "objects": 1}
    assert (row["stack"][0]["symbol"], row["stack"][0]["offset"] > 0) == ("malloc", moves)
    if method == "dwarf":
        assert [frame["symbol"] for frame in row["stack"][1:3]] == ["leaky", "main"]
