# SPDX-License-Identifier: GPL-2.0-only
"""Real exports, as independent readers see them; and the files and the server around them."""

import contextlib
import gzip
import http.client
import json
import os
import re
import signal
import subprocess
import tempfile
import urllib.parse
import uuid
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from folded import Folded
from harness import (KNOWN, KSCOPE, ROOT, SANITIZED, TIMEOUT, finish, kscope, running, started,
                     wait_until)

PROFILER_CLI = ROOT / "build/npm/node_modules/.bin/profiler-cli"
FILES = ["p.folded", "p.svg", "p.pb.gz", "p.json.gz", "p.json"]
EXPORTS = [f"--export={name}" for name in FILES]
slow_reader = pytest.mark.skipif(SANITIZED, reason="the release build's files are the same")


def record(directory, *words):
    result = kscope("record", *words, cwd=directory)
    assert result.status == 0, result.stderr
    return result


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Several processes and threads, on the CPU and off it, with inlined frames."""
    directory = tmp_path_factory.mktemp("saved")
    record(directory, "--inline", *EXPORTS, "--", "sh", "-c",
           f"{KNOWN} burn 200 5; {KNOWN} pingpong 500; exec {KNOWN} sleeps 5 20000")
    return directory


@pytest.fixture(scope="module")
def folded(saved):
    folded = Folded((saved / "p.folded").read_text())
    assert folded.under("hot") > 50 and folded.under("nap") > 50
    return folded


def pprof(path, *words):
    return subprocess.run(["go", "tool", "pprof", "-symbolize=none", "-nodefraction=0", *words,
                           path], check=True, stdout=subprocess.PIPE, text=True,
                          timeout=TIMEOUT).stdout


def pprof_functions(path, *words):
    table = re.sub(r" \((partial-)?inline\)", "", pprof(path, "-top", *words))
    rows = re.findall(r"^ *(\d+)\S* +\S+% +\S+% +(\d+)\S* +\S+% +(.*)", table, re.M)
    return {name: (int(own), int(total)) for own, total, name in rows}


@contextlib.contextmanager
def firefox_reader(path):
    """Mozilla's reader with a profile loaded. Gives a function that asks it a question."""
    assert PROFILER_CLI.exists(), f"run: make {PROFILER_CLI.relative_to(ROOT)}"
    # Its socket's path has to be short.
    with tempfile.TemporaryDirectory() as sessions:
        def run(*words):
            return subprocess.run(
                [PROFILER_CLI, *words, "--session", "test"], capture_output=True, text=True,
                timeout=TIMEOUT, env={**os.environ, "PROFILER_CLI_NO_SYMBOLICATE": "1",
                                      "PROFILER_CLI_SESSION_DIR": sessions})

        def ask(*words):
            answer = run(*words, "--json")
            assert answer.returncode == 0, answer.stdout + answer.stderr
            return json.loads(answer.stdout)

        try:
            loaded = run("load", path)
            # It gives its daemon only half a second, and leaves it starting.
            if "still starting" in loaded.stderr:
                wait_until(lambda: run("status").returncode == 0, "profiler-cli to load")
            else:
                assert loaded.returncode == 0, loaded.stderr
            yield ask
        finally:
            run("stop")


@slow_reader
def test_pprof_agrees_with_the_folded_stacks(saved, folded):
    assert pprof_functions(saved / "p.pb.gz", "-sample_index=samples") == folded.functions()


@slow_reader
def test_pprof_keeps_cpu_time_apart_from_sleep(saved, folded):
    cpu = pprof_functions(saved / "p.pb.gz", "-unit=ms")
    off = pprof_functions(saved / "p.pb.gz", "-unit=ms", "-sample_index=off-cpu")
    assert "[off-cpu]" not in cpu
    assert sum(own for own, _ in cpu.values()) == folded.total - folded.under("[off-cpu]")
    assert off["[off-cpu]"][0] == folded.under("[off-cpu]")


@slow_reader
def test_pprof_has_labels_inlined_lines_and_build_ids(saved, folded):
    known = pprof_functions(saved / "p.pb.gz", "-sample_index=samples", "-tagfocus=comm=known")
    assert sum(own for own, _ in known.values()) == folded.under("known")
    raw = pprof(saved / "p.pb.gz", "-raw")
    assert re.search(r"pid:\[\d+\] tid:\[\d+\]", raw)
    assert re.search(r"M=\d+ spin \S*known.c:\d+.*\n +hot \S*known.c:\d+", raw)
    assert f"{KNOWN} {build_id(KNOWN).hex()} [FN]" in raw


@slow_reader
def test_firefox_reader_agrees_with_the_folded_stacks(saved, folded):
    own, total = Counter(), Counter()
    with firefox_reader(saved / "p.json.gz") as ask:
        threads = ask("thread", "list")["threads"]
        # One at a time, since it drops the weights when it merges threads.
        for thread in threads:
            for function in ask("thread", "functions", "--thread", thread["threadHandle"],
                                "--limit", "0")["functions"]:
                own[function["name"]] += function["selfSamples"]
                total[function["name"]] += function["totalSamples"]
    expected = folded.functions()
    assert +own == {name: weights[0] for name, weights in expected.items() if weights[0]}
    for name in "hot", "warm", "descend", "nap":
        assert total[name] == expected[name][1]
    assert {thread["name"] for thread in threads} == {stack[0] for stack in folded.stacks}
    assert max(thread["cpuMs"] for thread in threads) > 150


def build_id(path):
    notes = subprocess.check_output(["readelf", "-n", path], text=True)
    return bytes.fromhex(re.search(r"Build ID: (\w+)", notes)[1])


def firefox_frames(profile, name):
    """The library, relative address and category of each frame of a function."""
    for thread in profile["threads"]:
        frames, funcs = thread["frameTable"], thread["funcTable"]
        for func, address, category in zip(frames["func"], frames["address"], frames["category"]):
            if thread["stringArray"][funcs["name"][func]] == name:
                resource = funcs["resource"][func]
                libs = thread["resourceTable"]["lib"]
                yield (profile["libs"][libs[resource]] if resource >= 0 else None, address,
                       profile["meta"]["categories"][category]["name"])


def test_firefox_frames_have_their_categories(saved):
    assert gzip.decompress((saved / "p.json.gz").read_bytes()) == (saved / "p.json").read_bytes()
    profile = json.loads((saved / "p.json").read_text())
    for name, category in ("hot", "User"), ("schedule", "Kernel"), ("[off-cpu]", "Off-CPU"):
        assert {frame[2] for frame in firefox_frames(profile, name)} == {category}
    for thread in profile["threads"]:
        assert thread["samples"]["time"] == sorted(thread["samples"]["time"])


@pytest.mark.parametrize("linking", ["-pie", "-no-pie"])
def test_firefox_addresses_lead_back_to_the_symbol(linking, tmp_path):
    program = tmp_path / "known"
    subprocess.run(["cc", "-O1", "-pthread", linking, ROOT / "tests/workloads/known.c", "-o",
                    program], check=True)
    record(tmp_path, "--export=p.json", "--", program, "burn", "50", "1")
    symbols = subprocess.check_output(["nm", "-S", program], text=True)
    start, size = (int(word, 16) for word in re.search(r"(\w+) (\w+) . descend$", symbols,
                                                       re.M).groups())
    segments = subprocess.check_output(["readelf", "-lW", program], text=True)
    base = int(re.search(r"LOAD +\w+ (\w+)", segments)[1], 16)
    frames = list(firefox_frames(json.loads((tmp_path / "p.json").read_text()), "descend"))
    assert frames
    for lib, address, _ in frames:
        assert start <= base + address < start + size
        assert lib["codeId"] == build_id(program).hex()
        assert lib["breakpadId"] == uuid.UUID(bytes_le=build_id(program)[:16]).hex.upper() + "0"


@slow_reader
def test_a_profile_without_samples_is_valid(tmp_path):
    result = kscope("trace", "-e", "syscalls:sys_enter_reboot", "-g", *EXPORTS, "--", "true",
                    cwd=tmp_path)
    assert result.status == 0, result.stderr
    assert (tmp_path / "p.folded").read_text() == ""
    assert "0 events" in "".join(ElementTree.parse(tmp_path / "p.svg").getroot().itertext())
    assert "of 0 total" in pprof(tmp_path / "p.pb.gz", "-top")
    with firefox_reader(tmp_path / "p.json") as ask:
        assert ask("thread", "functions")["functions"] == []


@pytest.mark.parametrize("words, status, message", [
    (["--export", "missing/p.svg"], 1, "cannot write missing/p.svg: No such file"),
    (["--flame-graph", "/proc/p"], 1, "cannot write /proc/p.folded"),
    (["--flame-graph", "", "--format", "json"], 2, "cannot share stdout"),
    (["--export", "p.sgv"], 2, "did you mean .svg?"),
    (["--export", "p.svg", "--export", "./p.svg"], 2, "would be written twice"),
])
def test_a_bad_path_is_refused_before_the_command_runs(words, status, message, tmp_path):
    result = kscope("record", *words, "--", "touch", "ran", cwd=tmp_path)
    assert (result.status, list(tmp_path.iterdir())) == (status, [])
    assert message in result.stderr


def test_a_full_disk_leaves_the_earlier_file(tmp_path):
    script = f"""mount -t tmpfs -o size=8k none {tmp_path} && cd {tmp_path} && echo before >p.svg
                 {KSCOPE} record --export p.svg -- {KNOWN} burn 20 >/dev/null
                 echo $? $(ls -A) $(cat p.svg)"""
    with started("unshare", "--mount", "sh", "-c", script) as shell:
        result = finish(shell)
    assert result.stdout == "1 p.svg before\n"
    assert "cannot write p.svg: No space left on device" in result.stderr


def test_a_kill_leaves_nothing_behind(tmp_path):
    with started("sleep", "60") as target:
        with running("record", "-p", target.pid, *EXPORTS, cwd=tmp_path) as recorder:
            recorder.kill()
            assert finish(recorder).status == -signal.SIGKILL
    assert list(tmp_path.iterdir()) == []


def trace_calls(directory, *words):
    result = kscope("trace", "-e", "syscalls:sys_enter_getppid", "-g", *words, "--", KNOWN,
                    "syscalls", "300", cwd=directory)
    assert result.status == 0, result.stderr
    return result


def test_flame_graph_counts_every_event_and_keeps_the_old_files(tmp_path):
    trace_calls(tmp_path, "--flame-graph", "p")
    trace_calls(tmp_path, "--flame-graph", "p", "-i", "1000")
    assert sorted(os.listdir(tmp_path)) == ["p.folded", "p.folded.old", "p.svg", "p.svg.old"]
    assert Folded((tmp_path / "p.folded.old").read_text()).under("known") == 300
    by_interval = Folded((tmp_path / "p.folded").read_text())
    assert by_interval.total == 300
    for stack in by_interval.stacks:
        assert re.match(r"\d{4}-\d\d-\d\d;\d\d:\d\d:\d\d;known;", ";".join(stack))


def test_flame_graph_without_a_name_goes_to_stdout(tmp_path):
    stdout = trace_calls(tmp_path, "--flame-graph", "").stdout
    assert re.search(r"^known;(.*;)?syscall 300$", stdout, re.M)
    assert os.listdir(tmp_path) == []


def test_flame_graph_writes_into_a_fifo(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with started("cat", tmp_path / "fifo") as reader:
        trace_calls(tmp_path, "--flame-graph", "fifo")
        text = finish(reader).stdout
    assert re.search(r"^syscall\+0x\w+\n(.+\n)*known\n300\n", text, re.M)
    assert os.listdir(tmp_path) == ["fifo"]


@contextlib.contextmanager
def serving(directory, *words):
    """Gives kscope, and the address that it tells the viewer to load."""
    with started(KSCOPE, "record", "--serve", *words, "--", KNOWN, "burn", "20",
                 cwd=directory) as server:
        viewer = "https://profiler.firefox.com/from-url/"
        line = next(line for line in server.stdout if line.startswith(viewer))
        yield server, urllib.parse.urlsplit(urllib.parse.unquote(line.strip()[len(viewer):]))


def request(address, method, path):
    with contextlib.closing(http.client.HTTPConnection(address.netloc, timeout=TIMEOUT)) as client:
        client.request(method, path)
        response = client.getresponse()
        return response.status, response.headers, response.read()


@pytest.mark.parametrize("name, encoding, stop", [("p.json.gz", "gzip", signal.SIGINT),
                                                  ("p.json", None, signal.SIGTERM)])
def test_serve_gives_the_profile_until_a_signal(name, encoding, stop, tmp_path):
    with serving(tmp_path, "--export", name) as (server, address):
        for _ in range(2):
            status, headers, body = request(address, "GET", address.path)
            assert (status, body) == (200, (tmp_path / name).read_bytes())
            assert headers["Content-Encoding"] == encoding
            assert headers["Access-Control-Allow-Origin"] == "*"
        status, headers, _ = request(address, "OPTIONS", address.path)
        assert (status, headers["Access-Control-Allow-Origin"]) == (204, "*")
        server.send_signal(stop)
        assert finish(server).status == 0


def test_serve_answers_only_its_token_on_loopback(tmp_path):
    with serving(tmp_path) as (_, first), serving(tmp_path) as (_, address):
        assert first.port != address.port
        assert re.fullmatch(r"/[0-9a-f]{32}/profile.json", address.path)
        for path in "/", "/profile.json", first.path, address.path[:-1], address.path + "x":
            for method in "GET", "OPTIONS":
                status, headers, body = request(address, method, path)
                assert (status, body, headers["Access-Control-Allow-Origin"]) == (404, b"", None)
        assert request(address, "DELETE", address.path)[0] == 405
        tables = "".join(path.read_text() for path in Path("/proc/net").glob("tcp*"))
        assert re.findall(rf": (\w+):{address.port:04X} \S+ 0A ", tables) == ["0100007F"]


def test_an_export_that_is_replaced_keeps_its_owner(tmp_path):
    path = tmp_path / "p.folded"
    path.touch(0o600)
    os.chown(path, 65534, 65534)
    trace_calls(tmp_path, "--export", path)
    status = path.stat()
    assert status.st_size and (status.st_uid, status.st_mode & 0o777) == (65534, 0o600)
