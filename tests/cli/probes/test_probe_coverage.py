# SPDX-License-Identifier: GPL-2.0-only
"""A uprobe counts what the target really runs, or the run says why it could not."""

import contextlib
import os
import shutil
import subprocess

import pytest

from gated import release
from harness import ENGINES, finish, kscope_json, running, started

CALLS = 1000
SOURCE = r"""
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

extern char __start_moved[], __executable_start[];
__attribute__((noipa, section("moved"), aligned(4096))) void hot(void) { DTRACE_PROBE(app, hot); }
__asm__(".pushsection moved, 1, \"ax\"; .balign 4096; .popsection");

/* As for huge pages: the same code at the same address, in anonymous memory. */
static void move(void)
{
    int own = open("/proc/self/exe", O_RDONLY);

    mmap(__start_moved, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    pread(own, __start_moved, 4096, __start_moved - __executable_start);
    mprotect(__start_moved, 4096, PROT_READ | PROT_EXEC);
}

int main(int argc, char **argv)
{
    const char *mode = argv[1] ?: "";

    if (strstr(mode, "move"))
        move();
    if (strstr(mode, "wait")) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    if (strstr(mode, "fork") && fork())
        return wait(NULL) < 0;
    for (int i = 0; i < 1000; i++)
        hot();
    dprintf(strstr(mode, "wait") ? 1 : open("ids", O_WRONLY), "%d\n", geteuid());
}
"""
NOBODY = 65534


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    directory = tmp_path_factory.mktemp("built")
    (directory / "app.c").write_text(SOURCE)
    for name, level in ("app", "-O2"), ("other", "-O0"):
        subprocess.run(["gcc", level, "app.c", "-o", name], cwd=directory, check=True)
    return directory


@pytest.fixture
def place(built, tmp_path):
    return shutil.copytree(built, tmp_path / "place")


@contextlib.contextmanager
def waiting(place, *command):
    with started(*command, stdin=subprocess.PIPE, cwd=place) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def watch(place, targets, *words):
    pids = ",".join(str(target.pid) for target in targets)
    with running(*words, "--format", "json", "-i", 0, "-p", pids, cwd=place) as process:
        for target in targets:
            release(target)
        return finish(process)


def gaps(result, text):
    return [gap for gap in result.summary["gaps"] if text in gap]


def ways(path):
    return pytest.mark.parametrize("words", [
        ["stat", "-e", f"uprobe:hot@{path}"], ["stat", "-e", f"usdt:hot@{path}"],
        ["calls", "--func", f"hot@{path}"]], ids=["uprobe", "usdt", "calls"])


@ways("./app")
def test_a_replaced_program_is_probed_as_it_runs(place, words):
    with waiting(place, "./app", "wait") as target:
        os.replace(place / "other", place / "app")
        result = watch(place, [target], *words)
    assert (result.summary["events"], result.summary["gaps"]) == (CALLS, [])


@ways("/mnt/app")
def test_a_path_is_the_container_s(place, words):
    inside = "mount -t tmpfs none /mnt && cp app /mnt && exec /mnt/app wait"
    with waiting(place, "unshare", "-m", "sh", "-c", inside) as target:
        result = watch(place, [target], *words)
    assert (result.summary["events"], result.summary["gaps"]) == (CALLS, [])


def test_a_process_with_another_file_of_that_name_is_a_gap(place):
    with waiting(place, "./app", "wait") as old:
        os.replace(place / "other", place / "app")
        with waiting(place, "./app", "wait") as new:
            result = watch(place, [old, new], "stat", "-e", "uprobe:hot@./app")
    assert result.summary["events"] == CALLS and gaps(result, f"process {new.pid} runs another")


@pytest.mark.parametrize("words", [["calls", "--func", "hot@./app"],
                                   ["top", "--engine", "bpf", "-e", "uprobe:hot@./app"]],
                         ids=["calls", "top"])
def test_a_file_that_is_replaced_during_the_run_is_a_gap(place, words):
    result = kscope_json(*words, "--", "sh", "-c", "./app; cp app new; mv new app; ./app",
                         cwd=place)
    assert result.summary["events"] == CALLS and gaps(result, "runs another")


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("launched", [True, False], ids=["launched", "attached"])
def test_code_that_was_moved_is_a_gap(place, engine, launched):
    words = ["calls", "--engine", engine, "--func", "hot"]
    if launched:
        result = kscope_json(*words, "--", "./app", "move", cwd=place)
    else:
        with waiting(place, "./app", "move, wait") as target:
            result = watch(place, [target], *words)
    assert gaps(result, "has moved probed code") and "exact" not in result.stdout


def test_code_that_stays_beside_moved_code_is_no_gap(place):
    result = kscope_json("calls", "--func", "main", "--", "./app", "move", cwd=place)
    assert (result.summary["events"], result.summary["gaps"]) == (1, [])


@pytest.fixture
def set_uid(place):
    if os.statvfs(place).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary directory is mounted nosuid")
    os.chown(place / "app", NOBODY, 0)
    (place / "app").chmod(0o4755)
    place.chmod(0o755)
    (place / "ids").touch()
    (place / "ids").chmod(0o666)
    return place


@pytest.mark.parametrize("engine", ENGINES)
def test_a_set_uid_program_and_its_child_are_counted(set_uid, engine):
    result = kscope_json("calls", "--engine", engine, "--func", "hot", "--", "./app", "fork",
                         cwd=set_uid)
    assert (result.summary["events"], result.summary["gaps"]) == (CALLS, [])
    assert (set_uid / "ids").read_text() == f"{NOBODY}\n"


@pytest.mark.parametrize("engine", ENGINES)
def test_a_set_uid_child_is_a_gap_with_advice_that_works(set_uid, engine):
    result = kscope_json("top", "--engine", engine, "-e", "uprobe:hot@./app", "--", "sh", "-c",
                         "./app; :", cwd=set_uid)
    assert gaps(result, "app is set-uid") and "--engine" not in result.stderr
