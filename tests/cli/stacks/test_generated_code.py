# SPDX-License-Identifier: GPL-2.0-only
"""Stacks through code that a process has generated, moved, or copied from its own file."""

import json
import os
import platform
import re
import subprocess
from pathlib import Path

import pytest

from harness import finish, kscope, kscope_json, running, started
from pftrace import BEGIN, Trace

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the programs have x86 code")

HITS = ["-e", "syscalls:sys_enter_getppid", "-g", "--no-kernel-callchain"]
PRELUDE = r"""
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#define APART __attribute__((noipa))
/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
#define CALL "\x55\x48\x89\xe5\xff\xd7\x5d\xc3"
static void *generate(void *at, const char *code, size_t len)
{
    return memcpy(mmap(at, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0),
                  code, len);
}
static void list(void *code)
{
    char path[32];
    FILE *map;

    sprintf(path, "/tmp/perf-%d.map", getpid());
    map = fopen(path, "w");
    fprintf(map, "%lx 100 generated\n", (long)code);
    fclose(map);
}
static void pause_for_test(void)
{
    printf("{\"type\":\"ready\",\"pid\":%d}\n", getpid());
    fflush(stdout);
    getchar();
}
"""
# As for huge pages: the same code at the same address, in anonymous memory.
COPIED_TEXT = r"""
#define MOVED APART __attribute__((section("moved")))
extern char __start_moved[];
MOVED __attribute__((aligned(4096))) int inner(void) { return getppid() + 1; }
MOVED int outer(void) { return inner() + 1; }
asm(".pushsection moved, 1, \"ax\"\n.balign 4096\n.popsection");
int run(void)
{
    static char copy[4096];

    memcpy(copy, __start_moved, 4096);
    if (getenv("OTHER_CODE"))
        memcpy(memset(copy, 0xcc, 4096), CALL, 8), list(__start_moved);
    generate(__start_moved, copy, 4096);
    mprotect(__start_moved, 4096, PROT_READ | PROT_EXEC);
    if (getenv("ATTACHED"))
        pause_for_test();
    getenv("OTHER_CODE") ? ((int (*)(void *))__start_moved)(getppid) : outer();
    if (!getenv("BRIEF"))
        pause_for_test();
    return 0;
}
"""
JAVA = """
import java.io.File;

public class Calls {
    static int inner(boolean go) { return go && new File("/kscope-mark").exists() ? 1 : 2; }
    static int middle(boolean go) { return inner(go) + 1; }
    static int outer(boolean go) { return middle(go) + 1; }
    public static void main(String[] words) throws Exception {
        for (int i = 0; i < 1000; i++)
            outer(false);
        System.out.println("{\\"type\\":\\"ready\\"}");
        System.in.read();
        for (int i = 0; i < 10; i++)
            outer(true);
        System.in.read();
    }
}
"""


@pytest.fixture(autouse=True)
def workshop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def pids():
    """Of the processes whose maps are to be removed."""
    noted = []
    yield noted
    for pid in noted:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def build(source, *flags, output="program"):
    subprocess.run(["cc", "-O1", "-w", "-x", "c", "-", "-x", "none", "-o", output, *flags],
                   input=PRELUDE + source, text=True, check=True)
    return f"./{output}"


def first_event(tool):
    """Read while the target still waits, so that its memory is there to be read."""
    return next(item for item in map(json.loads, tool.stdout) if item["type"] == "event")


def names(event):
    return [frame["symbol"] for frame in event["stack"]]


def launched(*words):
    with running("trace", "--format", "json", *words, stdin=subprocess.PIPE) as tool:
        event = first_event(tool)
        finish(tool)
    return event


def attached(command, *words):
    """The first event, and how kscope ended. The target waits for a line before and after it."""
    with started(*command, stdin=subprocess.PIPE) as target:
        target.stdout.readline()
        with running("trace", "--format", "json", *words, "-p", target.pid) as tool:
            print(file=target.stdin, end="x", flush=True)
            event = first_event(tool)
            finish(target)
            return event, finish(tool)


def build_copier(place, *flags):
    if place == "program":
        return build(COPIED_TEXT + "int main(void) { return run() + 0 * getpid(); }", *flags)
    build(COPIED_TEXT, "-shared", "-fPIC", *flags, output="copier.so")
    return build("int main(void) { return run() + 0 * getpid(); }", f"{Path.cwd()}/copier.so")


@pytest.mark.parametrize("place, linker", [
    ("program", "bfd"), ("library", "lld"),
    *[pytest.param(place, linker, marks=pytest.mark.wide) for place, linker in [
        ("library", "bfd"), ("program", "lld"), ("program", "gold"), ("program", "mold")]]])
def test_text_that_was_copied_to_anonymous_memory_keeps_its_names(place, linker, monkeypatch):
    program = build_copier(place, f"-fuse-ld={linker}")
    expected = ["inner", "outer", "run", "main"]
    assert names(launched(*HITS, "--user-callchain=dwarf", "--", program))[1:5] == expected
    monkeypatch.setenv("ATTACHED", "1")
    event, _ = attached([program], *HITS, "--user-callchain=dwarf")
    assert names(event)[1:5] == expected


def test_a_programs_copied_text_has_names_once_it_has_exited(monkeypatch):
    monkeypatch.setenv("BRIEF", "1")
    result = kscope_json("trace", *HITS, "--user-callchain=dwarf", "--", build_copier("program"))
    assert names(result.objects("event")[0])[1:5] == ["inner", "outer", "run", "main"]


def test_other_code_in_the_place_of_a_files_does_not_get_its_names(monkeypatch, pids):
    monkeypatch.setenv("OTHER_CODE", "1")
    event = launched(*HITS, "--user-callchain=dwarf", "--", build_copier("program"))
    pids.append(event["pid"])
    assert names(event)[1:4] == ["generated", "run", "main"]


@pytest.mark.parametrize("method, code, before", [
    ("dwarf", "CALL", 1),
    # push %rbp; mov %rsp,%rbp; mov $110,%eax; syscall; pop %rbp; ret
    ("fp", r'"\x55\x48\x89\xe5\xb8\x6e\0\0\0\x0f\x05\x5d\xc3"', 0)])
def test_generated_code_that_was_moved_is_named(method, code, before, pids):
    program = build(f"""int main(void) {{
        void *code = mremap(generate(0, {code}, sizeof({code})), 4096, 8192,
                            MREMAP_MAYMOVE | MREMAP_FIXED, (void *)0x200000000);
        list(code);
        ((void (*)(void *))code)(getppid);
        pause_for_test(); }}""")
    event = launched(*HITS, f"--user-callchain={method}", "--", program)
    pids.append(event["pid"])
    assert names(event)[before:before + 2] == ["generated", "main"]


@pytest.mark.parametrize("code", [
    r"\xb8\x6e\0\0\0\x0f\x05\x55\x48\x89\xe5\xc9\xc3",  # before push %rbp; mov %rsp,%rbp
    r"\x55\xb8\x6e\0\0\0\x0f\x05\x48\x89\xe5\x5d\xc3",  # between those two
    r"\x55\xb8\x6e\0\0\0\x0f\x05\x48\x89\xe5\xff\xd7\xc9\xc3",  # and before a call
    r"\x55\x48\x89\xe5\x5d\xb8\x6e\0\0\0\x0f\x05\x90\xc3",  # after pop %rbp
    r"\xb8\x6e\0\0\0\x0f\x05\xff\xe7",  # a stub that ends in jmp *%rdi
    r"\x48\x83\xec\x08\xff\xd6\x48\x83\xc4\x08\xc3",  # a trampoline that calls *%rsi
], ids=["prologue", "half-prologue", "half-prologue-and-call", "epilogue", "stub",
        "trampoline"])
def test_generated_code_between_frames_has_its_caller(code, pids):
    program = build(f"""
        APART void caller(void *code) {{ ((void (*)(void *, void *))code)(getpid, getppid); }}
        int main(void) {{
            void *code = generate(0, "{code}", sizeof("{code}"));
            list(code);
            caller(code);
            pause_for_test(); }}""", "-fno-omit-frame-pointer")
    event = launched(*HITS, "--user-callchain=dwarf", "--", program)
    pids.append(event["pid"])
    assert ";generated;caller;main;" in ";".join(["", *names(event)])


def test_the_map_of_the_processs_own_user_is_believed_and_no_other_users(pids):
    program = build("""int main(int argc, char **argv) {
        void *code = generate(0, CALL, 8);
        setuid(1234);
        list(code);
        pause_for_test();
        ((void (*)(void *))code)(getppid);
        getchar(); }""")
    event, _ = attached([program], *HITS, "--user-callchain=dwarf")
    pids.append(event["pid"])
    assert names(event)[1] == "generated"
    with started(program, stdin=subprocess.PIPE) as target:
        pids.append(target.pid)
        target.stdout.readline()
        os.chown(f"/tmp/perf-{target.pid}.map", 1235, -1)
        with running("trace", *HITS, "--user-callchain=dwarf", "-p", target.pid) as tool:
            finish(target)
            result = finish(tool)
    assert " generated+" not in result.stdout
    assert "neither the process's user nor root owns it" in result.stderr


def test_an_address_that_node_reuses_has_the_name_that_it_had_at_the_time(pids):
    """A stand-in, since a real one cannot be made to reuse an address."""
    program = build(r"""int main(void) {
        void *code = generate(0, CALL, 8);
        char path[32];

        sprintf(path, "/tmp/perf-%d.map", getpid());
        FILE *map = fopen(path, "w");
        for (int i = 0; i < 3; i++) {
            fprintf(map, "%lx 100 turn%d\n", (long)code, i);
            fflush(map);
            ((void (*)(void *))code)(getppid);
            getchar();
            usleep(2000);
        } }""", output="node")
    with running("trace", "--format", "json", *HITS, "--user-callchain=dwarf", "--export",
                 "out.folded", "--", program, stdin=subprocess.PIPE) as tool:
        for _ in range(3):
            pids.append(first_event(tool)["pid"])
            print(file=tool.stdin, flush=True)
        finish(tool).clean()
    assert sorted(re.findall(r";(turn.);\w+ (\d+)", Path("out.folded").read_text())) == [
        ("turn0", "1"), ("turn1", "1"), ("turn2", "1")]


LATE_MAP = """
void nap(void) { usleep(20000); }
int main(void) {
    void *code = generate(0, CALL, 8);
    ((void (*)(void *))code)(getppid);
    for (int i = 0; i < 20; i++)
        ((void (*)(void *))code)(nap);
    pause_for_test();
    list(code); }"""


def test_a_timeline_gets_names_from_a_map_that_is_written_at_exit(pids):
    event = launched(*HITS, "--user-callchain=dwarf", "--export", "out.pftrace", "--",
                     build(LATE_MAP))
    pids.append(event["pid"])
    assert names(event)[1] == "Unknown"
    [sample] = Trace("out.pftrace").samples
    assert re.search(";main;generated;_*getppid$", sample["stack"])


def test_so_do_its_sleeps(pids):
    result = kscope("record", "--export", "out.pftrace", "--", build(LATE_MAP))
    pids.append(int(re.search(r'"pid":(\d+)', result.stdout + result.stderr)[1]))
    sleeps = [event["name"] for event in Trace("out.pftrace").of_process(pids[0])
              if event["type"] == BEGIN and " nap " in event["name"]]
    assert sleeps and all("nap < generated" in name for name in sleeps)


def test_lines_that_came_before_the_map_do_not_get_the_advice_to_write_one(pids):
    with running("trace", "--format", "json", *HITS, "--user-callchain=dwarf", "--",
                 build(LATE_MAP), stdin=subprocess.PIPE) as tool:
        pids.append(first_event(tool)["pid"])
        assert "written after some frames had been printed" in finish(tool).stderr


@pytest.mark.parametrize("name, word, advice", [
    ("java", "", "start java with -XX:+UnlockDiagnosticVMOptions"),
    ("java", "-XX:+DumpPerfMapAtExit", "only if it exits normally; run jcmd"),
    ("node", "--perf-basic-prof", "was told to write them, and has not"),
    ("other", "", "in lines of START SIZE NAME")])
def test_the_advice_on_a_missing_map_is_never_the_option_that_was_given(name, word, advice):
    program = build("""int main(void) {
        ((void (*)(void *))generate(0, CALL, 8))(getppid);
        getchar(); }""", output=name)
    with running("trace", "--format", "json", *HITS, "--user-callchain=dwarf", "--", program, word,
                 stdin=subprocess.PIPE) as tool:
        first_event(tool)
        stderr = finish(tool).stderr
    assert advice in stderr and not (word and word in stderr)


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    """Runs Calls with outer(), middle() and inner() compiled apart, and all else interpreted."""
    directory = tmp_path_factory.mktemp("java")
    (directory / "Calls.java").write_text(JAVA)
    subprocess.run(["javac", "-J-XX:TieredStopAtLevel=1", "Calls.java"], cwd=directory, check=True)
    (directory / "options").write_text("-XX:+PreserveFramePointer")
    return ["java", "-cp", directory, "-Xbatch", "-XX:-Inline", "-XX:TieredStopAtLevel=1",
            "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Calls::*er",
            "-XX:CompileCommand=compileonly,Calls::middle", "-XX:+UseSerialGC",
            "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"]


def java_stack(command, method, pids):
    """Outermost first, with each method's bare name."""
    event, result = attached([*command, "Calls"], "-e", "syscalls:sys_enter_newfstatat", "-g",
                             "--no-kernel-callchain", f"--user-callchain={method}", "--export",
                             "out.folded")
    pids.append(event["pid"])
    [stack] = [line[:-3] for line in Path("out.folded").read_text().splitlines()
               if line.endswith(" 10")]
    return [re.sub(r".* Calls\.(\w+).*", r"\1", name) for name in stack.split(";")[1:]], result


@pytest.mark.parametrize("method", ["dwarf", pytest.param("fp", marks=pytest.mark.wide)])
def test_a_java_stack_is_cut_where_the_frame_pointer_would_skip_callers(java, method, pids):
    stack, result = java_stack(java, method, pids)
    assert stack[:3] == ["[truncated]", "inner", "Interpreter"]
    assert "(start java with -XX:+PreserveFramePointer)" in result.stderr


def test_a_java_stack_is_whole_with_frame_pointers_however_they_were_asked_for(java, pids):
    stack, result = java_stack([*java, f"@{java[2]}/options"], "dwarf", pids)
    assert ";Interpreter;outer;middle;inner;Interpreter;" in ";".join(stack)
    assert "JavaMain" in stack and result.summary["cut_stacks"] == 0


@pytest.mark.wide
def test_an_interpreted_java_stack_is_whole(java, pids):
    stack, result = java_stack([*java, "-Xint"], "dwarf", pids)
    assert "JavaMain" in stack and stack.count("Interpreter") >= 6
    assert result.summary["cut_stacks"] == 0
