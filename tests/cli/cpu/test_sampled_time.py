# SPDX-License-Identifier: GPL-2.0-only
"""A sample is worth time only if time took it, also on a machine that has a cycle counter."""

import gzip
import os
import subprocess
import sys

import pytest

from harness import KNOWN, kscope_json

# Page faults stand in for cycles. Each attempt to sample them is logged.
CYCLE_COUNTER = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
long syscall(long number, long a, long b, long c, long d, long e, long f)
{
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    struct perf_event_attr attr;

    if (number == SYS_perf_event_open &&
        ((struct perf_event_attr *)a)->type == PERF_TYPE_HARDWARE) {
        attr = *(struct perf_event_attr *)a;
        fprintf(stderr, "cycles by %s\n", attr.freq ? "frequency" : "period");
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = PERF_COUNT_SW_PAGE_FAULTS;
        attr.sample_period = 10;
        a = (long)&attr;
    }
    return real(number, a, b, c, d, e, f);
}
"""
# Faults in one page every millisecond, and prints the CPU time that it has used.
LIGHT = [sys.executable, "-IS", "-c", """import mmap, sys, time
pages = mmap.mmap(-1, 300 * mmap.PAGESIZE)
for page in range(300): pages[page * mmap.PAGESIZE] = 1; time.sleep(0.001)
print("used", time.process_time(), file=sys.stderr)
"""]


@pytest.fixture(scope="module")
def with_cycles(tmp_path_factory):
    library = tmp_path_factory.mktemp("cycles") / "cycles.so"
    subprocess.run(["gcc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=CYCLE_COUNTER,
                   text=True, check=True)
    return {**os.environ, "LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}


@pytest.mark.parametrize("words", [["profile"], ["record", "--no-off-cpu"]], ids=" ".join)
def test_a_light_thread_gets_no_more_samples_than_it_has_time(words, with_cycles, tmp_path):
    result = kscope_json(*words, "--export", tmp_path / "p.folded", "--", *LIGHT, env=with_cycles)
    used_ms = 1000 * float(result.stderr.split("used ")[1].split()[0])
    assert "cycles by" not in result.stderr
    assert 0 < result.summary["events"] < 2 * used_ms + 50


@pytest.mark.parametrize("option", ["--cycles", "--exclude-guest", "--irqs_disabled=0"])
def test_cycles_have_a_fixed_period_and_are_exported_as_counts(option, with_cycles, tmp_path):
    result = kscope_json("record", option, "--export", tmp_path / "p.pb.gz", "--", *LIGHT,
                         env=with_cycles)
    assert "cycles by period" in result.stderr and "by frequency" not in result.stderr
    [row] = result.objects("row")
    assert row["key"] == {"counter": "cpu-cycles"}
    assert row["values"]["on_cpu"] > 0 and row["values"]["off_cpu"] == 0
    profile = gzip.decompress((tmp_path / "p.pb.gz").read_bytes())
    assert b"cpu-cycles" in profile and b"2\x03cpu" not in profile  # the string of a time


@pytest.mark.skipif(os.path.exists("/sys/bus/event_source/devices/cpu"), reason="it has a PMU")
def test_cycles_are_refused_without_a_counter():
    result = kscope_json("profile", "--cycles", "--", KNOWN, "burn", 1, 1)
    assert result.status == 1 and "--cycles needs a hardware cycle counter" in result.stderr
