# SPDX-License-Identifier: GPL-2.0-only
"""push=, pull= and vm=, over files, loopback and a terminal."""

import contextlib
import os
import random
import re
import signal
import socket
import struct
import subprocess
import time
import tty
from pathlib import Path

import pytest

from gated import gated, release
from harness import (GETPPID, KNOWN, KSCOPE, TIMEOUT, finish, kscope, kscope_json, started)
from streams import (END, EVENT, LOSS, PREAMBLE, PROGRESS, SAMPLE, SENDER, event, frame, frames_of,
                     mock_virsh, numbers, sample, stream)

CALL = "syscalls:sys_enter_getppid"
EXIT = "syscalls:sys_exit_getppid"
EXEC = "sched:sched_process_exec"
# Unlike any kernel's: the fields are in another order, of other sizes, and one is new.
ODD_EXEC = event(EXEC, ("short old_pid", 8, 2, 1), ("char filename[6]", 10, 6, 0),
                 ("u32 novel", 16, 4, 0), ("pid_t pid", 20, 4, 1))
DYNAMIC_EXEC = event(EXEC, ("__rel_loc char[] filename", 8, 4, 0), ("pid_t pid", 12, 4, 1),
                     ("pid_t old_pid", 16, 4, 1))


def odd_exec(pid=5, **more):
    return sample(struct.pack("<h6sIi", -2, b"/a/b/c", 7, pid), **more)


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def replay(data, *words, attributes="", **options):
    Path("in").write_bytes(data)
    return kscope_json("trace", "-e", f"{EXEC}//pull=in/{attributes}", "--pull-only", *words,
                       **options)


def await_line(process, pattern):
    """Reads no further than that line, so that finish() gets the rest."""
    line = b""
    while not (line.endswith(b"\n") and (match := re.search(pattern, line.decode()))):
        byte = os.read(process.stderr.fileno(), 1)
        assert byte, f"kscope ended before it said {pattern}: {line}"
        line = (b"" if line.endswith(b"\n") else line) + byte
    return match


@contextlib.contextmanager
def pushing(target, *words):
    with started(KSCOPE, "trace", "-v", "-e", f"{CALL}//push=0/", "-p", target.pid,
                 *words) as sender:
        yield sender, int(await_line(sender, r"listening on 127\.0\.0\.1:(\d+)")[1])


@contextlib.contextmanager
def serving(*words, source=f"{EXEC}//pull=PORT/"):
    """A kscope that pulls from this test, and the connection to it."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(TIMEOUT)
        with started(KSCOPE, "trace", "--format", "json", "-e",
                     source.replace("PORT", str(server.getsockname()[1])), *words) as tool:
            with server.accept()[0] as connection:
                yield tool, connection


def test_vm_without_pull_is_refused():
    result = kscope("trace", "-e", "sched:sched_wakeup//vm=guest/")
    assert (result.status, "add pull=SOURCE" in result.stderr) == (2, True)


def test_a_replay_prints_what_the_sender_saw():
    both = f"{EXEC}//push=out/,{EXEC}"
    live = kscope("trace", "-e", both, "--", "sh", "-c", "/bin/true; /bin/true").clean()
    again = kscope("trace", "-e", f"{EXEC}//pull=out/", "--pull-only").clean()

    def without_times(text):
        return re.sub(r"[\d:]+\.\d{6}", "", text)

    assert len(live.stdout.splitlines()) == 3
    assert without_times(again.stdout).replace(" G ", " ") == without_times(live.stdout)
    assert all(line[26:29] == " G " for line in again.stdout.splitlines())


def test_events_share_a_file_and_profilers_count_and_pair_them():
    kscope("trace", "-e", "syscalls:sys_e*_getppid//push=out/", "--", KNOWN, "syscalls",
           5000).clean()
    top = kscope_json("top", "-e", f"{CALL}//pull=out/", "-k", "_comm", "--pull-only").clean()
    assert top.totals("_comm", "sys_enter_getppid") == {"known": 5000}
    pairs = kscope_json("multi-trace", "-e", f"{CALL}//pull=out/", "-e", f"{EXIT}//pull=out/",
                        "-k", "common_pid", "--pull-only").clean()
    assert sum(row["values"]["calls"] for row in pairs.objects("row")) == 5000


def test_the_stored_sample_of_version_1_still_opens():
    stored = bytes.fromhex((Path(__file__).parent / "stream-1.0.hex").read_text())
    events = replay(stored).clean().objects("event")
    assert [(each["comm"], each["fields"]["filename"]) for each in events] == [
        ("sh", "/bin/sh"), ("true", "/bin/true")]
    assert all(each["fields"]["pid"] == each["pid"] for each in events)


def test_another_kernels_layout_is_read_by_name():
    data = stream(ODD_EXEC, frame(99, data=b"a later kind"), odd_exec(cpu=700))
    [seen] = replay(data).clean().objects("event")
    assert seen == {"type": "event", "time_ns": 1000, "cpu": 700, "pid": 77, "tid": 77,
                    "comm": "afar", "pulled": True, "event": EXEC,
                    "fields": {"filename": "/a/b/c", "pid": 5, "old_pid": -2}}
    text = kscope("trace", "-e", f"{EXEC}//pull=in/", "--pull-only", env={"TZ": "UTC"}).clean()
    assert text.stdout.split() == ["1970-01-02", "00:00:00.000000", "G", "afar", "77", ".....",
                                   "[700]", "0.000001:", f"{EXEC}:", "filename=/a/b/c", "pid=5",
                                   "old_pid=-2"]


def test_a_field_that_was_not_sent_is_a_gap():
    result = replay(stream(event(EXEC, ("int pid", 8, 4, 1), ("int filename", 12, 4, 1)),
                           sample(struct.pack("<ii", 5, 6))))
    assert result.objects("event")[0]["fields"] == {"filename": "", "pid": 5, "old_pid": 0}
    assert "filename has another type, old_pid is missing" in result.summary["gaps"][0]


def test_the_receivers_filter_and_cpus_apply():
    Path("in").write_bytes(stream(ODD_EXEC, odd_exec(1), odd_exec(2), odd_exec(3, cpu=9)))
    result = kscope_json("trace", "-e", f"{EXEC}/pid>1/pull=in/", "-C", 0, "--pull-only")
    assert [each["fields"]["pid"] for each in result.objects("event")] == [2]
    assert "dropped 1 events from in" in result.stderr


def test_an_export_takes_only_this_machines_cpus():
    result = replay(stream(ODD_EXEC, odd_exec(), odd_exec(cpu=8000)), "--export", "out.pftrace")
    assert (result.status, result.summary["events"]) == (0, 1) and "dropped 1" in result.stderr


def test_files_merge_by_time():
    for name, first in ("a", 0), ("b", 1):
        Path(name).write_bytes(stream(ODD_EXEC, *(odd_exec(stamp=stamp)
                                                  for stamp in range(first, 10_000, 2))))
    result = kscope_json("trace", "-e", f'{EXEC}//pull="a,b"/', "--pull-only").clean()
    assert [each["time_ns"] for each in result.objects("event")] == list(range(10_000))


def test_the_senders_losses_are_the_receivers():
    result = replay(stream(ODD_EXEC, odd_exec(), numbers(LOSS, 1000, 2000, 41)))
    assert result.summary["lost"] == 41 and "in lost 41 events" in result.stderr


def test_every_hit_is_pushed_or_counted_as_lost():
    kscope("trace", "-m", 1, "-e", f"{CALL}//push=out/", "--", KNOWN, "syscalls", 50_000)
    summary = kscope_json("top", "-e", f"{CALL}//pull=out/", "--pull-only").summary
    assert summary["events"] + summary["lost"] == 50_000


GOOD = stream(ODD_EXEC, odd_exec(), odd_exec())
BAD = {
    "it is empty": b"",
    "not a kscope stream": b"GET / HTTP/1.1\r\n\r\n",
    "perf-prof seems": struct.pack("<IHH", 86, 0, 64) + bytes(56),
    "a recording, so read it with --input": GOOD.replace(b"\n\1\0", b"\n\2\0", 1),
    "version 3.0": GOOD.replace(b"\n\1\0", b"\n\3\0", 1),
    f"truncated at byte {len(GOOD) - 16}, after 2": GOOD[:-16],
    f"truncated at byte {len(GOOD) - 20}, after 1": GOOD[:-20],
    "over the limit": PREAMBLE + struct.pack("<IHH", 1 << 30, SAMPLE, 64),
    "cannot have 0 bytes": PREAMBLE + bytes(8),
    "never described": stream(ODD_EXEC, odd_exec(number=1)),
    "CPU 4294967295": stream(ODD_EXEC, odd_exec(cpu=2**32 - 1)),
    "its format needs 24": stream(ODD_EXEC, sample(b"ab")),
    "filename lies outside": stream(DYNAMIC_EXEC, sample(struct.pack("<HHii", 8, 1, 0, 0))),
    "not a valid field": stream(event(EXEC, ("int pid", 2**32 + 8, 4, 1))),
    "description has no end": stream(frame(EVENT, data=b"12345678")),
    f"does not carry {EXEC}": stream(event(CALL)),
    "but 3 were sent": GOOD[:-16] + numbers(END, 3),
    "more follows its end": GOOD + GOOD,
}


@pytest.mark.parametrize("reason", BAD)
def test_a_bad_stream_is_refused_with_the_reason(reason):
    result = replay(BAD[reason])
    assert (result.status, result.summary["stop"]) == (1, "error")
    assert result.stderr.count(reason) == 1 and "cannot pull from in" in result.stderr


def test_what_precedes_the_damage_is_delivered_and_other_sources_go_on():
    Path("cut").write_bytes(GOOD[:-20])
    result = replay(GOOD, attributes="pull=cut/")
    assert (result.status, len(result.objects("event"))) == (1, 3)


def test_damaged_streams_never_crash():
    chance = random.Random(6)
    good = stream(DYNAMIC_EXEC, *[sample(struct.pack("<HHii4s", 8, 4, 1, 2, b"/ab"))] * 8)
    for number in range(60):
        data = bytearray(good)
        for _ in range(2):
            data[chance.randrange(16, len(data))] = chance.choice(b"\0\1\x7f\xff9[; ")
        Path(f"f{number}").write_bytes(data)
    names = ",".join(f"f{number}" for number in range(60))
    result = kscope_json("trace", "-e", f'{EXEC}//pull="{names}"/', "--pull-only")
    assert result.status == 1 and 0 < result.summary["events"] < 480


def test_two_clients_each_get_every_event_over_tcp():
    with gated("family", 2000, 2) as target, pushing(target) as (sender, port):
        words = [KSCOPE, "top", "--format", "json", "--pull-only", "-e"]
        with started(*words, f"{CALL}//pull={port}/") as one, \
                started(*words, f"{CALL}//pull=localhost:{port}/") as other:
            await_line(sender, "pushing to")
            await_line(sender, "pushing to")
            calls = release(target)
            sender.send_signal(signal.SIGINT)
            for receiver in one, other:
                assert finish(receiver).clean().summary["events"] == calls > 0
        assert finish(sender).stdout == ""


def test_a_client_that_does_not_read_stalls_nothing_and_its_loss_is_counted():
    # The queue overflows only if nine hits in ten reach it, so a ring has to hold them all.
    with gated("family", 120_000, 0) as target, \
            pushing(target, "--format", "json", "-m", 16384) as (sender, port), \
            socket.create_connection(("127.0.0.1", port), TIMEOUT) as client:
        await_line(sender, "pushing to")
        calls = release(target)
        sender.send_signal(signal.SIGINT)
        missed = int(await_line(sender, r"missed (\d+) pushed events: it reads too slowly")[1])
        got = sum(kind == SAMPLE for kind, _, _ in frames_of(client.makefile("rb").read()))
        result = finish(sender)
    assert (result.status, got + missed + result.summary["lost"]) == (0, calls)


def test_a_client_that_leaves_does_not_end_the_sender():
    with gated("family", 1000, 0) as target, pushing(target) as (sender, port):
        with socket.create_connection(("127.0.0.1", port), TIMEOUT) as client:
            assert client.recv(1)
        await_line(sender, "no longer pushing to")
        calls = release(target)
        sender.send_signal(signal.SIGINT)
        result = finish(sender)
    assert result.status == 0 and f"{calls} events were not pushed" in result.stderr


def test_a_listener_binds_loopback_only_and_a_taken_port_is_an_error():
    with gated("family", 1, 0) as target, pushing(target) as (_, port):
        assert f" 0100007F:{port:04X} 00000000:0000 0A " in Path("/proc/net/tcp").read_text()
        Path("kept").write_text("precious")
        second = kscope("trace", "-e", f"{CALL}//push=kept/push={port}/", "--", "true")
    assert second.status == 1 and f"cannot listen on 127.0.0.1:{port}" in second.stderr
    assert os.listdir() == ["kept"] and Path("kept").read_text() == "precious"


def test_local_events_wait_for_an_ordered_stream():
    with gated("family", 3, 0) as target:
        source = f"{EXEC}//pull=PORT/,{CALL}/common_pid=={target.pid}/"
        with serving("--order", "--monotonic", "--pull-only", "-v", source=source) as (tool, out):
            await_line(tool, "all events are enabled")
            before = time.monotonic_ns()
            release(target)
            after = time.monotonic_ns()
            out.sendall(stream(ODD_EXEC, odd_exec(stamp=before), odd_exec(stamp=after),
                               numbers(PROGRESS, after)))
            seen = finish(tool).objects("event")
    assert [each["event"] for each in seen] == [EXEC, *[CALL] * 3, EXEC]


def test_the_local_event_takes_over_when_the_source_ends():
    with gated("family", 10, 0) as target:
        with serving("-p", target.pid, source=f"{CALL}//pull=PORT/") as (tool, out):
            out.sendall(stream(event(CALL, ("int __syscall_nr", 8, 4, 1)),
                               sample(struct.pack("<i", GETPPID), tid=target.pid)))
            await_line(tool, f"has ended, so {CALL} is now watched here")
            calls = release(target)
            tool.send_signal(signal.SIGINT)
            seen = finish(tool).objects("event")
    assert ["pulled" in each for each in seen] == [True] + [False] * calls


def test_a_sender_that_dies_is_an_error():
    with serving() as (tool, out):
        out.sendall(GOOD[:-16])
        out.close()
        result = finish(tool)
    assert (result.status, len(result.objects("event"))) == (1, 2) and "truncated" in result.stderr


def test_a_device_carries_one_sender_after_another():
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    with open(ours, "wb", 0) as line, open(theirs), started(
            KSCOPE, "trace", "-v", "-N", 4, "-e", f'{EXEC}//pull="{os.ttyname(theirs)}"/') as tool:
        await_line(tool, "pulling from")
        line.write(GOOD + GOOD)
        assert finish(tool).stdout.count("filename=/a/b/c") == 4


def test_a_pipe_joins_two_kscopes():
    with started(KSCOPE, "trace", "-e", f'{CALL}//push="/dev/stdout"/', "--", KNOWN, "syscalls",
                 100, stderr=subprocess.DEVNULL) as sender:
        result = kscope_json("top", "-e", f'{CALL}//pull="/dev/fd/{sender.stdout.fileno()}"/',
                             "--pull-only", pass_fds=[sender.stdout.fileno()])
    assert result.clean().summary["events"] == 100


def test_vm_maps_vcpus_to_the_hosts_threads_and_cpus(tmp_path):
    env = mock_virsh(tmp_path, [(901, "6"), (902, "2-3")])
    result = replay(stream(ODD_EXEC, *(odd_exec(cpu=cpu) for cpu in range(3))),
                    attributes="vm=vm1/", env=env)
    assert [(each["tid"], each["cpu"]) for each in result.objects("event")] == [(901, 6), (902, -1)]
    assert "dropped 1 events" in result.stderr
    text = kscope("trace", "-e", f"{EXEC}/common_pid==902 && _cpu==3/pull=in/vm=vm1/",
                  "--pull-only", env=env)
    assert re.fullmatch(r".* 902 \S+ \[---\] .*\n", text.stdout)
    unknown = replay(GOOD, attributes='vm="a; touch b"/', env=env)
    assert unknown.status == 1 and "failed to get domain 'a; touch b'" in unknown.stderr
    assert not Path("b").exists()


@pytest.mark.parametrize("attributes, status, message", [
    ("push=/tmp/x/", 2, "a path in quotes"),
    ("push=127.0.0.1/", 2, "lacks a port"),
    ('pull="in,"/', 2, "an entry is empty"),
    ("vm=vm1/", 2, "add pull="),
    ("pull=missing/", 1, "cannot open missing: No such file"),
    ('push="/dev/no-such-port"/', 1, "cannot open /dev/no-such-port"),
    ('pull=in/push="./in"/', 1, "being pushed or pulled"),
])
def test_bad_endpoints_are_refused_and_lose_nothing(attributes, status, message):
    Path("in").write_bytes(GOOD)
    result = kscope("trace", "-e", f"{EXEC}//{attributes}", "--", "true")
    assert result.status == status and message in result.stderr
    assert os.listdir() == ["in"] and Path("in").read_bytes() == GOOD


@pytest.mark.parametrize("words, attribute", [
    (["hrcount"], "pull=in"), (["hrcount"], "push=out"), (["hrtimer", "1"], "pull=in"),
    (["event-care"], "pull=in")])
def test_a_counter_does_not_travel(words, attribute):
    Path("in").write_bytes(GOOD)
    result = kscope(*words, "-e", f"{EXEC}//{attribute}/")
    assert result.status == 2 and "counter" in result.stderr and os.listdir() == ["in"]


def test_an_empty_cpu_mask_is_kept_from_libtraceevent():
    name = "ipi:ipi_send_cpumask"
    path = Path("/sys/kernel/tracing/events/ipi/ipi_send_cpumask/format")
    if not path.exists():
        pytest.skip(f"this kernel has no {name}")
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    Path("in").write_bytes(stream(
        frame(SENDER, data=f"kscope\nboot: {boot}\0".encode()),
        frame(EVENT, data=f"{name}\n{path.read_text()}\0".encode()),
        sample(struct.pack("<HH20x", 32, 0)), sample(struct.pack("<HH20xQ", 32, 8, 7))))
    empty, three = kscope("trace", "-e", f"{name}//pull=in/", "--pull-only").stdout.splitlines()
    assert "cpumask=[]" in empty and "cpumask=0-2" in three


def test_a_port_that_nobody_listens_on_is_an_error():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        result = kscope("trace", "-e", f"{EXEC}//pull={bound.getsockname()[1]}/")
    assert result.status == 1 and "Connection refused; start the end" in result.stderr


def test_only_a_command_that_runs_replaces_an_earlier_file():
    def push(*command):
        return kscope("trace", "-e", f"{CALL}//push=p/", "--", *command).status

    def pulled():
        result = kscope_json("trace", "-e", f"{CALL}//pull=p/", "--pull-only")
        return result.clean().summary["events"]

    assert (push(KNOWN, "syscalls", 30), pulled()) == (0, 30)
    assert (push("no-such-command"), pulled()) == (127, 30)
    assert (push(KNOWN, "syscalls", 2), pulled()) == (0, 2)
    assert (push("true"), pulled()) == (0, 0)
