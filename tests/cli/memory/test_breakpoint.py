# SPDX-License-Identifier: GPL-2.0-only
"""Hardware breakpoints on programs whose writes are known."""

import contextlib
import os
import platform
import re
import subprocess

import pytest

from harness import KNOWN, WORKLOADS, finish, kscope, kscope_json, running, started

STORES = str(WORKLOADS / "stores")
x86_only = pytest.mark.skipif(platform.machine() != "x86_64",
                              reason="stores are decoded only on x86-64")


def hits(result):
    return [event["fields"] for event in result.objects("event")]


def compiled(tmp_path, name, source, *flags):
    subprocess.run(["gcc", "-O1", "-xc", "-", "-xnone", "-o", tmp_path / name, *flags],
                   input=source, text=True, check=True)
    return tmp_path / name


@contextlib.contextmanager
def waiting(*words):
    with started(STORES, *words, stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


@pytest.mark.parametrize("options", [[], ["--ptrace"], ["--no-inherit"]], ids=str)
def test_every_write_of_a_launched_pie_has_its_stack(options):
    result = kscope_json("breakpoint", "watched/8:w", "-g", *options, "--",
                         KNOWN, "writes", 100).clean()
    assert result.summary["events"] == 100
    for event in result.objects("event"):
        names = [frame["symbol"] for frame in event["stack"]]
        assert (event["comm"], names[:2], names[-1]) == ("known", ["writes", "main"], "_start")


@x86_only
def test_a_line_has_the_instruction_the_value_and_unless_quiet_the_registers():
    line = (r"breakpoint: 0x(\w+)/8:w ip writes\+0x\w+ INSN: [0-9a-f ]+  mov qword ptr .* "
            r"ADDR: \1 OLD: f DATA: 10")
    command = ["--", KNOWN, "writes", 17]
    assert re.search(line + r" ax=\w+ .* flags=\w+ .* r15=\w+\n$",
                     kscope("breakpoint", "watched", *command).clean().stdout)
    assert re.search(line + "\n$", kscope("breakpoint", "watched", "-q", *command).clean().stdout)


@x86_only
@pytest.mark.parametrize("seed", [1, 2])
def test_decoded_values_are_what_the_processor_stored(seed):
    with waiting(seed, 1500) as target, \
            running("breakpoint", "cell", "-q", "--format", "json", "-p", target.pid) as tool:
        truth = [tuple(map(int, line.split())) for line in finish(target, "\n").stdout.splitlines()]
        first, *rest = hits(finish(tool).clean())
    assert len(truth) == 1500
    assert [(hit["addr"] - first["addr"], hit.get("data")) for hit in rest] == \
        [(offset, value) for offset, _, value in truth]


@x86_only
def test_a_value_stays_unknown_until_a_move_establishes_it():
    result = kscope_json("breakpoint", "cell", "--", STORES, "unknown", 0)
    assert [(hit["insn"].split()[0], hit.get("data")) for hit in hits(result)] == \
        [("movq", None), ("inc", None), ("mov", 7)]

    result = kscope_json("breakpoint", "cell", "--filter", "data>=0", "--", STORES, "unknown", 0)
    assert [hit["data"] for hit in hits(result)] == [7]
    assert "dropped 2 writes whose value is unknown" in result.summary["gaps"][0]


@x86_only
def test_rejected_hits_neither_print_nor_count():
    result = kscope_json("breakpoint", "watched", "--filter", "data%10==3", "-N", 4, "--",
                         KNOWN, "writes", 100).clean()
    assert [hit["data"] for hit in hits(result)] == [3, 13, 23, 33]
    assert result.summary["events"] == 4


@x86_only
def test_a_stripped_program_is_decoded_by_address(tmp_path):
    program = compiled(tmp_path, "fixed", "volatile int v; int main() { v = 41; v = 42; }",
                       "-no-pie")
    address = re.search(r"(\w+) B v$", subprocess.check_output(["nm", program], text=True), re.M)[1]
    subprocess.run(["strip", program], check=True)
    result = kscope_json("breakpoint", f"0x{address}/4", "--exclude-kernel", "--", program)
    assert [hit["data"] for hit in hits(result)] == [41, 42]


def test_several_breakpoints_of_each_type(tmp_path):
    library = compiled(tmp_path, "libv.so", "static volatile int hidden; "
                       "int peek(void) { return hidden; }", "-shared", "-fPIC")
    program = compiled(tmp_path, "reader", "int peek(void); volatile short own[2]; "
                       "int main() { own[0] = 1; own[1] = peek(); return peek() + 3; }", library)
    result = kscope_json("breakpoint", "hidden:r", "peek:x", "own+2/2", "--", program)
    assert (result.status, result.stderr) == (3, "")
    assert [(hit["breakpoint"].split("/")[1], hit["symbol"].split("+")[0])
            for hit in hits(result)] == [("8:x", "peek"), ("4:rw", "peek"), ("2:w", "main"),
                                         ("8:x", "peek"), ("4:rw", "peek")]


def test_a_cpp_name_is_taken_as_written_unless_it_is_overloaded(tmp_path):
    program = compiled(tmp_path, "scoped", """
        volatile int _ZN2ns1vE;
        void _ZN2ns1fEi(void) {}
        void _ZN2ns1fEc(void) {}
        int main() { _ZN2ns1vE = 1; _ZN2ns1vE = 2; }""")
    for word in "ns::v", "ns::v:w", "ns::v/4:w", "_ZN2ns1vE":
        assert kscope_json("breakpoint", word, "--", program).clean().summary["events"] == 2
    assert "did you mean _ZN2ns1vE?" in kscope("breakpoint", "ns::vv", "--", program).stderr
    assert "several symbols are called ns::f" in \
        kscope("breakpoint", "ns::f:x", "--", program).stderr


def test_a_symbol_is_watched_in_forks_but_not_in_the_next_program(tmp_path):
    program = compiled(tmp_path, "again", """
        #include <sys/wait.h>
        #include <unistd.h>
        volatile int v;
        int main(int argc, char **argv) {
            v = 1;
            if (argc == 1 && fork() == 0) { v = 2; execl(argv[0], argv[0], "again", NULL); }
            wait(NULL);
        }""", "-no-pie")
    events = kscope_json("breakpoint", "v", "--", program).clean().objects("event")
    assert len(events) == 2 and events[0]["pid"] != events[1]["pid"]


def test_a_child_that_a_constructor_forks_reaches_main(tmp_path):
    library = compiled(tmp_path, "libf.so", """
        #include <sys/wait.h>
        #include <unistd.h>
        int status;
        __attribute__((constructor)) static void early(void) { if (fork()) wait(&status); }
        """, "-shared", "-fPIC")
    program = compiled(tmp_path, "forked", "extern int status; int main() { return status; }",
                       library)
    assert kscope_json("breakpoint", "main:x", "--", program).clean().summary["events"] == 1

    os.unlink(library)
    result = kscope("breakpoint", "main:x", "--", program)
    assert result.status == 127 and "ended while its libraries were loading" in result.stderr


def test_hits_export_as_a_flame_graph(tmp_path):
    kscope("breakpoint", "watched", "--export", tmp_path / "w.folded", "--", KNOWN, "writes", 30)
    assert (tmp_path / "w.folded").read_text().endswith(";main;writes 30\n")


def test_an_object_that_is_too_large_is_warned_of():
    assert "wide has 64 bytes, and only the first 8" in \
        kscope("breakpoint", "wide", "--", STORES, 1, 0).stderr


@pytest.mark.parametrize("words, message", [
    (["cel"], "did you mean cell?"),
    (["cell", "cell/3"], "breakpoint 2, 'cell/3': '3' is not a length"),
    (["cell:q"], "'q' is not a type"),
    (["cell+1/4"], "is not a multiple of 4"),
    (["cell+x"], "'x' is not an offset"),
    (["0x12g"], "neither a symbol nor a 64-bit address"),
    (["0x10000000000000000"], "neither a symbol nor a 64-bit address"),
    (["own"], "own is thread-local"),
    (["a::b"], "not in the target's program"),
    (["cell:rw", "--filter", "data>1"], "the type must be w"),
    (["cell", "--filter", "date>1"], "did you mean data?"),
    (["0xffffffff82a05000", "--exclude-kernel"], "drop --exclude-kernel"),
])
def test_bad_input_is_explained_before_main_runs(words, message):
    result = kscope("breakpoint", *words, "--", STORES, 1, 1)
    assert (result.status, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_missing_command_or_target_is_explained():
    assert kscope("breakpoint", "cell", "--", "/no/such/program").status == 127
    assert "give -p" in kscope("breakpoint", "a_symbol_of_no_kernel").stderr
