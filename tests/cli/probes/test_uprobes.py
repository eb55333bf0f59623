# SPDX-License-Identifier: GPL-2.0-only
"""Uprobes count exactly, never harm their target, and leave nothing behind."""

import os
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import (ENGINES, KNOWN, KSCOPE, WORKLOADS, finish, kscope, kscope_json, running,
                     started, wait_until)

PROBED = f'probed@"{KNOWN}"'
DYNAMIC_EVENTS = Path("/sys/kernel/tracing/dynamic_events")


def hits(text, *command, **options):
    result = kscope_json("trace", "-e", text, "--", *command, **options).clean()
    return Counter(event["event"] for event in result.objects("event"))


def compile_c(output, *sources, flags=()):
    paths = [output.with_name(f"{index}.c") for index in range(len(sources))]
    for path, source in zip(paths, sources):
        path.write_text(source)
    subprocess.run(["cc", "-O0", *flags, *paths, "-o", output], check=True)
    return output


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("inherit", [[], ["--no-inherit"]], ids=["inherit", "no-inherit"])
def test_arguments_are_read(engine, inherit):
    result = kscope_json("top", "--engine", engine, *inherit, "-e", f"uprobe:{PROBED}//key=arg2/",
                         "--", KNOWN, "calls", 20000).clean()
    assert result.totals("arg2", "probed") == {3: 15000, 1: 5000}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("inherit", [[], ["--no-inherit"]], ids=["inherit", "no-inherit"])
def test_the_return_value_is_read(engine, inherit):
    result = kscope_json("top", "--engine", engine, *inherit, "-e",
                         f"uretprobe:{PROBED}//key=retval/", "--", KNOWN, "calls", 100).clean()
    assert result.totals("retval", "probed") == Counter(i + (3 if i % 4 else 1) for i in range(100))


def test_all_six_arguments_are_told_apart_in_a_fixed_address_program(tmp_path):
    program = compile_c(tmp_path / "six", """
        void six(long a, long b, long c, long d, long e, long f) {}
        int main(void) { six(1, 2, 3, 4, 5, -6); six(6, 5, 4, 3, 2, 1); }
        """, flags=["-no-pie"])
    test = "arg1==1 && arg2==2 && arg3==3 && arg4==4 && arg5==5 && arg6<0"
    assert hits(f"uprobe:six@{program}/{test}/", program) == {"uprobe:six": 1}


@pytest.mark.parametrize("source", [
    f"uprobe:{PROBED}", f'uprobe:"probed@{KNOWN}"', f"uprobe:probed@{KNOWN}",
    "uprobe:probed@./workloads/known", "uprobe:probed@known"])
def test_a_path_may_be_quoted_bare_relative_or_found_in_path(source):
    environment = {**os.environ, "PATH": f"{WORKLOADS}:{os.environ['PATH']}"}
    assert hits(f"{source}/arg2==1/", KNOWN, "calls", 100, cwd=WORKLOADS.parent,
                env=environment) == {"uprobe:probed": 25}


def test_a_path_may_hold_spaces_and_separators(tmp_path):
    program = shutil.copy(KNOWN, tmp_path / "a b,c@d:e#f;")
    assert hits(f'uprobe:probed@"{program}"', program, "calls", 10) == {"uprobe:probed": 10}


def test_a_library_needs_no_execute_bit_nor_a_symbol_table(tmp_path):
    library = compile_c(tmp_path / "libone.so", "void one(void) {}", flags=["-shared", "-s"])
    library.chmod(0o644)
    program = compile_c(tmp_path / "user", "void one(void); int main(void) { one(); one(); }",
                        flags=["-Wl,--no-as-needed", library])
    assert hits(f"uprobe:one@{library}", program) == {"uprobe:one": 2}


def test_static_functions_of_one_name_are_chosen_by_address(tmp_path):
    program = compile_c(
        tmp_path / "twins",
        "static void twin(void) {} void other(void) { twin(); twin(); }",
        "static void twin(void) {} void other(void); int main(void) { twin(); other(); }")
    refused = kscope("trace", "-e", f"uprobe:twin@{program}", "--", program)
    assert refused.status == 2
    addresses = refused.stderr.split("give the address of one: ")[1].split("\n")[0].split(", ")
    found = hits(",".join(f"uprobe:{address}@{program}" for address in addresses), program)
    assert sorted(found.values()) == [1, 2]


def test_a_copy_that_the_compiler_made_is_a_gap(tmp_path):
    program = compile_c(tmp_path / "copies", """
        void parse(void) {} void copy(void) __asm__("parse.constprop.0"); void copy(void) {}
        int main(void) { parse(); copy(); }""")
    summary = kscope_json("trace", "-e", f"uprobe:parse@{program}", "--", program).summary
    assert summary["events"] == 1 and "its copy parse.constprop.0" in summary["gaps"][0]


def test_an_offset_moves_the_probe(tmp_path):
    program = compile_c(tmp_path / "nops", r"""
        __asm__(".text; .globl nops; .type nops, %function;"
                "nops: nop; .balign 4; later: nop; ret; .size nops, . - nops");
        void nops(void);
        int main(void) { nops(); }
        """, flags=["-falign-functions=16"])
    symbols = subprocess.run(["nm", program], check=True, capture_output=True, text=True).stdout
    address = {words[2]: int(words[0], 16)
               for words in map(str.split, symbols.splitlines()) if len(words) == 3}
    offset = address["later"] - address["nops"]
    result = kscope_json("trace", "-e", f"uprobe:nops@{program},uprobe:nops+{offset}@{program}",
                         "--order", "--", program).clean()
    first, second = (event["fields"]["__probe_ip"] for event in result.objects("event"))
    assert second - first == offset > 0


@pytest.mark.parametrize("engine", ENGINES)
def test_a_probed_program_creates_threads_and_each_is_seen(engine):
    # On one CPU the threads take turns with their creator, and the kernel swaps their events.
    cpu = min(os.sched_getaffinity(0))
    result = kscope_json("top", "--engine", engine, "-e", f"uprobe:getppid_loop@{KNOWN}", "--",
                         "taskset", "-c", cpu, KNOWN, "churn", 1, 200).clean()
    assert sum(result.totals("pid", "getppid_loop").values()) == 200


def definitions(pid):
    return [line for line in DYNAMIC_EVENTS.read_text().splitlines() if f":kscope_{pid}_" in line]


def probing(target):
    return running("trace", "-e", f"uprobe:{PROBED},uretprobe:{PROBED}", "-p", target.pid,
                   start_new_session=True)


@pytest.fixture
def target():
    with started(KNOWN, "sleeps", 1000, 100000) as process:
        yield process


def test_nothing_is_left_once_kscope_has_exited(target):
    with probing(target) as process:
        wait_until(lambda: len(definitions(process.pid)) == 2, "the definitions")
        process.send_signal(signal.SIGINT)
        process.wait()
        wait_until(lambda: not definitions(process.pid), "the janitor")
        finish(process).clean()


def test_nothing_is_left_after_its_whole_group_is_killed(target):
    with probing(target) as process:
        wait_until(lambda: len(definitions(process.pid)) == 2, "the definitions")
        os.killpg(process.pid, signal.SIGKILL)
        wait_until(lambda: not definitions(process.pid), "the janitor")
    assert target.poll() is None


def test_a_dead_run_is_swept_even_if_its_pid_is_in_use(target):
    descriptor = os.open(DYNAMIC_EVENTS, os.O_WRONLY | os.O_APPEND)
    os.write(descriptor, f"p:kscope_{target.pid}_0123456789ab/probe0 {KNOWN}:0\n".encode())
    os.close(descriptor)
    assert hits(f"uprobe:{PROBED}", KNOWN, "calls", 1) == {"uprobe:probed": 1}
    assert definitions(target.pid) == []


def test_runs_in_different_pid_namespaces_leave_each_other_alone(target):
    with probing(target) as process:
        wait_until(lambda: len(definitions(process.pid)) == 2, "the definitions")
        with started("unshare", "--pid", "--fork", "--mount-proc", "--kill-child", KSCOPE, "trace",
                     "-e", f"uprobe:{PROBED}", "--", KNOWN, "calls", 4) as inner:
            assert finish(inner).clean().stdout.count("uprobe:probed") == 4
        assert len(definitions(process.pid)) == 2


def test_a_kernel_without_kprobes_says_so(tmp_path):
    if Path("/sys/bus/event_source/devices/kprobe").exists():
        pytest.skip("this kernel has kprobes")
    result = kscope("trace", "-e", "kprobe:vfs_read", "--", "touch", tmp_path / "started")
    assert result.status == 1 and "CONFIG_KPROBE_EVENTS" in result.stderr
    assert not (tmp_path / "started").exists()
