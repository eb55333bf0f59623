# SPDX-License-Identifier: GPL-2.0-only
"""User stacks as profile reports them, of programs whose stacks are known."""

import os
import platform
import re
import subprocess
from collections import Counter

import pytest

from harness import KNOWN, WORKLOADS, kscope_json

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="it has x86 code")

PRELUDE = """
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#define APART __attribute__((noipa))
APART int calls(void) { for (int i = 0; i < 10; i++) getppid(); return 0; }
"""
GO_PROGRAM = """
package main

var sink int

//go:noinline
func spin() {
    for i := 0; i < 300000000; i++ {
        sink += i
    }
}

//go:noinline
func descend(depth int) {
    if depth > 1 {
        descend(depth - 1)
    } else {
        spin()
    }
}

func main() { descend(10) }
"""


def profile(*words):
    result = kscope_json("profile", "-g", "--no-kernel-callchain", *words)
    stacks = [[frame["symbol"] for frame in event["stack"]]
              for event in result.objects("event") if "stack" in event]
    return stacks, result


def share(stacks, condition):
    return sum(map(condition, stacks)) / len(stacks)


@pytest.mark.alone
def test_a_burn_has_all_its_frames_and_its_known_split():
    stacks, result = profile("-F", 1999, "--", KNOWN, "burn", 1000, 40)
    result.clean()
    assert share(stacks, lambda stack: "main" in stack and stack.count("descend") == 40) >= 0.98
    leaves = Counter(stack[0] for stack in stacks)
    assert leaves["hot"] / (leaves["hot"] + leaves["warm"]) == pytest.approx(0.75, abs=0.04)
    assert result.summary["cut_stacks"] <= len(stacks) / 100


@pytest.mark.alone
@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_frame_pointers_serve_where_there_is_no_cfi(method):
    with_frame_pointers = WORKLOADS / "frames-no-cfi"
    stacks, _ = profile(f"--user-callchain={method}", "-N", 300, "--", with_frame_pointers,
                        "generated")
    expected = ["spin", "generated", "main"]
    assert share(stacks, lambda stack: stack[:1] + stack[2:4] == expected) >= 0.95


def test_a_static_programs_signal_handler_leads_to_what_it_interrupted():
    stacks, _ = profile("-N", 300, "--", WORKLOADS / "frames-static", "signal")
    handling = [stack[stack.index("handler"):] for stack in stacks if "handler" in stack]
    assert len(handling) > 100
    for stack in handling:
        assert stack[2:5] == ["kill", "use_signal", "main"]


def test_a_small_copy_marks_and_counts_the_stacks_that_it_cuts():
    stacks, result = profile("--user-callchain=dwarf,512", "--", KNOWN, "burn", 200, 40)
    cut = [stack for stack in stacks if stack[-1] == "[truncated]"]
    deep = [stack for stack in stacks if stack[0] in ("hot", "warm")]
    assert len(deep) > 100
    for stack in deep:
        assert set(stack[1:-1]) == {"descend"} and stack[-1] == "[truncated]"
    assert result.summary["cut_stacks"] == len(cut)
    assert f"{len(cut)} of {result.summary['stacks']} stacks" in result.stderr
    assert "(give --user-callchain=dwarf,65528)" in result.stderr


def traced(source, tmp_path, *words, compiler=("cc",)):
    """The stack of each getppid() of a program."""
    subprocess.run([*compiler, "-O2", "-w", "-x", "c", "-", "-o", tmp_path / "program"],
                   input=PRELUDE + source, text=True, check=True)
    result = kscope_json("trace", "-e", "syscalls:sys_enter_getppid", "-g",
                         "--no-kernel-callchain", *words, "--", tmp_path / "program")
    return [[frame["symbol"] for frame in event["stack"]]
            for event in result.objects("event")], result


@x86_only
def test_stacks_lead_through_musl_which_has_neither_cfi_nor_frame_pointers(tmp_path):
    stacks, result = traced("""
        int compare(const void *a, const void *b) { return getppid() + 1; }
        APART void *sort(void *unused) { int two[2]; qsort(two, 2, 4, compare); return 0; }
        int main(void) {
            pthread_t thread;
            sort(0);
            pthread_create(&thread, 0, sort, 0);
            return pthread_join(thread, 0) + 1;
        }""", tmp_path, "--user-callchain=dwarf", compiler=["musl-gcc"])
    named = {tuple(name for name in stack if name not in ("Unknown", "qsort", "qsort_r"))
             for stack in stacks}
    assert named == {("getppid", "compare", "sort", "main"), ("getppid", "compare", "sort")}
    assert result.summary["cut_stacks"] == 0


DEEP = """
    APART int deep(int n) {
        volatile char room[%d] = {};
        return (n ? deep(n - 1) : calls()) + *room; }
    int main(void) { return deep(%d) * 0; }"""


@pytest.mark.parametrize("source, option, flags, advice", [
    (DEEP % (1000, 100), "dwarf,65528", [], ": deeper than the largest copy"),
    (DEEP % (1, 4200), "dwarf", [], ": of more frames than kscope keeps"),
    (DEEP % (1, 1200), "fp", ["-fno-omit-frame-pointer"], "kernel.perf_event_max_stack"),
    ("""void handle(int number) { calls(); }
        int main(void) {
            static char room[1 << 16];
            sigaltstack(&(stack_t){ room, 0, sizeof(room) }, 0);
            sigaction(SIGUSR1,
                      &(struct sigaction){ .sa_handler = handle, .sa_flags = SA_ONSTACK }, 0);
            raise(SIGUSR1);
        }""", "dwarf,32000", [], "another stack|had switched stacks"),
    pytest.param(r"""asm("opaque: xor %ebp, %ebp; and $-32, %rsp; call calls;"
                         "mov $231, %eax; xor %edi, %edi; syscall; hlt");
        int main(void) { return opaque() + 1; }""", "dwarf", [],
                 r"without unwind tables \(install .*\), as in /.*/program$", marks=x86_only),
], ids=["largest-copy", "frames", "kernel-limit", "switched", "no-cfi"])
def test_the_advice_on_cut_stacks_fits_the_cause(source, option, flags, advice, tmp_path):
    stacks, result = traced(source, tmp_path, f"--user-callchain={option}",
                            compiler=["cc", *flags])
    assert [stack[-1] for stack in stacks] == ["[truncated]"] * 10
    [gap] = [gap for gap in result.summary["gaps"] if "[truncated]" in gap]
    assert re.search(advice, gap) and "--user-callchain" not in gap


@pytest.mark.parametrize("linking", ["", pytest.param("-w", marks=pytest.mark.wide)])
def test_a_goroutine_ends_at_its_first_frame(linking, tmp_path):
    (tmp_path / "deep.go").write_text(GO_PROGRAM)
    subprocess.run(["go", "build", f"-ldflags={linking}", "deep.go"], cwd=tmp_path, check=True,
                   env={**os.environ, "GOCACHE": str(tmp_path / "cache")})
    stacks, _ = profile("--", tmp_path / "deep")
    spinning = [[name.removesuffix(".abi0") for name in stack]
                for stack in stacks if stack[:1] == ["main.spin"]]
    expected = ["main.spin", *["main.descend"] * 10, "main.main", "runtime.main", "runtime.goexit"]
    assert share(spinning, lambda stack: stack == expected) >= 0.98


def test_nothing_left_on_the_stack_of_gos_scheduler_is_taken_for_a_caller(tmp_path):
    (tmp_path / "yield.go").write_text("""package main
        import "runtime"
        func main() { for i := 0; i < 3000000; i++ { go func() {}(); runtime.Gosched() } }""")
    subprocess.run(["go", "build", "yield.go"], cwd=tmp_path, check=True,
                   env={**os.environ, "GOCACHE": str(tmp_path / "cache")})
    stacks, _ = profile("--", tmp_path / "yield")
    callers = [stack[stack.index("runtime.mcall") + 1:] for stack in stacks
               if "runtime.mcall" in stack[1:]]
    assert len(callers) > 20 and not any(callers)
