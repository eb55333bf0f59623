# SPDX-License-Identifier: GPL-2.0-only
"""No file of a target's can hold kscope up: a run ends, the process exits, and a gap says why."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import ENGINES, WORKLOADS, finish, kscope, kscope_json, running, started, wait_until

STALLED = "its filesystem does not answer"
TICKS = ["-e", "syscalls:sys_enter_getppid", "-g", "--user-callchain=dwarf"]


class Mount:
    def __init__(self, server, source, path):
        self.server, self.source, self.path = server, source, path
        assert server.stdout.readline() == "answering\n"

    def switch(self, state):
        print(file=self.server.stdin, flush=True)
        assert self.server.stdout.readline() == state + "\n"

    @contextlib.contextmanager
    def target(self, *command):
        with started(*command, stdin=subprocess.PIPE) as process:
            try:
                assert process.stdout.readline() == "ready\n"
                yield process
            finally:
                # Nothing that waits for the server can exit before it does.
                self.server.kill()


@pytest.fixture
def mount(tmp_path):
    source, path = tmp_path / "source", tmp_path / "mount"
    source.mkdir()
    path.mkdir()
    shutil.copy(WORKLOADS / "stuck", source)
    (source / "data").write_text("unread")
    subprocess.run(["modprobe", "fuse"], check=True)
    with started(WORKLOADS / "stalling_mount", source, path, stdin=subprocess.PIPE) as server:
        yield Mount(server, source, path)
    subprocess.run(["umount", "--lazy", "--no-canonicalize", path], check=False)


def gaps(run):
    assert run.status == 0, run.stderr
    return "\n".join(run.summary["gaps"])


def wide(*values):
    return pytest.param(*values, marks=pytest.mark.wide)


@pytest.mark.parametrize("words", ["record", wide("why"), wide("profile -g -F 999")])
def test_a_run_ends_and_names_the_file_that_it_could_not_read(mount, tmp_path, words):
    with mount.target(mount.path / "stuck") as target:
        mount.switch("stalled")
        run = kscope_json(*words.split(), "-p", target.pid, "--duration", "1s", cwd=tmp_path)
    assert f"\n{mount.path}/stuck: {STALLED}" in "\n" + gaps(run)
    assert "unwind tables" not in gaps(run)


@pytest.mark.wide
@pytest.mark.parametrize("script", [
    "mount -t overlay -o lowerdir=mount:source none above",
    "mkfs.ext4 -q -d source disk 4M && mv disk source && mount -o ro,loop mount/disk above"])
def test_a_stall_below_another_filesystem(mount, tmp_path, script):
    (tmp_path / "above").mkdir()
    subprocess.run(f"modprobe -a overlay loop ext4 && {script}", shell=True, check=True,
                   cwd=tmp_path)
    with mount.target(tmp_path / "above" / "stuck") as target:
        # drop_caches would miss the pages that a CPU has yet to put on the LRU lists.
        for path in tmp_path / "above" / "stuck", *mount.path.glob("disk"):
            with open(path) as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        mount.switch("stalled")
        run = kscope_json("trace", *TICKS, "-N", 5, "-p", target.pid)
    assert f"above/stuck: {STALLED}" in gaps(run)


@pytest.mark.wide
def test_a_container_whose_root_is_stalled_costs_others_no_names(mount):
    script = "import os, sys; os.chroot(sys.argv[1]); print('ready', flush=True); input()"
    with mount.target(sys.executable, "-c", script, mount.path) as confined:
        with mount.target(WORKLOADS / "stuck") as target:
            mount.switch("stalled")
            run = kscope_json("trace", *TICKS, "-N", 5, "-p", f"{confined.pid},{target.pid}")
    assert "tick" in [frame.get("symbol") for frame in run.objects("event")[-1]["stack"]]


@pytest.mark.wide
def test_system_calls_are_timed_without_the_program(mount):
    with mount.target(mount.path / "stuck") as target:
        mount.switch("stalled")
        run = kscope_json("syscalls", "-p", target.pid, "--duration", "1s")
    assert run.status == 0 and "getppid" in run.stdout


@pytest.mark.parametrize("words", [
    "calls --func tick -p {pid}", wide("trace -e uprobe:tick@{path} -p {pid}"),
    wide("usdt list {path}"), wide("calls --func tick -- {path}"), wide("kmemleak -p {pid}")])
def test_the_search_for_a_function_fails_with_the_cause(mount, words):
    with mount.target(mount.path / "stuck") as target:
        mount.switch("stalled")
        run = kscope(*words.format(pid=target.pid, path=mount.path / "stuck").split())
    assert run.status != 0 and "filesystem does not answer" in run.stderr


@pytest.mark.wide
def test_so_it_does_if_the_dynamic_linker_is_led_there(mount, tmp_path):
    program = Path(shutil.copy(WORKLOADS / "stuck", tmp_path))
    program.write_bytes(program.read_bytes().replace(b"libc.so.6", b"mount/c.6"))
    mount.switch("stalled")
    run = kscope("calls", "--func", "malloc", "--", program, cwd=tmp_path)
    assert run.status != 0 and STALLED in run.stderr


def symbols_of(line):
    return [frame.get("symbol") for frame in json.loads(line).get("stack", [])]


def read_until_named(tool):
    assert any("tick" in symbols_of(line) for line in tool.stdout)


def test_a_mount_that_stalls_later_holds_up_no_close(mount):
    with mount.target(mount.path / "stuck") as target:
        with running("trace", *TICKS, "--format", "json", "-p", target.pid) as tool:
            read_until_named(tool)
            mount.switch("stalled")
            tool.send_signal(signal.SIGINT)
            assert finish(tool).status == 0


@pytest.mark.wide
@pytest.mark.parametrize("engine", ENGINES)
def test_nor_does_it_hold_up_the_removal_of_a_probe(mount, engine):
    with mount.target(mount.path / "stuck") as target:
        # Before Linux 6.12, BPF takes only a uprobe that follows no new task.
        with running("calls", "--func", "tick", "--engine", engine, "--no-inherit", "-i", 200, "-p",
                     target.pid) as tool:
            assert any("main" in line for line in tool.stdout)
            mount.switch("stalled")
            tool.send_signal(signal.SIGINT)
            assert finish(tool).status == 0


@pytest.mark.wide
def test_a_jit_map_on_a_stalled_mount(mount):
    script = """if True:
        import ctypes, mmap, time
        code = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, prot=7)
        code.write(bytes.fromhex("b86e000000 0f05 c3"))  # getppid
        call = ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(code)))
        print("ready", flush=True)
        while not time.sleep(0.01):
            call()"""
    with mount.target(sys.executable, "-c", script) as target:
        Path(f"/tmp/perf-{target.pid}.map").symlink_to(mount.path / "data")
        mount.switch("stalled")
        run = kscope_json("trace", *TICKS, "-N", 5, "-p", target.pid)
    assert f"/tmp/perf-{target.pid}.map: {STALLED}" in gaps(run)


@pytest.mark.wide
def test_names_come_back_with_the_mount(mount):
    with mount.target(mount.path / "stuck") as target:
        mount.switch("stalled")
        with running("trace", *TICKS, "--format", "json", "-p", target.pid, "--duration",
                     "60s") as tool:
            stack = next(filter(None, map(symbols_of, tool.stdout)))
            assert "syscall" in stack and "tick" not in stack
            mount.switch("answering")
            read_until_named(tool)


@pytest.mark.parametrize("words", [wide("why"), "record --export trace.pftrace"])
def test_a_target_whose_mmap_lock_is_held(mount, tmp_path, words):
    with mount.target(WORKLOADS / "stuck", mount.path / "data") as target:
        def is_queued():
            return any("mprotect" in (task / "stack").read_text() and
                       "State:\tD" in (task / "status").read_text()
                       for task in Path(f"/proc/{target.pid}/task").iterdir())

        mount.switch("stalled")
        print(file=target.stdin, flush=True)
        wait_until(is_queued)
        run = kscope_json(*words.split(), "-p", target.pid, "--duration", "1s", cwd=tmp_path)
    assert f"/proc/{target.pid}/maps: not read, since a stuck thread" in gaps(run)
