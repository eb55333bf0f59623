# SPDX-License-Identifier: GPL-2.0-only
"""Every form of operand that a compiler gives a static probe is read, or is said to be left out."""

import platform
import subprocess

import pytest

from harness import kscope, kscope_json

SOURCE = r"""
#include <sys/sdt.h>
int level = 41;
long table[4096] = { 10, 20, 30, [4000] = -40 };
struct { short low, high; } pair = { 5, -6 };
const char *words[] = { "zero", "one" };
__thread int own[2] = { 77, 78 };
volatile double ratio = 0.1;

__attribute__((noinline)) void serve(long *row, long i, int j, unsigned char byte, float part)
{
    static volatile int count = 3;

    DTRACE_PROBE5(app, globals, level, table[2], pair.high, count, -9);
    DTRACE_PROBE4(app, indexed, row[i], table[j], words[j], byte);
    DTRACE_PROBE2(app, local, own[1], own[j - 1]);
    DTRACE_PROBE2(app, floats, ratio, part);
}

int main(int argc, char **argv)
{
    void (*volatile call)(long *, long, int, unsigned char, float) = serve;

    call(table, 4000, 1, 200, -2.5f);
}
"""
EXPECTED = {
    "globals": [41, 30, -6, 3, -9],
    "indexed(int,int,string)": [-40, 20, "one", 200],
    "local": [78, 77],
    "floats": [0.1, -2.5],
}
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="it has x86 operands")


def build(directory, source, compiler, *flags):
    (directory / "app.c").write_text(source)
    subprocess.run([compiler, *flags, "app.c", "-o", "app"], cwd=directory, check=True)
    return directory / "app"


def arguments(result):
    return [[value for name, value in event["fields"].items() if name != "__probe_ip"]
            for event in result.objects("event")]


@pytest.mark.parametrize("command", [
    "gcc -O2", "gcc -O2 -no-pie -fno-pie",
    *(pytest.param(f"{compiler} {level} {rest}", marks=pytest.mark.wide)
      for compiler in ("gcc", "clang") for level in ("-O0", "-O1", "-Os", "-O3 -flto")
      for rest in ("-fuse-ld=bfd -static", "-fuse-ld=gold -fPIC", "-fuse-ld=mold")
      if (compiler, level) != ("clang", "-O3 -flto"))])
def test_what_a_compiler_emits_is_read(tmp_path, command):
    program = build(tmp_path, SOURCE, *command.split())
    # Apart, since the globals need no BPF.
    for names in ["globals"], list(EXPECTED):
        result = kscope_json("trace", "--order", "-e",
                             ",".join(f'usdt:{name}@"{program}"' for name in names), "--", program)
        assert arguments(result.clean()) == [EXPECTED[name] for name in names]


def with_operands(directory, operands, *flags):
    return build(directory, f"""
        #include <sys/sdt.h>
        int level = 41;
        int main(void) {{
            __asm__ volatile("mov $0x8281, %%eax; mov %%rsp, %%rcx;"
                             STAP_PROBE_ASM(app, here, {operands}) ::: "rax", "rcx");
        }}""", "gcc", *flags)


@x86_only
def test_parts_of_a_register_are_told_apart(tmp_path):
    program = with_operands(tmp_path, "1@%%al -1@%%al 1@%%ah -1@%%ah 2@%%ax -2@%%ax -4@%%eax")
    result = kscope_json("trace", "-e", f"usdt:here@{program}", "--", program).clean()
    assert arguments(result) == [[0x81, -0x7f, 0x82, -0x7e, 0x8281, 0x8281 - 0x10000, 0x8281]]


@x86_only
def test_what_cannot_be_read_is_named_with_its_cause(tmp_path):
    program = with_operands(tmp_path, "8f@%%xmm0 -4@level(%%rip) 2@%%ax", "-s")
    result = kscope_json("trace", "-e", f"usdt:here@{program}", "--", program)
    assert result.objects("event")[0]["fields"].keys() == {"__probe_ip", "arg3"}
    assert "arg1 is left out: it is neither in a general register" in result.stderr
    assert "arg2 is left out: its symbol was stripped" in result.stderr


@x86_only
def test_a_symbol_is_found_in_the_debug_file(tmp_path):
    program = with_operands(tmp_path, "-4@level(%%rip)")
    for words in ["--only-keep-debug", "app", "app.debug"], \
            ["--strip-all", "--add-gnu-debuglink=app.debug", "app"]:
        subprocess.run(["objcopy", *words], cwd=tmp_path, check=True)
    result = kscope_json("trace", "-e", f"usdt:here@{program}", "--", program).clean()
    assert arguments(result) == [[41]]


def test_indexed_arguments_are_filtered_counted_and_printed(tmp_path):
    program = build(tmp_path, SOURCE, "gcc", "-O2")
    for value, hits in (-40, 1), (0, 0):
        result = kscope_json("stat", "-e", f'usdt:indexed@"{program}"/arg1=={value}/', "--",
                             program).clean()
        assert result.summary["events"] == hits
    text = kscope("trace", "-e", f"usdt:floats@{program}", "--", program).clean().stdout
    assert "arg1=0.1 arg2=-2.5" in text
    assert kscope("trace", "-e", f'usdt:floats@"{program}"/arg1>1/', "--", program).status == 2
