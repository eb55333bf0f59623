# SPDX-License-Identifier: GPL-2.0-only
"""calls, uprobe:, uretprobe: and usdt: count the same, however a program was built."""

import subprocess

import pytest

from harness import finish, kscope_json, running, started
from test_calls import addresses, hits, rows

MAIN = r"""
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/sdt.h>
    #ifdef __clang__
    #define KEPT __attribute__((noinline, used))
    #else
    #define KEPT __attribute__((noipa))
    #endif
    volatile int sink, zero;
    int leaf(int), twin(int), twin_too(int), forwards(int (*)(int));
    KEPT int tail(int n) { return leaf(n); }
    KEPT long parses(const char *text) { return strtol(text, NULL, 10); }
    KEPT int drain(volatile int *left) { do --*left; while (*left > 0); return *left + 7; }
    __attribute__((cold)) KEPT void rare(void) { sink++; }
    KEPT int chilly(int n) { if (__builtin_expect(n % 4 == 0, 0)) { rare(); return 0; } return 1; }
    KEPT int switches(int n) {
        switch (n % 5) {
        case 0: sink = 9; return 1;
        case 1: sink += 3; return 2;
        case 2: sink ^= n; return 3;
        case 3: rare(); return 4;
        case 4: return leaf(4);
        }
        return 0;
    }
    KEPT int marks(int n) { STAP_PROBE2(test, mark, n, sink); return n; }
    int main(void) {
        static char text[] = "42";
        long sum = 0;
        puts("ready");
        fflush(stdout);
        getchar();
        for (int n = zero; n < 20; n++) {
            volatile int left = 5;
            sum += tail(n) + leaf(n) + parses(text) + drain(&left) + chilly(n) + switches(n);
            sum += marks(n) + twin(n) + twin_too(n) + twin_too(n + 1) + forwards(marks);
        }
        return sum == 0;
    }
    """
OTHER = MAIN[:MAIN.index("volatile int sink")] + """
    extern volatile int sink;
    KEPT int leaf(int n) { sink = n; return n + 1; }
    KEPT int twin(int n) { return n * 77; }
    KEPT int twin_too(int n) { return n * 77; }
    KEPT int forwards(int (*function)(int)) { return function(2); }
    """
CALLS = {"tail": 20, "leaf": 44, "parses": 20, "drain": 20, "chilly": 20, "switches": 20,
         "forwards": 20}
SUMS = {"forwards": 40, "tail": 210, "leaf": 440, "parses": 840, "drain": 140, "chilly": 15,
        "switches": 60}

SECTIONS = ["-ffunction-sections", "-Wl,--gc-sections"]
OPTIONS = {
    "pie": ["-fPIE", "-pie"],
    "fixed": ["-fno-pic", "-no-pie"],
    "static": ["-static"],
    "static-pie": ["-fPIE", "-static-pie"],
    "unoptimised": ["-O0"],
    "small": ["-Os", "-fno-asynchronous-unwind-tables"],
    "lto": ["-flto", "-O3"],
    "folded": [*SECTIONS, "-Wl,--icf=all"],
    "sections": [*SECTIONS, "-fno-plt", "-Wl,-z,now"],
    "hardened": ["-fcf-protection=full", "-fstack-protector-all", "-fpatchable-function-entry=5"],
    "separate": ["-Wl,-z,separate-code", "-Wl,-z,max-page-size=0x200000"],
    "joined": ["-Wl,-z,noseparate-code"],
    "library": [],
}
# The rest are refused by the linker, or lack a plug-in.
IMPOSSIBLE = {("bfd", "folded"), ("gold", "static-pie"), ("gold", "separate"), ("gold", "joined")}
QUICK = {("gcc", "bfd", "static"), ("clang", "lld", "folded"), ("gcc", "mold", "library")}
BUILDS = [pytest.param(compiler, linker, option,
                       marks=() if (compiler, linker, option) in QUICK else pytest.mark.wide)
          for compiler in ("gcc", "clang") for linker in ("bfd", "gold", "lld", "mold")
          for option in OPTIONS
          if (linker, option) not in IMPOSSIBLE
          and (compiler, linker, option) != ("gcc", "lld", "lto")]


def build(directory, compiler, linker, option):
    """The program, and the file that has `leaf`."""
    command = [compiler, "-O2", f"-fuse-ld={linker}", *OPTIONS[option]]
    program, other = directory / "program", directory / "other.c"
    (directory / "main.c").write_text(MAIN)
    other.write_text(OTHER)
    if option == "library":
        subprocess.run([*command, "-shared", "-fPIC", other, "-o", directory / "libother.so"],
                       check=True)
        other = directory / "libother.so"
    subprocess.run([*command, directory / "main.c", other, "-o", program], check=True)
    return program, other if option == "library" else program


def launched(program, *words):
    return kscope_json(*words, "--", program)


def attached(program, profiler, *words):
    with started(program, stdin=subprocess.PIPE) as target:
        assert target.stdout.readline() == "ready\n"
        with running(profiler, "--format", "json", *words, "-p", target.pid) as process:
            assert finish(target, "\n").status == 0
            return finish(process)


@pytest.mark.parametrize("compiler, linker, option", BUILDS)
def test_counts_and_returns_are_right(compiler, linker, option, tmp_path):
    program, other = build(tmp_path, compiler, linker, option)
    # Each option gets both, from one of the compilers.
    first, second = (launched, attached) if compiler == "gcc" else (attached, launched)

    result = first(program, "calls", "--latency", "--func", ",".join(CALLS) + ",twin")
    assert result.status == 0
    assert {row["function"]: row["calls"] for row in rows(result, "latency")} == hits(result)
    assert hits(result) == {**CALLS, "twin": 60 if option == "folded" else 20}
    # mold leaves no trace of a function that it has folded.
    if "twin_too" in addresses(program) or option != "folded":
        assert rows(result, "coverage")[0]["counts"] == (
            "inexact" if option == "folded" else "exact")

    events = [f'uretprobe:{name}@"{other if name in ("leaf", "forwards") else program}"//'
              f'top-add=(int)retval/key={key}/' for key, name in enumerate(SUMS)]
    events += [f'uprobe:drain@"{program}"//key=7/',
               f'usdt:test:mark@"{program}"//key=8/top-add=arg1/']
    result = second(program, "top", "-e", ",".join(events))
    assert (result.status, result.summary["gaps"]) == (0, [])
    totals = {key: sum(row["values"].values())
              for row in result.objects("row") for key in row["key"].values()}
    assert totals == dict(enumerate([*SUMS.values(), 20, 230]))


def test_a_uprobe_on_folded_code_says_whose_calls_it_counts_too(tmp_path):
    program, _ = build(tmp_path, "gcc", "lld", "folded")
    result = launched(program, "top", "-e", f'uprobe:twin@"{program}"')
    assert (result.summary["events"], result.summary["gaps"]) == (
        60, ["twin is the same code as twin_too, whose calls are counted with it"])
