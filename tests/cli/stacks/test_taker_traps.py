# SPDX-License-Identifier: GPL-2.0-only
"""Programs that could mislead the stack taker, or hide from it."""

import platform
import subprocess

import pytest
from folded import Folded
from harness import ENGINES, KNOWN, KSCOPE, finish, kscope_json, started

PRELUDE = """
    #include <linux/bpf.h>
    #include <pthread.h>
    #include <stdlib.h>
    #include <sys/syscall.h>
    #include <sys/wait.h>
    #include <unistd.h>
    #define APART __attribute__((noipa, optimize("no-optimize-sibling-calls")))
"""


def compiled(tmp_path, source, *flags):
    subprocess.run(["cc", "-O2", "-w", "-xc", "-", "-o", tmp_path / "program", *flags],
                   input=PRELUDE + source, text=True, check=True)
    return tmp_path / "program"


def names(item):
    return [frame["symbol"] for frame in item.get("stack", [])]


def counted(engine, call, program):
    """The one stack that makes the system call, and how often."""
    result = kscope_json("top", "--engine", engine, "-i", 0, "-e", f"syscalls:sys_enter_{call}",
                         "-g", "--no-kernel-callchain", "--", program)
    assert result.summary["cut_stacks"] == 0
    [row] = result.objects("row")
    return names(row), row["values"][f"sys_enter_{call}"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has this system call")
@pytest.mark.parametrize("engine", ENGINES)
def test_vfork_keeps_its_return_address_in_a_register(engine, tmp_path):
    stack, count = counted(engine, "vfork", compiled(tmp_path, """
        APART void spawn(void) { if (!vfork()) _exit(0); wait(0); }
        APART int main(void) { for (int i = 0; i < 20; i++) spawn(); }"""))
    assert (stack[1:3], count) == (["spawn", "main"], 20)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it is written in x86-64 assembly")
@pytest.mark.parametrize("engine", ENGINES)
def test_two_pointers_around_sp_are_not_taken_for_a_goroutine(engine, tmp_path):
    stack, count = counted(engine, "getppid", compiled(tmp_path, """
        APART void leaf(void **bounds) {
            register void **goroutine asm("r14") = bounds;
            long call = SYS_getppid;
            asm volatile("syscall" : "+a"(call) : "r"(goroutine) : "rcx", "r11", "memory");
        }
        APART void *middle(void *unused) {
            char room[4096], *bounds[3] = { room - 65536, room, room };
            for (int i = 0; i < 100; i++) leaf(bounds);
            return 0;
        }
        int main(void) { pthread_t t; pthread_create(&t, 0, middle, 0); pthread_join(t, 0); }"""))
    assert (stack[:2], count) == (["leaf", "middle"], 100)


def test_a_clock_has_samples_where_the_kernel_runs_no_program_for_it(tmp_path):
    program = compiled(tmp_path, """
        static char value[1 << 16];
        APART int main(void) {
            union bpf_attr map = { .map_type = BPF_MAP_TYPE_ARRAY, .key_size = 4,
                                   .value_size = sizeof(value), .max_entries = 512 };
            int fd = syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof(map));
            for (int i = 0; i < 40000; i++) {
                int key = i % 512;
                union bpf_attr update = { .map_fd = fd, .key = (long)&key, .value = (long)value };
                syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof(update));
            }
        }""")
    result = kscope_json("profile", "-g", "-F", 2999, "-v", "--", program)
    stacks = [names(event) for event in result.objects("event")]
    inside = [stack for stack in stacks if "array_map_update_elem" in stack]
    assert "taken in BPF" in result.stderr
    # The copy into the map is one of the two that each call makes.
    assert len(inside) > len(stacks) / 10 and all("main" in stack for stack in inside)


def test_a_program_that_is_started_later_has_its_stacks_taken_too(tmp_path):
    program = compiled(tmp_path, """
        APART void *deep(void) { volatile char room[100000]; room[0] = 0; return malloc(4321); }
        APART int main(void) { for (int i = 0; i < 100; i++) deep(), usleep(10000); }""", "-static")
    result = kscope_json("kmemleak", "-g", "--", "sh", "-c", f"{program}; true")
    [stack] = [names(row) for row in result.objects("row") if "deep" in names(row)]
    assert stack[-1] == "_start"


@pytest.mark.parametrize("prefix, events", [
    ([], "syscalls:sys_enter_getp*"),
    (["unshare", "--pid", "--fork", "--mount-proc"], "syscalls:sys_enter_getppid"),
], ids=["several-tracepoints", "pid-namespace"])
def test_a_busy_tracepoint_needs_no_copies(prefix, events, tmp_path):
    with started(*prefix, KSCOPE, "trace", "-v", "-e", events, "--export", tmp_path / "p.folded",
                 "--", KNOWN, "syscalls", 20000) as tool:
        result = finish(tool)
    assert "taken in BPF" in result.stderr and "perf copies" not in result.stderr
    stacks = Folded((tmp_path / "p.folded").read_text())
    assert stacks.under("syscall") == 20000 <= stacks.under("syscalls")
