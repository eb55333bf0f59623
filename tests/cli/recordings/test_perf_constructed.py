# SPDX-License-Identifier: GPL-2.0-only
"""--input on perf.data of other versions, machines and counters. kscope runs as nobody."""

import gzip
import random
import struct
from collections import Counter

import pytest

import perf_files as perf
from folded import Folded
from harness import kscope
from perf_files import START_NS, USUAL, Event, PerfData, tracepoint
from recorded import MS, replay

CYCLES = Event("cycles")
WITH_CHAINS = USUAL | perf.CALLCHAIN


def run(file, *words):
    data = file if isinstance(file, bytes) else file.as_file()
    return replay(data, *words, "--format", "json")


def hits(result, *keys):
    assert result.status == 0, result.stderr
    return [tuple({**event, **event["fields"]}[key] for key in keys)
            for event in result.objects("event")]


def counts(result):
    assert result.status == 0, result.stderr
    return {row["key"]["event"]: row["values"]["samples"] for row in result.objects("row")
            if "event" in row["key"]}


def folded(file, tmp_path, *words):
    (tmp_path / "in").write_bytes(file.as_file())
    result = kscope("record", "--input", "in", "--export", "out.folded", *words, cwd=tmp_path)
    assert result.status == 0, result.stderr
    return Folded((tmp_path / "out.folded").read_text()).stacks


def two_libraries(event=Event("cycles", sample_type=WITH_CHAINS), **machine):
    """liba calls libb, which has 3 samples and 30 cycles; liba itself has 1 and 970."""
    file = PerfData(event, **machine).comm(10, "app")
    file.mmap(10, 0x1000, "/none/liba").mmap(10, 0x2000, "/none/libb")
    for time_ns in range(3):
        file.sample(time_ns, ip=0x2010, period=10, chain=[perf.CONTEXT_USER, 0x2010, 0x1020])
    return file.sample(3, period=970, chain=[perf.CONTEXT_USER, 0x1010])


@pytest.mark.parametrize("machine", [
    {}, {"arch": "aarch64"}, {"arch": "i686", "long_bits": 32, "attr_size": 80},
    {"arch": "s390x", "order": ">"},
    {"arch": "ppc", "order": ">", "long_bits": 32, "attr_size": 64},
], ids=str)
def test_recorded_chains_are_weighted_by_their_periods_on_any_machine(machine, tmp_path):
    assert folded(two_libraries(**machine), tmp_path) == {
        ("app", "[liba]", "[libb]"): 30, ("app", "[liba]"): 970}
    assert machine.get("arch", "x86_64") in run(two_libraries(**machine)).stdout


def test_a_counter_is_not_called_time(tmp_path):
    (tmp_path / "in").write_bytes(two_libraries().as_file())
    result = kscope("record", "--input", "in", "--export", "out.svg", "--export", "out.pb.gz",
                    cwd=tmp_path)
    assert "by cycles: 1000 in 4 samples" in result.stdout and "(ms)" not in result.stdout
    assert "1,000 events" in (tmp_path / "out.svg").read_text()
    pprof = gzip.decompress((tmp_path / "out.pb.gz").read_bytes())
    assert b"\x06cycles" in pprof and b"\x03cpu" not in pprof and b"\x04time" not in pprof


@pytest.mark.parametrize("flags, period", [((perf.FREQ,), 250), ((), 4 * MS)], ids=["-F", "-c"])
def test_a_clock_is_time_at_the_files_own_rate(flags, period):
    file = two_libraries(Event("task-clock:u", perf.SOFTWARE, 1, period, WITH_CHAINS & ~perf.PERIOD,
                               flags))
    result = replay(file.as_file(), "profile", "--functions", "-F", 99)
    assert "on the CPU: 16 ms in 4 samples" in result.stdout
    assert "-F is ignored" in result.stderr


def test_without_chains_a_profile_shows_where_the_samples_hit(tmp_path):
    assert folded(two_libraries(CYCLES), tmp_path) == {
        ("app", "[libb]"): 30, ("app", "[liba]"): 970}


@pytest.mark.parametrize("counter, periods, chose", [
    (None, [1, 2], True), ("cycles", [1, 2], False), ("cpu_atom/cycles/P", [2], False),
    ("instructions:k", [8], False), ("instructions", [4], True)])
def test_the_cores_of_a_hybrid_processor_add_up_and_other_events_do_not(counter, periods, chose):
    file = PerfData(Event("cpu_core/cycles/P", config=4 << 32),
                    Event("cpu_atom/cycles/P", config=8 << 32),
                    Event("instructions:u", config=1), Event("instructions:k", config=1))
    for event in range(4):
        file.sample(event, event, period=1 << event)
    result = run(file, "profile", *(["--counter", counter] if counter else []))
    assert hits(result, "period") == [(period,) for period in periods]
    assert ("taking the samples of" in result.stderr) == chose


def test_a_leader_samples_for_each_counter_that_moved():
    group = {"sample_type": USUAL | perf.READ, "read_format": perf.READ_GROUP | perf.READ_ID}
    file = PerfData(Event("cycles", **group), Event("branch-misses", config=5, period=0, **group))
    for time_ns, values in enumerate([(100, 7), (250, 7), (300, 9)]):
        file.sample(time_ns, counts=values)
    assert hits(run(file, "profile"), "period") == [(100,), (150,), (50,)]
    assert hits(run(file, "profile", "--counter", "branch-misses"), "period") == [(7,), (2,)]


@pytest.mark.parametrize("seed", range(12))
def test_any_sample_type_in_either_byte_order(seed):
    """The cgroup comes after nearly all else, so a wrong step before it shows."""
    rng = random.Random(seed)
    optional = rng.getrandbits(24) if seed > 1 else 2**24 - 1
    kind = optional | perf.TID | perf.TIME | perf.CGROUP
    file = PerfData(Event("cycles", period=5, sample_type=kind, flags=(perf.SAMPLE_ID_ALL,),
                          read_format=perf.READ_GROUP | perf.READ_ID), order="<>"[seed % 2])
    file.note(perf.CGROUP_RECORD, file.pack("Q", 42) + perf.padded("/web"))
    for tid, cgroup in [(10, 42), (20, 0), (30, 42)]:
        file.sample(tid, tid=tid, period=5, chain=[perf.CONTEXT_USER, 1], raw=b"abcde",
                    cgroup=cgroup)
    assert hits(run(file, "profile", "--cgroups", "web"), "tid", "period") == [(10, 5), (30, 5)]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
def test_tracepoints_go_by_the_files_own_formats(order, form):
    event = tracepoint("app:work", ("char name[8]", 8), ("long size", 4), ("short pair[2]", 4),
                       ("__data_loc char[] path", 4))
    file = PerfData(event, order=order, arch="ppc")
    file.sample(0, raw=file.pack("HBBi8sihhI4s", 77, 0, 0, 10, b"job", -5, 1, 2, 4 << 16 | 28,
                                 b"/a"))
    assert hits(run(getattr(file, form)(), "trace"), "name", "size", "pair", "path") == [
        ("job", -5, [1, 2], "/a")]


def shuffled(rng, rounds, per_ring):
    """Rings are read one after another, so a round may hold records older than the last one's."""
    file, times = PerfData(CYCLES), []
    for number in range(rounds):
        for cpu in range(4):
            read_at = number * 4 + cpu
            for time_ns in sorted(rng.randrange(read_at * MS, (read_at + 4) * MS)
                                  for _ in range(rng.randrange(per_ring))):
                times.append((START_NS + time_ns, len(times) + 1))
                file.sample(time_ns, cpu=cpu, period=len(times))
        file.add(perf.ROUND)
    return file, sorted(times)


@pytest.mark.parametrize("variant", ["rounds", "no rounds", "backwards", "pipe", "zstd", "zstd2"])
def test_samples_come_in_time_order(variant):
    file, expected = shuffled(random.Random(variant), 12, 600)
    if variant in ("no rounds", "backwards"):
        file.records = [record for record in file.records if len(record) > 8]
    if variant == "backwards":
        file.records.reverse()
    if variant.startswith("zstd"):
        file.compress(perf.COMPRESSED if variant == "zstd" else perf.COMPRESSED2, 4001)
    result = run(file.as_pipe() if variant == "pipe" else file, "profile")
    got = hits(result.clean(), "time_ns", "period")
    assert sorted(got) == expected
    assert [time for time, _ in got] == [time for time, _ in expected]


def test_a_sample_that_breaks_the_promise_of_rounds_still_counts():
    file = PerfData(CYCLES)
    for time_ns in range(1, 12000):
        file.sample(time_ns).add(perf.ROUND)
    result = run(file.sample(0))
    assert counts(result) == {"cycles": 12000}
    assert "1 samples too far out of order" in result.stderr


def test_without_rounds_samples_leave_before_the_file_ends():
    """The queue holds 64 MB, so the oldest sample, which comes after 72 MB, is too late."""
    file = PerfData(Event("cycles", sample_type=USUAL | perf.RAW))
    for time_ns in [*range(1, 1200), 0]:
        file.sample(time_ns, raw=bytes(60_000))
    result = run(file)
    assert counts(result) == {"cycles": 1200} and "1 samples too far out of order" in result.stderr


def test_before_sample_id_all_a_name_takes_effect_where_it_is_in_its_ring():
    file = PerfData(Event("cycles", flags=()), attr_size=64).comm(10, "sh")
    file.sample(1).sample(9, tid=20, cpu=1).comm(10, "ls").sample(5)
    assert hits(run(file, "profile"), "comm") == [("sh",), ("ls",), ("<...>",)]


def test_samples_without_times_or_cpus_count_and_cannot_be_selected_by_cpu():
    file = PerfData(Event("cycles", sample_type=perf.IP | perf.TID)).sample(0).sample(0)
    assert counts(run(file)) == {"cycles": 2}
    assert "without a time" in run(file).stderr
    assert hits(run(file, "profile"), "cpu") == [(-1,), (-1,)]
    assert "--sample-cpu" in run(file, "profile", "-C", 0).stderr


def test_losses_count_once():
    file = PerfData(CYCLES).sample(0)
    file.note(perf.LOST, file.pack("QQ", 100, 30), 1).note(perf.LOST_SAMPLES, file.pack("Q", 4), 2)
    file.note(perf.LOST_SAMPLES, file.pack("Q", 500), 3, misc=1 << 15)
    file.note(perf.LOST_SAMPLES, file.pack("Q", 31))
    assert run(file, "profile").summary["lost"] == 35


@pytest.mark.parametrize("add, named", [
    (lambda file: file.add(perf.AUXTRACE, file.pack("Q32x", 300_000)).records.append(
        b"\xff" * 300_000), "Intel PT"),
    (lambda file: file.sample(1, mode=perf.GUEST), "1 samples of guests"),
    (lambda file: file.add(perf.STAT, bytes(40)), "perf stat record"),
    (lambda file: file.note(perf.THROTTLE, bytes(24), 1), "throttled"),
], ids=["aux", "guest", "stat", "throttle"])
@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
def test_what_cannot_be_used_is_skipped_and_named(add, named, form):
    file = PerfData(CYCLES).sample(0)
    add(file)
    result = run(getattr(file.sample(2), form)())
    assert counts(result) == {"cycles": 2} and named in result.stderr


def test_stacks_of_another_architecture_and_branches_are_named():
    kind = WITH_CHAINS | perf.REGS_USER | perf.STACK_USER | perf.BRANCH_STACK
    result = run(PerfData(Event("cycles", sample_type=kind), arch="riscv64").sample(0))
    assert counts(result) == {"cycles": 1}
    assert "its architecture" in result.stderr and "branch stacks" in result.stderr


@pytest.mark.parametrize("form", ["as_file", "as_pipe"])
def test_a_file_that_is_cut_is_read_up_to_the_cut(form):
    file = PerfData(CYCLES)
    for time_ns in range(10):
        file.sample(time_ns)
    data = getattr(file, form)()
    result = run(data[:data.index(file.records[7]) + 20])
    assert counts(result) == {"cycles": 7} and "cut short" in result.stderr


def test_switch_records_give_the_time_off_the_cpu(tmp_path):
    clock = Event("cpu-clock", perf.SOFTWARE, 0, 1000, WITH_CHAINS,
                  (perf.FREQ, perf.SAMPLE_ID_ALL, perf.CONTEXT_SWITCH, perf.ON_EXEC))
    file = PerfData(clock).comm(10, "app").note(perf.SWITCH, b"", 0, 10)
    file.sample(MS, period=MS).note(perf.SWITCH, b"", MS + 1, 10, misc=1 << 13)
    file.note(perf.SWITCH, b"", 51 * MS + 1, 10).sample(52 * MS, period=MS)
    states = Counter()
    for stack, count in folded(file, tmp_path).items():
        states[stack[-1] == "[off-cpu]"] += count
    assert states == {False: 2, True: 50}


def patched(offset, value):
    data = bytearray(PerfData(CYCLES).sample(0).as_file())
    struct.pack_into("<Q", data, offset, value)
    return bytes(data)


DAMAGED = {
    "inside its header": PerfData(CYCLES).as_file()[:50],
    "its header has a size of 17": patched(8, 17),
    "attributes of its events are too short": patched(16, 0),
    "inside the attributes": patched(32, 2**63),
    "its records would start": patched(40, 2**62),
    "a record has a size of 0": patched(256, perf.SAMPLE),
    "does not fit its record": PerfData(Event("cycles", sample_type=WITH_CHAINS)).add(
        perf.SAMPLE, struct.pack("<7Q", 1, 1, 1, 100, 0, 1, 2**61)).as_file(),
    "cannot be unpacked": PerfData(CYCLES).add(perf.COMPRESSED, bytes(range(16))).as_file(),
    "before any event is described": PerfData().add(perf.SAMPLE, bytes(8)).as_pipe(),
}


@pytest.mark.parametrize("reason", DAMAGED)
def test_a_damaged_file_is_refused_with_the_reason(reason):
    result = run(DAMAGED[reason], "profile")
    assert result.status == 1 and reason in result.stderr
