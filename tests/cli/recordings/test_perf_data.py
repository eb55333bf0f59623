# SPDX-License-Identifier: GPL-2.0-only
"""--input on what the installed perf records, compared with what that perf reads from it."""

import fcntl
import json
import os
import re
import shutil
import signal
import struct
import subprocess
import termios
from collections import Counter
from pathlib import Path

import pytest

from folded import Folded
from harness import KNOWN, KSCOPE, TIMEOUT, finish, kscope, started, wait_until

BURN = [KNOWN, "burn", "100", "5"]
SLEEPS = [KNOWN, "sleeps", "10", "2000"]
# Large rings, so that nothing is lost on a loaded machine.
RECORD = ["record", "-q", "-m", "16M", "--no-bpf-event"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """perf keeps its cache of build ids under HOME."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("PERF_BUILDID_DIR", raising=False)
    monkeypatch.chdir(tmp_path)


def perf(*words):
    return subprocess.run(["perf", *words], stdin=subprocess.DEVNULL, capture_output=True,
                          check=True, timeout=TIMEOUT).stdout


def record(*options, workload=BURN):
    return perf(*RECORD, "-o", "perf.data", *options, "--", *workload)


def script(fields, *options):
    return [line.split() for line in
            perf("script", "-i", "perf.data", "-F", fields, *options).decode().splitlines()]


def replayed(*words, path="perf.data"):
    result = kscope(*words, "--input", path, "--format", "json")
    assert result.status == 0, result.stderr
    return result


def counts(result):
    return +Counter({row["key"]["event"]: row["values"]["samples"] for row in result.objects("row")
                     if "event" in row["key"]})


def perf_counts():
    return Counter(line[0][:-1] for line in script("event", "-G"))


def stacks(*words, path="perf.data"):
    replayed("record", "--export", "out.folded", *words, path=path)
    return Folded(Path("out.folded").read_text())


def nanoseconds(stamp):
    return int(stamp.replace(".", "").rstrip(":"))


@pytest.mark.parametrize("options", [
    ["-e", "cpu-clock", "-z"], ["-e", "cpu-clock", "--threads"],
    ["-e", "cpu-clock", "--threads", "-z"], ["-e", "cpu-clock", "--overwrite"],
    ["-e", "cpu-clock", "--per-thread"], ["-e", "{cpu-clock,page-faults}:S", "--no-inherit"],
    ["-e", "task-clock,page-faults,raw_syscalls:sys_enter", "-g", "-d", "--phys-data", "-W", "-I",
     "--user-regs", "--all-cgroups", "--data-page-size", "--code-page-size", "--namespaces"],
], ids=" ".join)
def test_counts_equal_perfs(options):
    record(*options)
    expected = perf_counts()
    assert expected and counts(replayed()) == expected


def test_samples_have_perfs_times_tasks_and_periods():
    record("-e", "page-faults", "-F", "20000", "--sample-cpu",
           workload=["sh", "-c", f"{KNOWN} churn 20; {KNOWN} churn 20"])
    expected = [(comm, int(tid), int(cpu[1:-1]), nanoseconds(stamp), int(period))
                for comm, tid, cpu, stamp, period in script("comm,tid,cpu,time,period", "--ns")]
    assert expected == [
        (hit["comm"], hit["tid"], hit["cpu"], hit["time_ns"], hit["fields"]["period"])
        for hit in replayed("profile").objects("event")]
    assert stacks().total == sum(line[-1] for line in expected)


@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_functions_have_perfs_samples(method):
    record("-e", "cpu-clock:u", "--call-graph", method)
    expected, ours = Counter(line[-1] for line in script("ip,sym", "-G")), stacks()
    assert ours.total == sum(expected.values())
    for name in ("hot", "warm"):
        assert ours.functions().get(name, [0])[0] == expected[name]
    assert expected["hot"]
    if method == "dwarf":
        assert all(stack.count("descend") >= 5 and "main" in stack
                   for stack in ours.stacks if "hot" in stack)


def test_a_run_takes_only_the_half_of_the_stacks_that_it_asks_for():
    record("-e", "context-switches", "-c", "1", "--call-graph", "dwarf", workload=SLEEPS)
    both, user = stacks(), stacks("--no-kernel-callchain")
    assert both.under("do_nanosleep", "do_nanosleep_[k]")
    assert both.under("main") == user.under("main") > 0
    assert not user.under("do_nanosleep", "do_nanosleep_[k]")


def test_names_come_from_the_cache_or_from_symfs_and_never_from_another_build(tmp_path):
    program = shutil.copy(KNOWN, tmp_path / "program")
    record("-e", "cpu-clock:u", "-g", workload=[program, *BURN[1:]])
    program.unlink()
    shutil.copy(shutil.which("sh"), program)
    assert stacks().under("hot")
    shutil.rmtree(".debug")
    assert not stacks().under("hot")
    copy = tmp_path / "root" / program.relative_to("/")
    copy.parent.mkdir(parents=True)
    shutil.copy(KNOWN, copy)
    assert stacks("--symfs", "root").under("hot")


def test_tracepoints_feed_the_profilers_of_events():
    record("-e", "raw_syscalls:sys_enter,raw_syscalls:sys_exit",
           workload=[KNOWN, "syscalls", "500"])
    expected = Counter(int(line[2]) for line in script("event,trace") if "sys_enter" in line[0])
    enter = ["-e", "raw_syscalls:sys_enter"]
    hits = replayed("trace", *enter).objects("event")
    assert Counter(hit["fields"]["id"] for hit in hits) == expected
    assert replayed("top", *enter, "-k", "id").totals("id", "sys_enter") == expected
    rows = replayed("sql", *enter, "--query", "select count(*) n from sys_enter").objects("row")
    assert [row["values"]["n"] for row in rows] == [sum(expected.values())]


def test_fields_get_the_names_that_perf_gives_them():
    record("-e", "kmem:kmalloc,rcu:rcu_utilization", workload=SLEEPS)
    lines = kscope("trace", "--input", "perf.data", "--export", "run.ks").stdout
    for pattern in (r"call_site=\(?([a-z_]\w*)", r"rcu_utilization: +(\w.*)"):
        expected = re.findall(pattern, perf("script", "-i", "perf.data").decode())
        assert expected and re.findall(pattern, lines) == expected
    assert kscope("trace", "--input", "run.ks").stdout + "wrote run.ks\n" == lines


def test_the_target_is_the_process_that_perf_attached_to():
    with started("cat", stdin=subprocess.PIPE) as target:
        record("-e", "cpu-clock", "-p", str(target.pid), workload=["true"])
    assert f"process {target.pid} and new tasks" in replayed().stdout


def test_page_faults_have_perfs_addresses():
    record("-e", "page-faults", "-c", "1", "-d")
    assert [hit["fields"]["addr"] for hit in replayed("page-faults").clean().objects("event")] == [
        int(line[0], 16) for line in script("addr")]
    record("-e", "page-faults")
    assert re.search("-c 1.*\n.*with -d", replayed("page-faults").stderr)


def test_switch_events_give_sleeps_and_their_stacks():
    record("-e", "cpu-clock", "-e", "context-switches/period=1/", "--switch-events", "--call-graph",
           "dwarf", "-F", "1000", workload=SLEEPS)
    asleep = [count for stack, count in stacks().stacks.items()
              if stack[-1] == "[off-cpu]" and "main" in stack]
    assert sum(asleep) >= 10


def test_a_pipe_is_read_as_it_comes():
    command = f"perf {' '.join(RECORD)} -e cpu-clock,sched:sched_switch -o - -- {' '.join(BURN)}"
    command += f" | tee perf.data | {KSCOPE} --input - --format json"
    with started("sh", "-c", command) as shell:
        assert counts(finish(shell).clean()) == perf_counts() == counts(replayed())


def test_ctrl_c_waits_for_what_perf_has_yet_to_write():
    data = record("-e", "cpu-clock", "-o", "-")
    Path("perf.data").write_bytes(data)
    expected = perf_counts()["cpu-clock"]
    with started(KSCOPE, "profile", "--input", "-", "--format", "json",
                 stdin=subprocess.PIPE) as reader:
        os.write(reader.stdin.fileno(), data[:1000])
        wait_until(lambda: fcntl.ioctl(reader.stdin, termios.FIONREAD, bytes(4)) == bytes(4))
        reader.send_signal(signal.SIGINT)
        reader.stdin.buffer.write(data[1000:])
        assert finish(reader).summary["events"] == expected


def test_a_file_that_needs_seeking_is_refused_from_a_pipe():
    record("-e", "cpu-clock")
    with started("sh", "-c", f"cat perf.data | {KSCOPE} --input -") as shell:
        result = finish(shell)
    assert result.status == 2 and "perf record -o -" in result.stderr


def test_a_file_whose_perf_was_killed_has_its_samples():
    record("-e", "cpu-clock")
    data = bytearray(Path("perf.data").read_bytes())
    start, size = struct.unpack_from("QQ", data, 40)
    data[48:56] = bytes(8)
    Path("killed").write_bytes(data[:start + size])
    result = replayed(path="killed")
    assert counts(result) == perf_counts() and "cut short" in result.stderr
    assert stacks(path="killed").under("hot")


@pytest.mark.parametrize("event", ["cpu-clock", "page-faults"])
def test_a_recording_made_from_it_gives_the_same_stacks(event):
    record("-e", event, "--call-graph", "dwarf")
    assert stacks("--export", "run.ks").stacks == stacks(path="run.ks").stacks


def test_clock_data_gives_the_wall_time():
    record("-e", "cpu-clock", "-k", "monotonic")
    day, time = script("tod")[0]
    line = kscope("profile", "--input", "perf.data", "-N", 1).stdout
    assert line.startswith(f"{day} {time[:-3]}")


def test_without_clock_data_nothing_has_a_date():
    record("-e", "cpu-clock", "-g")
    first = script("time")[0][0]
    line = kscope("profile", "--input", "perf.data", "-N", 1).stdout.splitlines()[0]
    assert line.startswith("---------- --:--:--.------ ") and first in line
    text = kscope("record", "--input", "perf.data", "-i", 50, "--flame-graph", "out").stdout
    stamps = [float(stamp) for stamp in re.findall(r"^@([\d.]+)", text, re.M)]
    assert 0 < stamps[0] - float(first[:-1]) < 0.06 and "1970-" not in text
    assert Path("out.folded").read_text().startswith(f"undated;@{int(stamps[0])};")
    stacks("--export", "run.ks")
    kscope("record", "--input", "run.ks", "--export", "out.json")
    assert json.loads(Path("out.json").read_text())["meta"]["startTime"] == 0
    listing = kscope("--input", "perf.data").stdout
    assert listing.startswith("PROPERTY") and "began" not in listing


def test_record_writes_no_file_that_was_not_asked_for():
    record("-e", "cpu-clock:u", "--call-graph", "dwarf")
    before = os.listdir()
    text = kscope("record", "--input", "perf.data").stdout
    assert re.search(r" known +descend$", text, re.M) and "add --export" in text
    assert os.listdir() == before
    live = kscope("record", "--", "true", cwd="/proc")
    assert live.status == 1 and "path, with --export DIR/profile.json.gz" in live.stderr


def test_without_a_build_id_the_kernel_is_named_only_if_it_looks_like_this_one():
    record("-e", "context-switches", "-c", "1", "-g", "-z", workload=SLEEPS)
    assert stacks().under("do_nanosleep")
    record("-e", "context-switches", "-c", "1", "-g", "--no-buildid", workload=SLEEPS)
    data = Path("perf.data").read_bytes()
    text = int(re.search(r"(\w+) T _text\n", Path("/proc/kallsyms").read_text())[1], 16)
    host, release = (name.encode() + b"\0" for name in (os.uname().nodename, os.uname().release))
    assert stacks().under("do_nanosleep")
    for old, new in [(host, b"?" + host[1:]), (release, b"?" + release[1:]),
                     (struct.pack("Q", text), struct.pack("Q", text - 4096))]:
        # A short host name could also be some bytes of a sample, which the header follows.
        start = sum(struct.unpack_from("QQ", data, 40)) if old == host else 0
        Path("other").write_bytes(data[:start] + data[start:].replace(old, new))
        assert not stacks(path="other").under("do_nanosleep")
        assert "not known to be the running" in replayed("profile", "-g", path="other").stderr


def test_the_remedy_for_a_short_copy_is_perfs():
    record("-e", "cpu-clock:u", "--call-graph", "dwarf,16")
    message = replayed("record", "--functions").stderr
    assert "perf record --call-graph dwarf,65528" in message and "--user-callchain" not in message
