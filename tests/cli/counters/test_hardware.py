# SPDX-License-Identifier: GPL-2.0-only
"""The profilers of hardware counters, with tracepoints and software counters standing in."""

import os
import platform
import re
import sys
from pathlib import Path

import pytest

from constructed_pmus import CPUS, SOFTWARE, TRACEPOINT, Machine, syscall, tour
from harness import KNOWN

PROFILERS = ["hwstat", "llcstat", "tlbstat", "cpu-util", "ldlat-loads", "ldlat-stores",
             "split-lock"]
PAGE_FAULTS, SWITCHES, NO_SUCH_COUNTER = "event=2", "event=3", "event=999"
MSR = Path("/sys/bus/event_source/devices/msr")
two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="it takes two CPUs")
x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it is about x86 processors")


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def by_cpu(result):
    return {row["key"]["cpu"]: row["values"] for row in result.objects("row")
            if "cpu" in row["key"]}


@pytest.mark.parametrize("profiler", PROFILERS)
def test_without_counters_it_refuses_before_the_command_runs(machine, profiler):
    result = machine.run(profiler, "--", "echo", "ran")
    assert (result.status, result.stdout) == (1, "")
    assert "no hardware counters" in result.stderr and "bare metal" in result.stderr


def test_hwstat_counts_and_divides_on_each_cpu(machine):
    machine.unit("cpu", TRACEPOINT,
                 {"cpu-cycles": syscall("getppid"), "instructions": syscall("getsid")})
    assert by_cpu(machine.json("hwstat", "--", *tour(300, 200)).clean()) == {
        cpu: {"cycles": 300 * times, "instructions": 200 * times, "ipc": 0.67, "run_percent": 100}
        for times, cpu in enumerate(CPUS, 1)}


def test_a_ratio_of_nothing_is_no_number(machine):
    machine.unit("cpu", TRACEPOINT,
                 {"cpu-cycles": syscall("getppid"), "instructions": syscall("getsid")})
    assert by_cpu(machine.json("hwstat", "--", "true").clean())[CPUS[0]]["ipc"] is None
    lines = machine.run("hwstat", "-i", "0", "--", "true").clean().stdout.splitlines()
    assert lines[1].split() == ["[CPU]", "CYCLES", "INSNS", "IPC", "RUN%"]
    assert lines[2].split()[1:] == ["0", "0", "-", "100.00"]


def test_an_unsupported_counter_is_shown_as_such_and_the_rest_go_on(machine):
    machine.unit("cpu", SOFTWARE, {"dTLB-loads": NO_SUCH_COUNTER, "dTLB-load-misses": PAGE_FAULTS,
                                   "dTLB-stores": PAGE_FAULTS, "dTLB-store-misses": PAGE_FAULTS})
    row = by_cpu(machine.json("tlbstat", "--", *tour()).clean())
    row = max(row.values(), key=lambda values: values["stores"])
    assert row["loads"] is None and row["load_hit_percent"] is None
    assert row["load_misses"] == row["stores"] > 0 and row["store_hit_percent"] == 0
    assert "<not supported>" in machine.run("tlbstat", "--", "true").clean().stdout


def test_with_no_counter_supported_it_fails(machine):
    machine.unit("cpu", SOFTWARE, {"cpu-cycles": NO_SUCH_COUNTER, "instructions": NO_SUCH_COUNTER})
    result = machine.run("hwstat", "--", "true")
    assert result.status == 1 and "supports none of these counters" in result.stderr


@two_cpus
def test_each_kind_of_core_has_its_own_encoding(machine):
    for name, cpu, call in ("cpu_core", CPUS[0], "getppid"), ("cpu_atom", CPUS[1], "getsid"):
        machine.unit(name, TRACEPOINT,
                     {"cpu-cycles": syscall(call), "instructions": syscall("getpgid")}, cpus=cpu)
    result = machine.json("hwstat", "--", *tour(100, 7, 1)).clean()
    assert result.totals("cpu", "cycles") == {CPUS[0]: 100, CPUS[1]: 14}


@two_cpus
@pytest.mark.skipif(not (MSR / "events/tsc").exists(), reason="there is no msr/tsc to stand in")
def test_time_on_another_cpu_is_not_taken_for_multiplexing(machine):
    machine.unit("cpu", (MSR / "type").read_text().strip(),
                 {"cpu-cycles": "event=0", "instructions": "event=0"})
    rows = by_cpu(machine.json("hwstat", "--", *tour(20000)).clean())
    assert all(rows[cpu]["run_percent"] > 90 and rows[cpu]["cycles"] for cpu in CPUS)


def test_llcstat_gives_the_share_of_hits(machine):
    machine.unit("cpu", TRACEPOINT,
                 {"cache-references": syscall("getppid"), "cache-misses": syscall("getsid")})
    assert by_cpu(machine.json("llcstat", "--", *tour(800, 100)).clean())[CPUS[0]] == {
        "references": 800, "misses": 100, "hit_percent": 87.5, "run_percent": 100,
        "miss_cycles": None}


def configs(result):
    return [int(config, 16) for config in re.findall(r" is type .* config (\w+)", result.stderr)]


ZEN1, ZEN3, ZEN4 = 0xFF0F0000 << 32, 0x0300C000 << 32, 0x0303C000 << 32


@pytest.mark.parametrize("vendor, family, model, counts, latency", [
    ("AuthenticAMD", 0x17, 0x31, ZEN1, [ZEN1 | 0x90, ZEN1 | 0x1F9A]),
    ("HygonGenuine", 0x18, 0x01, ZEN1, [ZEN1 | 0x90, ZEN1 | 0x1F9A]),
    ("AuthenticAMD", 0x19, 0x01, ZEN3, [ZEN3 | 0x90, ZEN3 | 0x1F9A]),
    ("AuthenticAMD", 0x19, 0x21, ZEN3, [ZEN3 | 0x90, ZEN3 | 0x1F9A]),
    ("AuthenticAMD", 0x19, 0x11, ZEN3, [ZEN4 | 0x3FAC, ZEN4 | 0x3FAD]),
    ("AuthenticAMD", 0x19, 0x61, ZEN3, [ZEN4 | 0x3FAC, ZEN4 | 0x3FAD]),
    ("AuthenticAMD", 0x1A, 0x02, ZEN3, [ZEN4 | 0x3FAC, ZEN4 | 0x3FAD])])
def test_llcstat_encodes_amds_l3_by_generation(machine, vendor, family, model, counts, latency):
    machine.processor(vendor, family, model)
    machine.unit("amd_l3", SOFTWARE, cpumask=CPUS[0], formats={
        "event": "config:0-7", "umask": "config:8-15", "slicemask": "config:48-51",
        "threadmask": "config:56-63" if family < 0x19 else "config:56-57",
        "enallslices": "config:46", "enallcores": "config:47", "sliceid": "config:48-50"})
    assert configs(machine.run("llcstat", "-v", "--duration", "1ms")) == [
        counts | 0xFF04, counts | 0x0104, *latency]


@pytest.mark.alone
@pytest.mark.parametrize("family, model, key, factor", [
    (0x19, 0x01, "miss_cycles", 16), (0x19, 0x11, "miss_cycles", 10), (0x1A, 0x02, "miss_ns", 10)])
def test_llcstat_scales_amds_latency(machine, family, model, key, factor):
    machine.processor("AuthenticAMD", family, model)
    # Every term lands outside config, so each of the four counters is cpu-clock.
    machine.unit("amd_l3", SOFTWARE, cpumask=CPUS[0], formats={
        term: "config2:0-7" for term in
        ("event", "umask", "threadmask", "enallslices", "enallcores", "sliceid")})
    row, = by_cpu(machine.json("llcstat", "-C", CPUS[0], "--duration", "200ms").clean()).values()
    assert row[key] == pytest.approx(factor, rel=0.2)


ALL_CPUS = ",".join(map(str, CPUS))
L1 = {"l1d_cache": syscall("getpgid"), "l1d_cache_refill": syscall("getpgid")}


@pytest.mark.parametrize("references, misses", [
    ("ll_cache_rd", "ll_cache_miss_rd"), ("l3d_cache", "l3d_cache_refill")])
def test_llcstat_on_arm_counts_the_outermost_cache(machine, references, misses):
    machine.unit("armv8_pmuv3_0", TRACEPOINT, cpus=ALL_CPUS, events={
        **L1, "l2d_cache": syscall("getpgid"), "l2d_cache_refill": syscall("getpgid"),
        references: syscall("getppid"), misses: syscall("getsid")})
    row = by_cpu(machine.json("llcstat", "--", *tour(80, 10, 3)))[CPUS[0]]
    assert (row["references"], row["misses"]) == (80, 10)


def test_llcstat_on_arm_refuses_to_pass_off_the_l1(machine):
    machine.unit("armv8_pmuv3_0", TRACEPOINT, L1, cpus=ALL_CPUS)
    result = machine.run("llcstat", "--", "true")
    assert result.status == 1 and "no cache beyond the L1" in result.stderr


def test_tlbstat_on_zen_counts_what_is_dispatched(machine):
    machine.processor("AuthenticAMD", 0x19, 1)
    machine.unit("cpu", SOFTWARE, formats={"event": "config:0-7", "umask": "config:8-15"})
    assert configs(machine.run("tlbstat", "-v", "--", "true")) == [0x529, 0x629, 0x729, 0xF045]


def test_tlbstat_on_arm_does_not_take_all_misses_for_those_of_loads(machine):
    machine.unit("armv8_pmuv3_0", TRACEPOINT, cpus=ALL_CPUS, events={
        "l1d_tlb": syscall("getppid"), "dtlb_walk": syscall("getsid"),
        "l1d_tlb_refill": syscall("getpgid")})
    row = by_cpu(machine.json("tlbstat", "--", *tour(80, 10, 30)).clean())[CPUS[0]]
    assert {name: value for name, value in row.items() if value is not None} == {
        "accesses": 80, "misses": 10, "hit_percent": 87.5, "run_percent": 100}


def test_llcstat_says_when_amds_generic_events_are_another_cache(machine):
    machine.processor("AuthenticAMD", 0x1B, 2)
    machine.unit("amd_l3", SOFTWARE, cpumask=CPUS[0])
    machine.unit("cpu", SOFTWARE, {"cache-references": SWITCHES, "cache-misses": SWITCHES})
    result = machine.json("llcstat", "--duration", "1ms")
    assert result.status == 0 and result.objects("row")
    assert re.search("L2 cache, since .* family", result.summary["gaps"][0])


def test_cpu_util_has_a_row_for_each_child(machine):
    machine.unit("cpu", TRACEPOINT, {"cpu-cycles": syscall("getppid")} | {
        "ref-cycles": syscall("getsid")})
    result = machine.json("cpu-util", "--exclude-guest", "--", "sh", "-c",
                          f"{KNOWN} syscalls 500; {KNOWN} syscalls 20; true").clean()
    assert all(list(row["key"]) == ["tid"] and row["labels"] == {"where": "host", "mode": "all"}
               for row in result.objects("row"))
    # The shell may ask for its parent too.
    assert sorted(result.totals("tid", "cycles").values()) in ([20, 500], [1, 20, 500])


@pytest.mark.alone
@x86
@pytest.mark.skipif(not (MSR / "events/tsc").exists(), reason="there is no msr/tsc to stand in")
def test_a_cpu_whose_reference_cycles_never_stop_is_fully_busy(machine):
    machine.unit("cpu", (MSR / "type").read_text().strip(),
                 {"cpu-cycles": "event=0", "ref-cycles": "event=0"})
    rows = machine.run("cpu-util", "--format", "json", "-C", CPUS[0], "-i", "100",
                       "--duration", "550ms").clean().objects("row")
    assert min(abs(row["values"]["busy_percent"] - 100) for row in rows) < 10


TOUCH = [sys.executable, "-IS", "-c", """import ctypes, mmap, sys
pages = mmap.mmap(-1, 50 * mmap.PAGESIZE)
print(ctypes.addressof(ctypes.c_char.from_buffer(pages)), file=sys.stderr)
for page in range(50): pages[page * mmap.PAGESIZE] = 1
"""]


@pytest.mark.parametrize("profiler, helper", [
    ("ldlat-loads", {}), ("ldlat-loads", {"mem-loads-aux": SWITCHES}), ("ldlat-stores", {})])
def test_ldlat_samples_each_access_with_its_address(machine, profiler, helper):
    machine.unit("cpu", SOFTWARE,
                 {"mem-loads": f"{PAGE_FAULTS},ldlat=3", "mem-stores": PAGE_FAULTS, **helper})
    result = machine.json(profiler, "-T", "1", "--ldlat", "30", "-v", "--perins", "--", *TOUCH)
    start, size = int(re.search(r"^\d+$", result.stderr, re.M)[0]), os.sysconf("SC_PAGESIZE")
    events = result.objects("event")
    assert {event["fields"]["addr"] for event in events} >= set(
        range(start, start + 50 * size, size))
    assert result.totals("tid", "samples") == {events[0]["tid"]: len(events)}
    assert result.objects("row")[0]["labels"]["level"] == "n/a"
    assert ("config1 30," in result.stderr) == (profiler == "ldlat-loads")
    assert ("behind mem-loads-aux" in result.stderr) == bool(helper)


def test_ldlat_says_what_it_needs(machine):
    machine.unit("cpu", SOFTWARE)
    result = machine.run("ldlat-loads")
    assert result.status == 1 and "no event mem-loads" in result.stderr and "PEBS" in result.stderr


def test_split_lock_counts_and_finds_the_place(machine):
    machine.unit("cpu", TRACEPOINT, {"split-lock": syscall("getppid")})
    result = machine.json("split-lock", "-T", "1", "--", KNOWN, "syscalls", "300").clean()
    place, = [row for row in result.objects("row") if row["table"] == "sampled-rip"]
    assert (place["key"]["mode"], place["values"]["samples"]) == ("host user", 300)
    assert sum(values["split_locks"] for values in by_cpu(result).values()) == 300
    assert machine.run("split-lock", "--", "true").clean().stdout == ""


@x86
@pytest.mark.parametrize("model, config", [
    ("skx", "0x10f4"), ("spr", "0x102c"), ("amd64_fam19h_zen3", "0x125"), ("slm", None)])
def test_split_lock_takes_each_models_encoding_from_libpfm(machine, model, config):
    machine.unit("cpu", SOFTWARE)
    result = machine.run("split-lock", "-v", env={**os.environ, "LIBPFM_FORCE_PMU": model})
    assert result.status == 1
    assert (f"config {config}\n" if config else "libpfm4 knows no event") in result.stderr


@pytest.mark.parametrize("words, complaint", [
    (["hwstat", "-G", "--exclude-guest"], "leave nothing"), (["hwstat", "-g"], "no stacks"),
    (["split-lock", "-g"], "add -T"), (["split-lock", "--test", "--", "true"], "whole CPUs")])
def test_usage_errors(machine, words, complaint):
    result = machine.run(*words)
    assert result.status == 2 and complaint in result.stderr
