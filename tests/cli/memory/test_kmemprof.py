# SPDX-License-Identifier: GPL-2.0-only
"""kmemprof, on allocations whose sizes and stacks are known."""

import re
from collections import Counter

import pytest

from harness import WORKLOADS, kscope, kscope_json

PLANTED = WORKLOADS / "planted"
HEAP = ["-e", f'uprobe:allocated@"{PLANTED}"//size=arg2/', "-e", f'uprobe:freed@"{PLANTED}"',
        "-k", "arg1"]
SMALL, LARGE = (2400, 100), (409600, 100)


def by_caller(rows):
    return {(row["table"], row["stack"][1]["symbol"]):
            (row["values"]["bytes"], row["values"]["objects"]) for row in rows}


@pytest.mark.parametrize("profiler", [["kmemprof"], ["multi-trace", "--impl", "kmemprof"]])
def test_each_stack_has_its_exact_bytes_and_objects(profiler):
    result = kscope_json(*profiler, *HEAP, "-g", "--", PLANTED, "heap", 100).clean()
    assert list(by_caller(result.objects("row")).items()) == [
        (("allocated", "allocate_large"), LARGE), (("allocated", "allocate_small"), SMALL),
        (("freed", "release"), SMALL), (("not-freed", "allocate_large"), LARGE)]


@pytest.mark.alone
def test_an_allocation_counts_when_it_is_made():
    rows = kscope_json("kmemprof", *HEAP, "-g", "-i", 100, "--duration", "1s", "--",
                       PLANTED, "heap-then-pause", 100).clean().objects("row")
    assert [row["table"] for row in rows if row["interval"] == rows[-1]["interval"]] == [
        "not-freed"]
    assert sum(row["values"]["bytes"] for row in rows if row["table"] == "allocated") == 412000


def test_text_gives_totals_shares_and_what_it_skipped():
    text = kscope("kmemprof", *HEAP, "-g", "--top", 1, "--", PLANTED, "heap", 100).clean().stdout
    assert "Allocated: 412000 bytes in 200 objects; the top 1 of 2 stacks, 1 skipped\n" in text
    assert re.search(r"409600 +99\.4% +100 +50\.0% +uprobe:allocated\n", text)
    assert "Not freed: 409600 bytes in 100 objects\n" in text and "allocate_small" not in text


def test_exports_weigh_stacks_by_bytes(tmp_path):
    result = kscope("kmemprof", *HEAP, "--export", tmp_path / "heap.folded", "--",
                    PLANTED, "heap", 100)
    assert result.status == 0
    lines = [line.rsplit(" ", 1) for line in (tmp_path / "heap.folded").read_text().splitlines()]
    assert {stack.split(";")[-2]: int(weight) for stack, weight in lines} == {
        "allocate_large": LARGE[0], "allocate_small": SMALL[0]}


def test_objects_beyond_the_bound_still_count_as_allocated():
    result = kscope_json("kmemprof", *HEAP, "-g", "--max-keys", 5, "--", PLANTED, "heap", 100)
    sums = by_caller(result.objects("row"))
    assert sums["allocated", "allocate_large"] == LARGE
    # The last of the 40 places goes to each small object in turn.
    assert sums["not-freed", "allocate_large"][1] == 39
    assert "raise --max-keys" in result.stderr


@pytest.mark.alone
def test_the_kernels_allocations_add_up():
    result = kscope_json("kmemprof", "-m", 1024, "--", "find", WORKLOADS, "-false").clean()
    objects = Counter()
    for row in result.objects("row"):
        objects[row["table"]] += row["values"]["objects"]
        assert row["stack"] and row["values"]["bytes"] >= 8 * row["values"]["objects"]
    assert objects["allocated"] == (objects["freed"] + objects["not-freed"]
                                    + result.summary["unpaired"]["replaced"])
    assert objects["freed"] > 0


def test_an_event_without_a_stack_has_one_row_and_a_warning():
    result = kscope_json("kmemprof", *HEAP, "--", PLANTED, "heap", 100)
    assert "uprobe:allocated has no stack" in result.stderr
    assert result.objects("row")[0]["values"] == {"bytes": 412000, "objects": 200}


@pytest.mark.parametrize("words, message", [
    (["-e", "kmem:kmalloc"], "then one for those that free"),
    (["-e", "kmem:kfree", "-e", "kmem:kmalloc"], "kmem:kfree//size=EXPR/"),
    (["-e", "kmem:kmalloc", "-e", "kmem:mm_page_free"], "kmem:mm_page_free//key=EXPR/"),
    (["-e", "kmem:kmalloc//size=bytes_aloc/", "-e", "kmem:kfree"], "did you mean bytes_alloc"),
])
def test_events_that_cannot_serve_are_refused(words, message):
    result = kscope("kmemprof", *words, "--", "true")
    assert result.status == 2 and message in result.stderr


@pytest.mark.parametrize("profiler", [
    ["kmemprof"],
    ["multi-trace", "--impl", "kmemprof", "-e", "kmem:kmalloc", "-e", "kmem:kfree", "-g"]])
def test_the_records_of_mappings_are_not_the_targets_allocations(profiler):
    def callers(*words):
        result = kscope_json(*words, "--", "sh", "-c", "cat /proc/self/stat >/dev/null")
        return {frame["symbol"] for item in result.objects() for frame in item.get("stack", [])}

    assert "perf_event_mmap" in callers("trace", "-g", "-e", "kmem:kmalloc")
    found = callers(*profiler)
    assert "seq_read_iter" in found and "perf_event_mmap" not in found
