# SPDX-License-Identifier: GPL-2.0-only
"""One Ctrl-C is enough, whoever kscope is waiting for; and a download holds up no event."""

import contextlib
import json
import os
import signal
import socket
import subprocess

import pytest

from harness import KNOWN, KSCOPE, TIMEOUT, WORKLOADS, finish, running, started, wait_until

SEEKS = ["trace", "--format", "json", "-e", "syscalls:sys_enter_lseek", "-g",
         "--no-kernel-callchain", "--user-callchain=fp"]


def test_one_signal_gives_up_on_an_export_that_nobody_reads(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with started("sleep", "1000") as target:
        with running("record", "-p", target.pid, "--export", "fifo.folded", "--flame-graph", "fifo",
                     cwd=tmp_path) as tool:
            tool.send_signal(signal.SIGINT)
            result = finish(tool)
    assert result.status == 1 and "nothing was reading it" in result.stderr
    assert (tmp_path / "fifo.folded").exists()


def test_so_does_one_that_was_left_to_the_command(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with started(KSCOPE, "record", "--flame-graph", "fifo", "--", "sh", "-c",
                 f"{KNOWN} burn 20; echo ready; exec sleep 1000", cwd=tmp_path,
                 start_new_session=True) as tool:
        assert "ready\n" in tool.stdout
        os.killpg(tool.pid, signal.SIGINT)
        assert "nothing was reading it" in finish(tool).stderr


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A debuginfod server that the test answers for, and a stripped program that it has."""
    subprocess.run(["strip", WORKLOADS / "paths", "-o", tmp_path / "paths"], check=True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(TIMEOUT)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{listener.getsockname()[1]}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
        monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1000")
        yield listener


def answer(connection):
    body = (WORKLOADS / "paths").read_bytes()
    connection.recv(4096)
    connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


@contextlib.contextmanager
def seeking(tmp_path):
    """Gives kscope, and a function that has one call traced and returns its frames' names."""
    with started(tmp_path / "paths", stdin=subprocess.PIPE) as target:
        with running(*SEEKS, "-p", target.pid) as tool:
            def seek():
                print(0, 1, file=target.stdin, flush=True)
                assert target.stdout.readline() == "done\n"
                stack = json.loads(tool.stdout.readline())["stack"]
                return [frame.get("symbol") for frame in stack]
            yield tool, seek


def test_events_flow_during_a_download_and_get_its_names_afterwards(server, tmp_path):
    with seeking(tmp_path) as (tool, seek):
        assert "zero" not in seek()
        with server.accept()[0] as connection:
            assert "zero" not in seek()
            answer(connection)
            wait_until(lambda: "zero" in seek())


def test_one_signal_gives_up_on_a_silent_server(server, tmp_path):
    with seeking(tmp_path) as (tool, seek):
        seek()
        with server.accept()[0]:
            tool.send_signal(signal.SIGINT)
            result = finish(tool)
    assert result.status == 0 and "debuginfod" in result.stderr
