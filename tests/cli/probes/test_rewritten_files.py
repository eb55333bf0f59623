# SPDX-License-Identifier: GPL-2.0-only
"""A probed file that is overwritten in place loses its probes first, and the run says so."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import KSCOPE, TIMEOUT, finish, kscope_json, running, started, wait_until
from test_uprobes import DYNAMIC_EVENTS

# Where the first version has `work`, the second has a constant, which a breakpoint would change.
SOURCE = r"""
#include <stdio.h>
#include <sys/sdt.h>
#ifdef SECOND
__asm__(".text; .balign 4096; .globl place; place: .fill 16, 1, 7");
#else
__asm__(".text; .balign 4096; .globl place, work; .type work, %function;"
        "place: work: nop; ret; .size work, . - work");
#endif
extern const unsigned char place[];
int main(void)
{
#ifdef SECOND
    printf("%d\n", place[0]);
#else
    for (int i = 0; i < 3; i++) {
        ((void (*)(void))place)();
        DTRACE_PROBE(app, step);
        DTRACE_PROBE1(app, mixed, i);
    }
    if (!place[0]) {
        DTRACE_PROBE1(app, mixed, (char)place[1]);
    }
#endif
}
"""
REWRITE = "./app; cp second app; ./app >result"


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    directory = tmp_path_factory.mktemp("versions")
    (directory / "app.c").write_text(SOURCE)
    for name, flags in ("app", []), ("second", ["-DSECOND"]):
        subprocess.run(["cc", *flags, "app.c", "-o", name], cwd=directory, check=True)
    return directory


@pytest.fixture
def place(versions, tmp_path):
    return shutil.copytree(versions, tmp_path / "place")


def check(result, place, verb="was opened for writing"):
    assert (result.status, (place / "result").read_text()) == (0, "7\n")
    assert [gap for gap in result.summary["gaps"] if f"app {verb}" in gap] != []


@pytest.mark.parametrize("words", [
    ["trace", "-e", "uprobe:work@./app"],
    ["trace", "--ptrace", "-e", "uprobe:work@./app"],
    ["trace", "-e", "usdt:step@./app"],
    ["trace", "-e", 'uprobe:work@"./app",usdt:mixed@"./app"/arg1<0/'],  # through BPF
    ["stat", "-e", "uprobe:work@./app"],
    ["top", "--engine", "bpf", "-e", "uprobe:work@./app"],
], ids=" ".join)
def test_the_new_program_is_intact_and_earlier_hits_count(place, words):
    result = kscope_json(*words, "--", "sh", "-c", REWRITE, cwd=place)
    check(result, place)
    assert result.summary["events"] == 3


def test_calls_does_not_call_its_counts_exact(place):
    result = kscope_json("calls", "--func", "work@./app", "--", "sh", "-c", REWRITE, cwd=place)
    check(result, place)
    assert "lower bounds" in result.stdout and "exact" not in result.stdout


@pytest.mark.parametrize("profiler", ["trace", "top"])
def test_a_lasting_tracepoint_is_guarded_too(place, profiler):
    def removed():
        with contextlib.suppress(OSError):
            return events.write(f"-:{provider}/\n".encode())

    provider = f"r{os.getpid()}"
    listed = kscope_json("usdt", "list", f"step@{place}/app").clean().objects("row")
    definition = listed[0]["labels"]["definition"].replace("p:app/", f"p:{provider}/")
    with open(os.open(DYNAMIC_EVENTS, os.O_WRONLY | os.O_APPEND), "wb", buffering=0) as events:
        events.write(f"{definition}\n".encode())
        try:
            result = kscope_json(profiler, "-e", f"{provider}:step", "--", "sh", "-c", REWRITE,
                                 cwd=place)
        finally:
            wait_until(removed, "the tracepoint to be idle")
    check(result, place)
    assert result.summary["events"] == 3


def test_the_probes_of_another_file_stay(place):
    shutil.copy(place / "app", place / "other")
    result = kscope_json("trace", "-e", "uprobe:work@./app,usdt:step@./other", "--", "sh", "-c",
                         f"{REWRITE}; ./other", cwd=place)
    check(result, place)
    assert [event["event"] for event in result.objects("event")] == \
        ["uprobe:work"] * 3 + ["usdt:step"] * 3


@contextlib.contextmanager
def probed_shell(place):
    """A shell that runs the program once it is given a line."""
    with started("sh", "-c", "read line; ./app >result", stdin=subprocess.PIPE,
                 cwd=place) as shell, \
            running("trace", "--format", "json", "-e", "uprobe:work@./app", "-p", shell.pid,
                    cwd=place) as process:
        yield shell, process


def test_a_stopped_kscope_wakes_for_the_writer(place):
    with probed_shell(place) as (shell, process):
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        shutil.copyfile(place / "second", place / "app")
        finish(shell, "\n")
        check(finish(process), place)


def test_a_killed_kscope_leaves_no_lease(place):
    with probed_shell(place) as (shell, process):
        process.kill()
        process.wait(TIMEOUT)
        os.close(os.open(place / "app", os.O_WRONLY | os.O_NONBLOCK))


def test_a_file_that_is_open_for_writing_loses_its_probes_at_the_change(place):
    with open(place / "app", "r+b", buffering=0) as file, probed_shell(place) as (shell, process):
        def probes():
            count = 0
            for fd in Path(f"/proc/{process.pid}/fd").iterdir():
                # kscope opens and closes other files meanwhile.
                with contextlib.suppress(FileNotFoundError):
                    count += os.readlink(fd) == "/"
            return count

        before = probes()
        file.write((place / "second").read_bytes())
        file.close()
        wait_until(lambda: probes() >= before + os.cpu_count(), "the events to be ended")
        finish(shell, "\n")
        check(finish(process), place, "may have been overwritten")


def test_a_file_on_overlayfs_is_guarded(place, tmp_path):
    if "overlay" not in Path("/proc/filesystems").read_text():
        pytest.skip("this kernel has no overlayfs")
    for name in "lower", "work", "merged":
        (tmp_path / name).mkdir()
    mount = ("mount -t overlay -o lowerdir=lower,upperdir=place,workdir=work none merged && "
             'cd merged && exec "$@"')
    with started("unshare", "-m", "sh", "-c", mount, "sh", KSCOPE, "trace", "--format", "json",
                 "-e", "uprobe:work@./app", "--", "sh", "-c", REWRITE, cwd=tmp_path) as process:
        check(finish(process), place)
