# SPDX-License-Identifier: GPL-2.0-only
"""--export FILE.ks of live runs, and their replays beside what the runs themselves gave."""

import contextlib
import os
import random
import resource
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from harness import (KNOWN, KSCOPE, SANITIZED, finish, interrupt, kscope, kscope_json, running,
                     started, wait_until)
from recorded import BLOCK, MS, Recording, replay
from streams import frames_of

CALL = "syscalls:sys_enter_getppid"
UTC = {**os.environ, "TZ": "UTC"}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record_calls(count, *words, **options):
    return kscope("top", "-e", CALL, *words, "--export", "run.ks", "--", KNOWN, "syscalls", count,
                  **options)


def calls_in(path):
    return replay(path, "top", "--format", "json").summary["events"]


def unpacked(path):
    blocks = b"".join(data[:int.from_bytes(head[:4], "little")]
                      for kind, head, data in frames_of(Path(path).read_bytes(), 2)
                      if kind == BLOCK)
    return subprocess.run(["zstd", "-d"], input=blocks, capture_output=True, check=True).stdout


def text(result):
    assert result.status == 0
    return [line for line in result.stdout.splitlines() if not line.startswith("wrote ")]


def results(result):
    """Without the summary's list of the files that were written."""
    return [{key: value for key, value in each.items() if key != "files"}
            for each in result.objects()]


def test_a_replay_has_the_intervals_and_markers_of_the_live_run():
    words = ["top", "--format", "json", "-e", "syscalls:sys_enter_clock_nanosleep", "-k", "_comm",
             "-i", 20]
    # The marker is there from the start, so the command cannot end before it comes.
    reader, writer = os.pipe()
    os.write(writer, b"begun\n")
    os.close(writer)
    with open(reader) as markers, started(KSCOPE, *words, "--markers", "--export", "run.ks", "--",
                                          KNOWN, "sleeps", 100, 1000, stdin=markers) as process:
        live = finish(process)
    assert live.summary["events"] == 100 and len(live.objects("marker")) == 1
    assert len({row["interval"] for row in live.objects("row")}) > 1
    assert results(replay("run.ks", *words).clean()) == results(live)
    assert results(replay("run.ks", *words[:-2]).clean()) == results(live)


def test_a_replay_of_nested_profilers_prints_the_live_lines():
    words = ["trace", "-e", "syscalls:sys_enter_clock_nanosleep,syscalls/--than 2ms -i 10/"]
    live = kscope(*words, "--export", "run.ks", "--", KNOWN, "sleeps", 5, 3000, env=UTC)
    assert live.stdout.count("sys_enter_clock_nanosleep") == 5
    assert text(replay("run.ks", *words)) == text(live)


EXPORTS = ["folded", "svg", "html", "pb.gz", "json.gz", "pftrace"]


def test_a_replay_makes_the_same_exports_after_the_program_is_gone():
    def exports(name):
        return [word for suffix in EXPORTS for word in ("--export", f"{name}.{suffix}")]
    Path("app").write_bytes(Path(KNOWN).read_bytes())
    Path("app").chmod(0o755)
    live = kscope("record", *exports("live"), "--export", "run.ks", "--", "sh", "-c",
                  "./app burn 100 5; ./app sleeps 2 20000")
    Path("app").unlink()
    again = kscope("record", *exports("again"), "--input", "run.ks")
    assert text(again) == text(live)
    assert "main;" in Path("again.folded").read_text()
    assert [suffix for suffix in EXPORTS
            if Path(f"again.{suffix}").read_bytes() != Path(f"live.{suffix}").read_bytes()] == []


def test_a_recording_takes_the_place_of_the_default_export_and_has_no_stack_memory():
    secret = "correct-horse-battery-staple"
    kscope("record", "--export", "run.ks", "--", KNOWN, "burn", 50, 1, env={"SECRET": secret})
    assert os.listdir() == ["run.ks"]
    plain = unpacked("run.ks")
    assert b"__libc_start" in plain and secret.encode() not in plain


def test_a_part_of_a_recording_can_be_saved():
    kscope("trace", "-e", f"{CALL},syscalls:sys_enter_clock_nanosleep", "--export", "run.ks", "--",
           "sh", "-c", f"{KNOWN} syscalls 7; {KNOWN} sleeps 2 1000")
    part = kscope("trace", "-e", f'{CALL}/comm=="known"/', "--input", "run.ks", "--export",
                  "part.ks", env=UTC)
    assert len(text(part)) == 7
    assert text(replay("part.ks", "trace")) == text(part)


def test_the_file_is_private_even_in_place_of_a_public_one():
    Path("run.ks").write_text("earlier")
    Path("run.ks").chmod(0o666)
    record_calls(5, umask=0)
    assert stat.S_IMODE(os.stat("run.ks").st_mode) == 0o600 and calls_in("run.ks") == 5


@pytest.mark.parametrize("words, status", [
    (["top", "-e", CALL, "--export", "run.ks", "--", "no-such-command"], 127),
    (["top", "-e", "no:such", "--export", "run.ks", "--", "true"], 2),
    (["top", "-e", CALL, "--export", "run.ks", "--engine", "bpf", "--", "true"], 1),
    (["percpu-stat", "--export", "run.ks", "--duration", "10ms"], 2),
    (["top", "--input", "run.ks", "--export", "run.ks"], 2),
    (["top", "--input", "run.ks", "-o", "run.ks"], 2),
    (["top", "-e", CALL, "-o", "run.ks", "--", "true"], 2),
], ids=str)
def test_a_run_that_cannot_start_leaves_an_earlier_recording_whole(words, status):
    record_calls(5)
    before = Path("run.ks").read_bytes()
    assert kscope(*words).status == status
    assert Path("run.ks").read_bytes() == before and os.listdir() == ["run.ks"]


def test_a_recording_opens_after_sigkill():
    with started("sh", "-c", f"read go; {KNOWN} syscalls 1234; read end",
                 stdin=subprocess.PIPE) as shell, \
            running("top", "-e", CALL, "-p", shell.pid, "--export", "run.ks") as process:
        print(file=shell.stdin, flush=True)
        wait_until(lambda: Path("run.ks").exists() and b'"events":1234' in subprocess.run(
            [KSCOPE, "top", "--input", "run.ks", "--format", "json"], capture_output=True).stdout)
        process.kill()
        process.wait()
    result = replay("run.ks", "top", "--format", "json")
    assert (result.status, result.summary["events"]) == (0, 1234)
    assert "is cut short" in result.summary["gaps"][0]


def test_a_full_disk_ends_the_run_and_the_file_opens_up_to_there():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    live = record_calls(1_000_000, preexec_fn=limit)
    assert live.status == 1 and live.stderr.count("cannot write run.ks") == 1
    result = replay("run.ks", "top", "--format", "json")
    assert result.status == 0 and 1000 < result.summary["events"] < 1_000_000
    assert any("cut short at byte 100000" in gap for gap in result.summary["gaps"])


def test_a_disk_that_is_full_from_the_start_leaves_the_earlier_recording():
    record_calls(5)
    live = record_calls(9, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8, 8)))
    assert live.status == 1 and "raise ulimit -f" in live.stderr
    assert os.listdir() == ["run.ks"] and calls_in("run.ks") == 5


def test_a_damaged_input_leaves_the_earlier_recording():
    record_calls(5)
    run = Recording().event("app:work", "unsigned long noise[8]")
    rng = random.Random(1)
    for step in range(8000):
        run.hit(step, "app:work", 5, noise=[rng.getrandbits(64) for _ in range(8)])
    Path("bad.ks").write_bytes(run.data() + bytes([1] * 8))
    assert kscope("top", "--input", "bad.ks", "--export", "run.ks").status == 1
    assert calls_in("run.ks") == 5


@pytest.mark.parametrize("words, gap", [(["-C", 1], "of CPUs 1"),
                                        (["--cgroups", "web"], "of the cgroups web")], ids=str)
def test_a_saved_part_of_a_recording_of_tasks_says_what_it_was_cut_down_to(words, gap):
    run = Recording(pids=[5]).event("app:work", "int size").task(5, "app", cgroup="/web")
    run.hit(MS, "app:work", 5, cpu=1)
    Path("run.ks").write_bytes(run.data())
    kscope("trace", "--input", "run.ks", *words, "--export", "part.ks").clean()
    assert gap in replay("part.ks", "trace").stderr
    assert stat.S_IMODE(os.stat("part.ks").st_mode) == 0o600


def test_a_timelines_recording_has_no_command_line_of_a_bystander():
    secret = f"--password={os.getpid()}x"
    with started("sh", "-c", "read line", secret, stdin=subprocess.PIPE):
        kscope("timeline", "--export", "run.ks", "--", "true")
    assert b"sched_switch" in unpacked("run.ks") and secret.encode() not in unpacked("run.ks")


def test_no_flipped_bit_in_a_block_goes_unnoticed():
    record_calls(2000)
    data = Path("run.ks").read_bytes()
    first_block = 16 + int.from_bytes(data[16:20], "little")
    size = int.from_bytes(data[first_block + 8:first_block + 12], "little")
    rng = random.Random(3)
    for _ in range(10):
        spoiled = bytearray(data)
        spoiled[first_block + 16 + rng.randrange(size)] ^= 1 << rng.randrange(8)
        result = replay(bytes(spoiled), "top")
        assert (result.status, result.stdout) == (1, "") and "checksum" in result.stderr


def test_a_pipe_is_read_as_it_comes_and_ctrl_c_ends_the_wait():
    record_calls(3)
    with started(KSCOPE, "trace", "--input", "-", stdin=subprocess.PIPE) as process:
        os.write(process.stdin.fileno(), Path("run.ks").read_bytes()[:-16])
        assert [CALL in process.stdout.readline() for _ in range(3)] == [True] * 3
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0


@contextlib.contextmanager
def cgroups(*names):
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    mount = next((each[1] for each in mounts if "perf_event" in each[3].split(",")), None) or \
        next(each[1] for each in mounts if each[2] == "cgroup2")
    top = Path(mount, f"kscope-test-{os.getpid()}")
    made = [top, *(top / name for name in names)]
    for each in made:
        each.mkdir()
    try:
        yield made
    finally:
        for each in reversed(made):
            each.rmdir()


def test_a_hit_keeps_the_cgroup_that_its_task_was_in_just_then():
    with cgroups("a", "b") as (top, first, second):
        script = (f"echo $$ >{first}/cgroup.procs; {KNOWN} syscalls 30; "
                  f"echo $$ >{second}/cgroup.procs; {KNOWN} syscalls 500")
        with running("top", "-e", CALL, "--cgroups", top.name, "--export", "run.ks") as process:
            subprocess.run(["bash", "-c", script], check=True, capture_output=True)
            interrupt(process)
    for name, count in (f"{top.name}/a", 30), ("/b$", 500), (top.name, 530):
        assert replay("run.ks", "top", "--format", "json", "--cgroups", name).clean().summary[
            "events"] == count


def test_a_timeline_is_the_same_from_its_recording():
    live = kscope("timeline", "-e", CALL, "--export", "live.pftrace", "--export", "run.ks", "--",
                  KNOWN, "syscalls", 10)
    again = kscope("timeline", "-e", CALL, "--export", "again.pftrace", "--input", "run.ks")
    assert text(again) == text(live) and CALL in live.stdout
    assert Path("again.pftrace").read_bytes() == Path("live.pftrace").read_bytes()


def test_the_flight_recorder_saves_its_window_as_a_recording():
    trigger = "syscalls:sys_enter_getpgrp"
    script = ("import os, time; os.getppid(); time.sleep(2); "
              "[os.getppid() for _ in range(5)]; os.getpgrp(); os.getppid()")
    with started("/usr/bin/python3", "-c", "input(); " + script, stdin=subprocess.PIPE) as app:
        mine = f"common_pid=={app.pid}"
        with running("timeline", "--last", "1500ms", "--export", "t.ks", "-p", app.pid, "-e",
                     f"{CALL}/{mine}/,{trigger}/{mine}/trigger/", "-m", 4096) as process:
            app.communicate("\n")
            assert finish(process).status == 0
    assert sorted(os.listdir()) == ["t.1.ks", "t.2.ks"]
    assert stat.S_IMODE(os.stat("t.1.ks").st_mode) == 0o600
    window = replay("t.1.ks", "trace", "--format", "json", "-e",
                    f"{CALL}/{mine}/,{trigger}/{mine}/").objects("event")
    assert [(each["comm"], each["event"]) for each in window] == \
        [("python3", CALL)] * 5 + [("python3", trigger)]
    assert replay("t.1.ks", "rundelay").status == 0


def test_a_window_knows_the_tasks_that_were_born_before_it():
    run = Recording().event("sched:sched_switch").event("app:work", "int size; char pad[200]")
    run.task(1, "shell").fork(MS, 1, 2)
    run.fork(2 * MS, 2, 3, thread=True)
    for step in range(1, 10_000):
        run.hit(step * 3 * MS, "app:work", 3, size=step)
    Path("run.ks").write_bytes(run.data())
    kscope("timeline", "--input", "run.ks", "--last", "30ms", "--export", "t.ks", "-e",
           "app:work,app:work/size==5000/trigger/").clean()
    for name, last in ("t.1.ks", 5000), ("t.2.ks", 9999):
        events = replay(name, "trace", "-p", 2, "--format", "json").clean().objects("event")
        assert [(each["comm"], each["fields"]["size"]) for each in events] == [
            ("shell", size) for size in range(last - 10, last + 1)]
    # The end frame counts what is in the file: the window, and a margin of a second or two.
    assert int.from_bytes(Path("t.1.ks").read_bytes()[-8:], "little") < 2000


@pytest.mark.skipif(SANITIZED, reason="the sanitizers' own threads and files are in the way")
def test_a_replay_asks_nothing_of_this_machine():
    kscope_json("record", "--export", "run.ks", "--", KNOWN, "burn", 50, 1)
    subprocess.run(["strace", "-f", "-o", "calls", "-e", "trace=%file,perf_event_open,bpf", KSCOPE,
                    "record", "--input", "run.ks", "--export", "p.pb.gz"], check=True,
                   capture_output=True)
    calls = Path("calls").read_text().splitlines()
    after_start = calls[next(n for n, line in enumerate(calls) if '"run.ks", O_' in line):]
    assert [line for line in after_start
            if any(word in line for word in ("perf_event_open", "bpf(", '"/sys', KNOWN, ".so"))
            or '"/proc' in line and '"/proc/self' not in line] == []


@pytest.mark.parametrize("words", [["run.ks"], ["record", "run.ks"], ["record", "-i", "perf.data"]],
                         ids=str)
def test_a_file_that_is_given_without_input_gets_the_remedy(words):
    assert f"write --input {words[-1]}" in kscope(*words).stderr


def test_the_recorded_duration_cuts_nothing_off():
    words = ["top", "--format", "json", "-e", CALL, "--duration", "100ms"]
    live = kscope(*words, "-m", 8192, "--export", "run.ks", "--", KNOWN, "syscalls", 10**9)
    assert replay("run.ks", *words).objects("row") == live.objects("row")
