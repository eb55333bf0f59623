# SPDX-License-Identifier: GPL-2.0-only
"""Names in the stacks of real processes, and kscope --symbols."""

import json
import re
import select
import signal
import socket
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import KNOWN, KSCOPE, TIMEOUT, finish, kscope, running, started, wait_until

TRACE = ["trace", "--format", "json", "-e", "syscalls:sys_enter_getppid", "-g",
         "--no-kernel-callchain", "--user-callchain=dwarf"]
PRELUDE = """
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#define CALLER(name) __attribute__((noinline)) int name(void) { return getppid() + 1; }
"""
PROGRAM = """
static CALLER(NAME)
int main(int argc, char **argv)
{
    getchar();
    NAME();
    return argc > 1 ? execv(argv[1], argv + 1) : 0;
}
"""
# Runs a copy of call() in anonymous memory, waits for its stdin to end, and only then writes a map.
JIT = r"""
__attribute__((section("model"))) int call(int (*function)(void)) { return function() + 1; }
extern char __start_model[], __stop_model[];
int main(void)
{
    char *code = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[32];

    memcpy(code, __start_model, __stop_model - __start_model);
    __builtin___clear_cache(code, code + 4096);
    ((typeof(call) *)code)(getppid);
    getchar();
    sprintf(path, "/tmp/perf-%d.map", getpid());
    fprintf(fopen(path, "w"), "%lx 100 generated code\n", (long)code);
}
"""


@pytest.fixture(autouse=True)
def workshop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)


def build(output, source, *flags, language="c"):
    subprocess.run(["cc", "-O1", "-g", "-x", language, "-", "-o", output, *flags],
                   input=PRELUDE + source, text=True, check=True)
    return f"./{output}"


def callers(result):
    """Of getppid(), in order."""
    return [event["stack"][1]["symbol"] for event in result.objects("event")]


def test_short_lived_processes_have_names():
    program = build("program", PROGRAM, "-DNAME=brief")
    result = kscope(*TRACE, "--", "sh", "-c", f"for i in $(seq 50); do {program}; done")
    assert Counter(callers(result))["brief"] == 50


def test_exec_gives_the_same_address_another_name():
    programs = [build(name, PROGRAM, f"-DNAME={name}", "-no-pie") for name in ["one", "two"]]
    result = kscope(*TRACE, "--", *programs, *programs).clean()
    assert callers(result) == ["one", "two", "one", "two"]
    assert len({event["stack"][1]["address"] for event in result.objects("event")}) == 1


def test_libraries_that_are_opened_and_closed_in_turn():
    libraries = [build(f"{name}.so", f"static CALLER({name}) int run() {{ return {name}() + 1; }}",
                       "-shared", "-fPIC") for name in ["one", "two"]]
    program = build("program", """
        int main(int argc, char **argv) {
            while (*++argv) {
                void *library = dlopen(*argv, RTLD_NOW);
                ((int (*)(void))dlsym(library, "run"))();
                dlclose(library);
            }
        }""")
    assert callers(kscope(*TRACE, "--", program, *libraries * 3).clean()) == ["one", "two"] * 3


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("replaced", [False, True], ids=["deleted", "replaced"])
def test_attaching_to_a_program_whose_file_has_gone(build_id, replaced):
    def build_program(name):
        return build("program", PROGRAM, f"-DNAME={name}", f"-Wl,--build-id={build_id}")

    with started(build_program("old"), stdin=subprocess.PIPE) as target:
        Path("program").unlink()
        if replaced:
            build_program("new")
        with running(*TRACE, "-p", target.pid) as tool:
            finish(target)
            assert callers(finish(tool).clean()) == ["old"]


def test_a_program_that_is_replaced_at_once_never_gets_its_successors_names():
    for name in ["old", "new"]:
        build(name, PROGRAM, f"-DNAME={name}", "-Wl,--build-id=none")
    result = kscope(*TRACE, "--", "sh", "-c", "cp old run; ./run; rm run; cp new run; ./run")
    first, second = callers(result)[-2:]
    assert second == "new"
    assert first == "old" or (first == "Unknown" and "/run: deleted, replaced" in result.stderr)


def test_a_program_without_a_build_id_that_is_overwritten_does_not_get_the_new_names():
    for name in ["old", "new"]:
        build(name, PROGRAM, f"-DNAME={name}", "-Wl,--build-id=none")
    with running(*TRACE, "--", "sh", "-c", "cp old run; read go; ./run </dev/null; sleep 0.02; "
                 "cp -p new run; touch done", stdin=subprocess.PIPE) as tool:
        tool.send_signal(signal.SIGSTOP)
        print(file=tool.stdin, flush=True)
        wait_until(Path("done").exists)
        tool.send_signal(signal.SIGCONT)
        result = finish(tool)
    assert callers(result)[-1] == "Unknown" and "/run: deleted, replaced" in result.stderr


def run_until_called(*words):
    """Ends the command's stdin once kscope has printed an event of `program`."""
    with started(KSCOPE, *TRACE, *words, stdin=subprocess.PIPE) as tool:
        events = (json.loads(line) for line in tool.stdout)
        event = next(event for event in events if event["comm"] == "program")
        assert finish(tool).status == 0
    return event


def test_a_jit_map_that_is_written_at_exit():
    event = run_until_called("--export", "out.folded", "--", build("program", JIT))
    Path(f"/tmp/perf-{event['pid']}.map").unlink()
    assert re.search(r"\bgenerated code;_*getppid 1$", Path("out.folded").read_text(), re.M)


def test_a_jit_address_that_had_two_names_is_a_gap():
    reused = JIT.replace('"%lx 100 generated', '"%1$lx 100 earlier\\n%1$lx 100 generated')
    result = kscope(*TRACE, "--export", "out.folded", "--", build("program", reused))
    Path(f"/tmp/perf-{result.objects('event')[-1]['pid']}.map").unlink()
    assert any("several functions in turn" in gap for gap in result.summary["gaps"])


def test_a_container_with_its_own_pids_programs_and_jit_map():
    build("program", JIT, "-fno-omit-frame-pointer")
    event = run_until_called(
        "--export", "out.folded", "--", "unshare", "--mount", "--pid", "--fork", "sh", "-c",
        "mount -t tmpfs none /tmp && cp program /tmp && exec /tmp/program")
    assert [frame["module"] for frame in event["stack"][1:3]] == ["/tmp/perf-1.map", "/tmp/program"]
    assert re.search(r";main;generated code;_*getppid 1$", Path("out.folded").read_text(), re.M)


def test_cxx_names_and_inlined_frames():
    program = build("program", """#line 1 "/src/app.cc"
        namespace app { template <class T> struct Box {
            __attribute__((always_inline)) int peek() { return getppid() + 1; }
            __attribute__((noinline)) int open(T) { return peek() + 1; }
        }; }
        int main() { app::Box<long>().open(1); }""", language="c++")
    assert callers(kscope(*TRACE, "--", program).clean()) == ["app::Box<long>::open"]

    [event] = kscope(*TRACE, "--inline", "--", program).objects("event")
    assert [(frame["symbol"], frame["line"], frame.get("inlined", False))
            for frame in event["stack"] if frame.get("file") == "/src/app.cc"] == [
        ("app::Box<long>::peek", 2, True), ("app::Box<long>::open", 3, False), ("main", 5, False)]


def test_a_stripped_program_is_named_once_with_the_remedy():
    program = build("program", PROGRAM, "-DNAME=hidden", "-s")
    result = kscope(*TRACE, "--", program, program)
    assert callers(result) == ["Unknown"] * 2
    assert result.stderr.count(f"{Path(program).resolve()}: stripped; install its debug") == 1


def output_of(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def ask(program, *lines):
    with started(KSCOPE, "--symbols", program, stdin=subprocess.PIPE) as tool:
        return finish(tool, "".join(f"{line}\n" for line in lines)).clean().stdout.splitlines()


def test_symbols_answers_addresses_by_the_maps():
    program = build("program", r"""
        int main(void) { printf("%p %p\n", main, getenv); fflush(0); getchar(); }""")
    with started(program, stdin=subprocess.PIPE) as target:
        main, getenv = (int(word, 16) for word in target.stdout.readline().split())
        maps = Path(f"/proc/{target.pid}/maps").read_text()
    Path("moved").mkdir()
    Path(program).rename("moved/program")
    assert ask("moved/program", maps, hex(main + 4), f" {getenv:#018x}\r", "0x10", "0xz", "0x") == [
        "main+0x4", "getenv+0x0", "??", "??", "??"]


def test_symbols_answers_names_as_objdump_does():
    program = build("program", "namespace app { CALLER(work) } int main() {}", "-no-pie",
                    language="c++")
    address, offset = re.search(r"^0*(\w+) <_ZN3app4workEv> \(File Offset: (\w+)\)",
                                output_of("objdump", "-dF", program), re.M).groups()
    assert ask(program, "_ZN3app4workEv", "app::work", "app::wor", f"0x{address}") == [
        offset, offset, "??", "app::work+0x0"]


def test_symbols_answers_before_its_input_ends():
    with started(KSCOPE, f"--symbols={KNOWN}", stdin=subprocess.PIPE) as tool:
        print("nowhere", file=tool.stdin, flush=True)
        assert tool.stdout.readline() == "??\n"


@pytest.mark.parametrize("words, status, message", [
    ([], 2, "--symbols takes one program"),
    (["a", "b"], 2, "--symbols takes one program"),
    (["absent"], 1, "cannot read absent: No such file"),
    ([__file__], 2, "is not an ELF program"),
    (["/dev/zero"], 2, "is not an ELF program"),
])
def test_symbols_refuses_what_is_no_program(words, status, message):
    result = kscope("--symbols", *words)
    assert result.status == status and message in result.stderr


@pytest.mark.parametrize("interrupted", [True, False])
def test_a_silent_debuginfod_server_is_waited_for_only_once(interrupted, monkeypatch, tmp_path):
    for name in "ab":
        build(name, f"int main(void) {{ return getppid() + '{name}' < 0; }}", "-s")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(TIMEOUT)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.getsockname()[1]}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
        monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1000" if interrupted else "1")
        monkeypatch.setenv("DEBUGINFOD_RETRY_LIMIT", "0")
        with started(KSCOPE, *TRACE, "--", "sh", "-c", "./a; ./b") as tool, server.accept()[0]:
            if interrupted:
                tool.terminate()
            result = finish(tool)
        assert not select.select([server], [], [], 0)[0]
    assert result.status == 0 and "debuginfod" in result.stderr.lower()
